"""Lies in `portfolio`."""

from collections.abc import Iterator

import numpy as np

from pacgym.arrays import Bools, Floats
from pacgym.protocols.portfolio.protocol import heaviest
from pacgym.protocols.shared import selection
from pacgym.theory.simplex import levelled


class PortfolioLies(selection.SelectionLies):
    choose = staticmethod(heaviest)

    def level(self, chosen: Bools) -> Floats:
        return levelled(self.truth, chosen).clip(0)

    def mildest(self) -> Iterator[Bools]:
        order, half = self.orders[0], self.cells // 2
        dropped = order[:half][::-1]
        for taken in (order[half:], order[half:][::-1]):
            count = (
                np.searchsorted(np.cumsum(self.truth[dropped] - self.truth[taken]), self.goal) + 1
            )
            chosen = heaviest(self.truth[None])[0]
            chosen[dropped[:count]], chosen[taken[:count]] = False, True
            yield chosen
