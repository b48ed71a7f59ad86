"""Sums over the rows of a table that agree in some columns.

The work grows with the rows, never with the product of the columns' values.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pacgym.arrays import Array, Floats, Ints
from pacgym.theory.jit import compiled

Codes: TypeAlias = NDArray[np.int32]

# 2^64 over the golden ratio, as a signed word: the multiplier of Fibonacci hashing.
_GOLDEN = -0x61C8864680B583EB


class Cells(NamedTuple):
    """A partition of rows."""

    of_row: Ints
    """(rows,), or (trials, rows) where each trial has a partition of its own."""
    size: int

    def totals(self, weights: Array) -> Floats:
        """(..., rows) gives (..., size). Any trials are on the first axis."""
        found = _totals(_matrix(self.of_row, np.int32), _matrix(weights, np.float64), self.size)
        return found.reshape(*weights.shape[:-1], -1)

    def counts(self, counts: Ints) -> Ints:
        """The same for counts. They stay below 2⁵³, so floats add them exactly."""
        if self.of_row.shape[-1] != counts.shape[-1] or self.of_row.min() < 0:
            raise ValueError(f"each of the {counts.shape[-1]:,} cells needs a part, from 0 up")
        return self.totals(counts).astype(np.int64)

    def firsts(self) -> Ints:
        """The first row of each cell. None may be empty."""
        first = np.full(self.size, len(self.of_row))
        np.minimum.at(first, self.of_row, np.arange(len(self.of_row)))
        return first


def distinct_rows(columns: Ints) -> Cells:
    """Rows share a cell if they agree in all of these (columns, rows).

    The cells are numbered as they first appear, so none is empty.
    """
    keys, size = np.zeros(columns.shape[1], np.int64), 1
    for column in columns:
        width = int(column.max()) + 1
        if size * width >= 2**63:
            keys[:], size = _numbered(keys)
        keys, size = keys * width + column, size * width
    return Cells(*_numbered(keys))


def marginal(columns: Ints, chosen: tuple[int, ...]) -> Cells:
    """By the values in the chosen columns. The cells of one column are its values, in order."""
    own = columns[[*chosen]]
    return distinct_rows(own) if len(own) > 1 else Cells(own[0], own.max() + 1)


def pair_distances(columns: Ints, widths: Ints, change: Floats) -> Floats:
    """Half of the total change in each pair's table, in the order of `itertools.combinations`.

    It takes one pass over the rows, and an array with the square of all the columns' values.
    """
    starts = np.cumsum([0, *widths])
    gaps = np.abs(_pair_totals(_matrix(columns, np.int32), starts, change))
    for axis in (0, 1):
        gaps = np.add.reduceat(gaps, starts[:-1], axis)
    return gaps.T[np.triu_indices(len(columns), 1)] / 2


def _matrix(array: Array, kind: type) -> Array:
    """Read-only and contiguous, since every other type or layout would be compiled anew."""
    view: Array = np.ascontiguousarray(array, kind).reshape(-1, array.shape[-1])
    view.setflags(write=False)
    return view


@compiled
def _totals(cells: Codes, weights: Floats, size: int) -> Floats:
    found = np.zeros((len(weights), size))
    for place, weight in enumerate(weights):
        for row, cell in enumerate(cells[place * len(cells) // len(weights)]):
            found[place, cell] += weight[row]
    return found


@compiled
def _pair_totals(columns: Codes, starts: Ints, weights: Floats) -> Floats:
    found, places = np.zeros((starts[-1], starts[-1])), np.empty(len(columns), np.uint64)
    for row in np.flatnonzero(weights):
        for column in range(len(columns)):
            places[column] = starts[column] + columns[column, row]
            line, weight = found[places[column]], weights[row]
            for other in range(column):
                line[places[other]] += weight
    return found


@compiled
def _numbered(keys: Ints) -> tuple[Codes, int]:
    """By a hash table of each key's first row, which is several times faster than numba's dict."""
    bits = int(np.log2(len(keys))) + 2
    firsts, found, size = np.full(1 << bits, -1, np.int32), np.empty(len(keys), np.int32), 0
    for row, key in enumerate(keys):
        slot = key * _GOLDEN >> (64 - bits)
        while firsts[slot] >= 0 and keys[firsts[slot]] != key:
            slot = (slot + 1) % len(firsts)
        if firsts[slot] < 0:
            firsts[slot], found[row], size = row, size, size + 1
        found[row] = found[firsts[slot]]
    return found, size
