"""Lies in `shattered`."""

from collections.abc import Iterator

import numpy as np

from pacgym.arrays import Bools, Floats, Ints
from pacgym.protocols.shared import selection
from pacgym.protocols.shattered.protocol import majority


class ShatteredLies(selection.SelectionLies):
    choose = staticmethod(majority)

    @property
    def fair(self) -> Floats:
        """The same points, with labels that are fair coins."""
        return (self.truth + self.truth[self.places ^ 1]) / 2

    def level(self, chosen: Bools) -> Floats:
        return np.where(chosen == majority(self.truth), self.truth, self.fair)

    def swaps(self) -> Iterator[Ints]:
        best = np.flatnonzero(majority(self.truth))
        swaps = np.stack([best, best ^ 1])
        gap = [1, -1] @ self.truth[swaps]
        return (swaps[:, np.argsort(key)] for key in (gap, -gap))
