"""Lies in `portfolio`."""

from collections.abc import Iterator

import numpy as np

from pacgym.arrays import Bools, Floats
from pacgym.protocols.portfolio.protocol import heaviest
from pacgym.protocols.shared import selection


class PortfolioLies(selection.SelectionLies):
    choose = staticmethod(heaviest)

    def level(self, chosen: Bools) -> Floats:
        """Chosen items rise to a common level and the others fall to it, keeping the sum."""
        ladder = np.sort(self.truth)
        picked = chosen[:, np.argsort(self.truth, kind="stable")]
        # With the level just above item j, the items on its wrong side are the ones that move.
        count = (
            np.cumsum(picked, axis=1) + (~picked).sum(axis=1, keepdims=True) - np.cumsum(~picked, 1)
        )
        mass = np.cumsum(ladder * (2 * picked - 1), axis=1) + (ladder * ~picked).sum(
            1, keepdims=True
        )
        rung = np.maximum((count * ladder <= mass).sum(axis=1, keepdims=True) - 1, 0)
        moved, total = (np.take_along_axis(each, rung, 1) for each in (count, mass))
        level = np.where(moved > 0, total / np.maximum(moved, 1), ladder[rung]).clip(0)
        return np.where(chosen, np.maximum(self.truth, level), np.minimum(self.truth, level))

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
