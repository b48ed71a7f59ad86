"""A verifier's sample that is real: rows of a file, each used at most once.

A seed fixes a random order of all the rows, and a tie-breaker for each. A sample is the start of
that order, so no claim can move it. A count may stand for any number of rows, so neither is listed:
both come from halving, with coins that are fixed by the seed and the half alone.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Self, TypeAlias

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.populations.base import Draws, Sample
from pacgym.populations.line import Cuts

# The most tie-breakers that are drawn one by one.
_LISTED = 2**12

Key: TypeAlias = tuple[int, ...]
"""A seed, followed by the path to one part of the rows."""


def _generator(key: Key) -> Rng:
    return np.random.default_rng(np.random.SeedSequence(key[0], spawn_key=key[1:]))


def _slices(counts: Ints, ends: Ints, key: Key) -> Iterator[tuple[int, Ints, Ints]]:
    """Parts of the rows whose ranks lie between each two ends: the slice, their kinds and counts.

    There are `counts[i]` rows of kind i. A fair coin for each puts it in the earlier or later half.
    """
    parts = [(np.arange(len(counts)), counts, 0, key)]
    while parts:
        kinds, counts, rank, key = parts.pop()
        kinds, counts = kinds[counts > 0], counts[counts > 0]
        first, last = np.searchsorted(ends, [rank, rank + counts.sum() - 1], side="right")
        if first < last:
            early = _generator(key).binomial(counts, 0.5)
            parts.append((kinds, early, rank, (*key, 0)))
            parts.append((kinds, counts - early, rank + int(early.sum()), (*key, 1)))
        elif len(kinds) and 0 < first < len(ends):
            yield int(first) - 1, kinds, counts


def subset(counts: Ints, size: int, rng: Rng) -> Ints:
    """The counts of `size` rows, drawn without replacement."""
    taken = np.zeros_like(counts)
    for _, kinds, some in _slices(counts, np.array([0, size]), (int(rng.integers(2**63)),)):
        taken[kinds] += some
    return taken


class _Rows(Draws[Callable[..., Ints]]):
    """One draw. Its source counts some rows, given by kind, in the cells of a partition."""

    def __init__(self, source: Callable[..., Ints], counts: Ints, size: int, rng: Rng) -> None:
        super().__init__(source, 1, size, rng)
        self._counts, self._first = counts, 0
        self._order, self._ties = rng.integers(2**63, size=2).tolist()

    def split(self, size: int) -> list[Self]:
        early, late = copy.copy(self), copy.copy(self)
        early.size, late.size, late._first = self.size - size, size, self._first + self.size - size
        return [early, late]

    def counts(self, partition: object, blocks: int, index: Ints) -> Ints:
        ends = self._first + self.size // blocks * np.arange(blocks + 1)
        nothing = np.zeros(0, dtype=np.int64)
        found = np.tile(self.source(partition, nothing, nothing, ()), (blocks, 1))
        slices = _slices(self._counts, ends, (self._order,))
        for part, (block, kinds, counts) in enumerate(slices):
            found[block] += self.source(partition, kinds, counts, (self._ties, self._first, part))
        return found[None][index]


def category_rows(cell: Ints, counts: Ints, cells: int, size: int, rng: Rng) -> Sample:
    """`size` rows of a file that has `counts[i]` rows in `cell[i]`."""

    def counted(partition: Ints | None, kinds: Ints, some: Ints, key: Key) -> Ints:
        part = np.arange(cells) if partition is None else np.ravel(partition)
        return np.bincount(part[cell[kinds]], some, part.max() + 1).astype(np.int64)

    return Sample(_Rows(counted, counts, size, rng))


def tally(x: Floats, y: Bools, weights: Ints | None = None) -> tuple[Floats, Ints]:
    """The distinct numbers in order, and for each its rows of label 0 and of label 1."""
    values, place = np.unique(x + 0.0, return_inverse=True)
    counts = np.bincount(2 * place + y, weights, 2 * len(values))
    return values, counts.astype(np.int64).reshape(-1, 2)


def line_rows(values: Floats, counts: Ints, size: int, rng: Rng) -> Sample:
    """`size` rows of a `tally`, each with a uniform tie-breaker."""

    def counted(cuts: Cuts, kinds: Ints, some: Ints, key: Key) -> Ints:
        cells = [
            _between(values[kinds[kept] // 2], some[kept], cuts, (*key, label))
            for label, kept in enumerate((kinds % 2 == 0, kinds % 2 == 1))
        ]
        return np.stack(cells, axis=1).ravel()

    return Sample(_Rows(counted, counts.ravel(), size, rng))


def _between(values: Floats, counts: Ints, cuts: Cuts, key: Key) -> Ints:
    """How many of these sorted, distinct numbers fall in each cell."""
    x, u, before = cuts.x[0], cuts.u[0], np.append(0, np.cumsum(counts))
    place = np.searchsorted(values, x)
    below, tied = before[place], np.searchsorted(values, x, side="right") > place
    for each in np.unique(place[tied]).tolist():
        at = tied & (place == each)
        below[at] += _ties_below(int(counts[each]), u[at], (*key, each))
    return np.diff(below, prepend=0, append=before[-1])


def _ties_below(count: int, u: Floats, key: Key) -> Ints:
    """How many of `count` uniform numbers are below each u."""
    if not len(u):
        return np.zeros(0, dtype=np.int64)
    if count <= _LISTED:
        return np.searchsorted(np.sort(_generator(key).random(count)), u)
    low, early = int(_generator(key).binomial(count, 0.5)), u < 0.5
    below = np.empty(len(u), dtype=np.int64)
    below[early] = _ties_below(low, 2 * u[early], (*key, 0))
    below[~early] = low + _ties_below(count - low, 2 * u[~early] - 1, (*key, 1))
    return below
