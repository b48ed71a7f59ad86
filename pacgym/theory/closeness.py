"""How close an honest prover's table is to the truth in each cell. docs/certified.md proves it."""

import math
from dataclasses import dataclass

import numpy as np

from pacgym.arrays import Floats


@dataclass(frozen=True)
class Closeness:
    """A claim is this close to the truth if n|q - p| ≤ `spread` · √(np) + `floor` in every cell."""

    spread: float = 0.0
    floor: float = 0.0

    def at(self, x: Floats) -> Floats:
        return self.spread * np.sqrt(x) + self.floor

    @property
    def distance(self) -> float:
        """A bound on the TV of such a claim."""
        return (self.spread + self.floor) / 2


def empirical_closeness(cells: int, samples: int, failure: float) -> Closeness:
    """That of an empirical distribution, except with chance `failure`."""
    square = 2 * cells * math.log(2 * cells / failure) / samples
    return Closeness(math.sqrt(square), square / 3)


def equal_cells_closeness(k: int, samples: int, failure: float) -> Closeness:
    """The same for a k×2 table whose cells hold equal shares of the sample itself."""
    share = samples // k
    rate = math.log(4 * k / failure) / share
    return Closeness(0.0, 3 * (rate + math.sqrt(rate**2 + 2 * rate)) + 2 / share)
