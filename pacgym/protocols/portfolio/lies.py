"""Lies in `portfolio`."""

from collections.abc import Iterator

import numpy as np

from pacgym.arrays import Bools, Floats, Ints
from pacgym.protocols.portfolio.protocol import heaviest
from pacgym.protocols.shared import selection
from pacgym.theory.simplex import levelled


class PortfolioLies(selection.SelectionLies):
    choose = staticmethod(heaviest)

    def level(self, chosen: Bools) -> Floats:
        return levelled(self.truth, chosen)

    def swaps(self) -> Iterator[Ints]:
        heavy, light = np.split(self.heavy_first, 2)
        return (np.stack([heavy[::-1], taken]) for taken in (light, light[::-1]))
