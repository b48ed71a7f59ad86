"""A verifier's sample that is real: rows of a file, each used at most once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.populations.base import Draws, Sample
from pacgym.populations.line import Cuts


class _Rows(Draws):
    """One draw. Its source gives, for a partition, the cell of each row and the number of cells."""

    source: Callable[[Any], tuple[Ints, int]]

    def counts(self, partition: Any, blocks: int, index: Ints) -> Ints:
        cell, cells = self.source(partition)
        parts = cell[: self.size // blocks * blocks].reshape(blocks, -1)
        return np.array([[np.bincount(part, minlength=cells) for part in parts]])[index]


def _shuffled(rows: int, size: int, rng: Rng) -> Ints:
    """A file may be sorted, and then neither its first rows nor its slices are samples."""
    return rng.choice(rows, size, replace=False, shuffle=True)


def category_rows(cell: Ints, counts: Ints, cells: int, size: int, rng: Rng) -> Sample:
    """`size` rows of a file that has `counts[i]` rows in `cell[i]`."""
    ends = np.cumsum(counts)
    chosen = cell[np.searchsorted(ends, _shuffled(int(ends[-1]), size, rng), side="right")]
    return Sample(_Rows(lambda partition: (chosen, cells), 1, size, rng))


def line_rows(x: Floats, y: Bools, size: int, rng: Rng) -> Sample:
    """`size` labelled numbers, each with a fresh tie-breaker."""
    chosen = _shuffled(len(x), size, rng)
    # numpy orders complex numbers by their real part first, as points are by x and then u.
    points, labels = x[chosen] + 1j * rng.random(size), y[chosen]

    def cells(cuts: Cuts) -> tuple[Ints, int]:
        borders = cuts.x[0] + 1j * cuts.u[0]
        return 2 * np.searchsorted(borders, points) + labels, 2 * len(borders) + 2

    return Sample(_Rows(cells, 1, size, rng))
