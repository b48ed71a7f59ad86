"""A verifier's sample that is real: rows of a file, each used at most once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.populations.base import Draws, Sample
from pacgym.populations.line import Cuts

# A larger sample is drawn as counts, since a column of counts may stand for any number of rows.
_LISTED = 10**6


class Sorted:
    """Numbers in order, each as often as its weight says."""

    def __init__(self, values: Floats, weights: Ints | None = None) -> None:
        if weights is None:
            self._values, self._before, self.size = np.sort(values), None, len(values)
        else:
            order = np.argsort(values)
            self._values, self._before = values[order], np.append(0, np.cumsum(weights[order]))
            self.size = int(weights.sum())

    @classmethod
    def where(cls, kept: Bools, values: Floats, weights: Ints | None) -> "Sorted":
        return cls(np.compress(kept, values), None if weights is None else weights[kept])

    def at(self, ranks: Ints) -> Floats:
        if self._before is not None:
            ranks = np.searchsorted(self._before, ranks, side="right") - 1
        return self._values[ranks]

    def around(self, x: Floats) -> Ints:
        """Two rows: how many of the numbers are below each x, and how many equal it."""
        ends = np.stack([np.searchsorted(self._values, x, side) for side in ("left", "right")])
        return np.diff(ends if self._before is None else self._before[ends], axis=0, prepend=0)


def subset(counts: Ints, size: int, rng: Rng) -> Ints:
    """The counts of `size` rows, drawn without replacement, at a cost that is free of both.

    Each step takes or gives back rows by one coin each. All rows are treated alike, so the set
    that is taken is uniform among those of its size, and it misses by about the last miss's root.
    """
    taken = np.zeros_like(counts)
    while short := size - int(taken.sum()):
        pool = counts - taken if short > 0 else taken
        taken += np.sign(short) * rng.binomial(pool, abs(short) / pool.sum())
    return taken


class _Rows(Draws):
    """One draw. Its source gives, for a partition, the cell of each row and the number of cells."""

    source: Callable[[Any], tuple[Ints, int]]

    def counts(self, partition: Any, blocks: int, index: Ints) -> Ints:
        cell, cells = self.source(partition)
        parts = cell[: self.size // blocks * blocks].reshape(blocks, -1)
        return np.array([[np.bincount(part, minlength=cells) for part in parts]])[index]


class _Counted(Draws):
    """One draw, on one partition. Its source gives the whole table's counts on that."""

    source: Callable[[Any, Rng], Ints]

    def __init__(self, source: Any, number: int, size: int, rng: Rng) -> None:
        super().__init__(source, number, size, rng)
        self._seed = rng.integers(2**63)

    def counts(self, partition: Any, blocks: int, index: Ints) -> Ints:
        rng, parts = np.random.default_rng(self._seed), []
        left = self.source(partition, rng)
        for _ in range(blocks):
            parts.append(subset(left, self.size // blocks, rng))
            left = left - parts[-1]
        return np.array([parts])[index]


def _shuffled(rows: int, size: int, rng: Rng) -> Ints:
    """A file may be sorted, and then neither its first rows nor its slices are samples."""
    return rng.choice(rows, size, replace=False, shuffle=True)


def category_rows(cell: Ints, counts: Ints, cells: int, size: int, rng: Rng) -> Sample:
    """`size` rows of a file that has `counts[i]` rows in `cell[i]`."""
    if size > _LISTED:
        table = np.bincount(cell, counts, cells).astype(np.int64)
        return Sample(_Counted(lambda partition, rng: table, 1, size, rng))
    ends = np.cumsum(counts)
    chosen = cell[np.searchsorted(ends, _shuffled(int(ends[-1]), size, rng), side="right")]
    return Sample(_Rows(lambda partition: (chosen, cells), 1, size, rng))


def line_rows(x: Floats, y: Bools, size: int, rng: Rng, weights: Ints | None = None) -> Sample:
    """`size` labelled numbers, each with a fresh tie-breaker, whatever the order of the file."""
    zeros, ones = (Sorted.where(kept, x, weights) for kept in (~y, y))
    if size > _LISTED:

        def table(cuts: Cuts, rng: Rng) -> Ints:
            return np.stack([_between(each, cuts, rng) for each in (zeros, ones)], axis=1).ravel()

        return Sample(_Counted(table, 1, size, rng))
    chosen = _shuffled(zeros.size + ones.size, size, rng)
    labels, values = chosen >= zeros.size, np.empty(size)
    values[~labels], values[labels] = (
        zeros.at(chosen[~labels]),
        ones.at(chosen[labels] - zeros.size),
    )
    # numpy orders complex numbers by their real part first, as points are by x and then u.
    points = values + 1j * rng.random(size)

    def cells(cuts: Cuts) -> tuple[Ints, int]:
        borders = cuts.x[0] + 1j * cuts.u[0]
        return 2 * np.searchsorted(borders, points) + labels, 2 * len(borders) + 2

    return Sample(_Rows(cells, 1, size, rng))


def _between(numbers: Sorted, cuts: Cuts, rng: Rng) -> Ints:
    """How many fall in each cell, when tied ones get uniform tie-breakers."""
    x, u = cuts.x[0], cuts.u[0].clip(0, 1)
    (below, tied), inside = numbers.around(x), np.zeros(len(x), dtype=np.int64)
    for j in np.flatnonzero(tied):
        start, seen = (u[j - 1], inside[j - 1]) if j and x[j] == x[j - 1] else (0.0, 0)
        share = (u[j] - start) / (1 - start) if u[j] > start else 0.0
        inside[j] = seen + rng.binomial(tied[j] - seen, share)
    return np.diff(below + inside, prepend=0, append=numbers.size)
