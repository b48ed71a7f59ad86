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
# With more cells to a group of columns, the table of two groups falls out of the cache.
_GROUP_CELLS = 400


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
    return Cells(*_numbered(np.asarray(columns, np.int32)))


def marginal(columns: Ints, chosen: tuple[int, ...]) -> Cells:
    """By the values in the chosen columns. The cells of one column are its values, in order."""
    own = columns[[*chosen]]
    return distinct_rows(own) if len(own) > 1 else Cells(own[0], own.max() + 1)


class PairTables:
    """The table of every pair among these (columns, rows), of up to 1,000 values each.

    Columns of few values are grouped, so that one pass over the rows fills several tables.
    """

    def __init__(self, columns: Codes) -> None:
        count, rows = columns.shape
        for together in (8, 4, 2, 1):
            starts = range(0, count, together)
            groups = [distinct_rows(columns[start : start + together]) for start in starts]
            if (size := max(cells.size for cells in groups)) <= min(_GROUP_CELLS, rows**0.5):
                break
        self._together = together
        self._cells = np.array([cells.of_row for cells in groups], np.uint16)
        firsts = [np.resize(cells.firsts(), size) for cells in groups]
        self._values = np.take_along_axis(columns, np.repeat(firsts, together, 0)[:count], 1)

    def distances(self, change: Floats) -> Floats:
        """Half of the total change in each table, in the order of `itertools.combinations`."""
        found = _pair_distances(self._cells, self._together, self._values, change)
        return found[np.triu_indices_from(found, 1)]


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
def _by_value(table: Floats, values: Codes) -> Floats:
    """The sum of the table's lines that have each value."""
    found = np.zeros((values.max() + 1, table.shape[1]))
    for line, entries in enumerate(table):
        found[values[line]] += entries
    return found


@compiled
def _pair_distances(cells: Ints, together: int, values: Codes, change: Floats) -> Floats:
    """`cells` has each group's cell in each row, and `values` each column's value in each cell."""
    found, sizes = np.zeros((len(values), len(values))), [each.max() + 1 for each in cells]
    for a, first in enumerate(cells):
        for b in range(a + (together == 1), len(cells)):
            second, joint = cells[b], np.zeros((sizes[a], sizes[b]))
            for row in range(len(change)):
                joint[first[row], second[row]] += change[row]
            for i in range(a * together, min((a + 1) * together, len(values))):
                half = _by_value(joint, values[i]).T
                for j in range(b * together, min((b + 1) * together, len(values))):
                    found[i, j] = np.abs(_by_value(half, values[j])).sum() / 2
    return found


@compiled
def _numbered(columns: Codes) -> tuple[Codes, int]:
    """By a hash table of each cell's first row, which is several times faster than numba's dict."""
    count, rows = columns.shape
    bits = int(np.log2(rows)) + 2
    firsts, found, size = np.full(1 << bits, -1, np.int32), np.empty(rows, np.int32), 0
    for row in range(rows):
        key = agreed = 0
        for column in range(count):
            key = (key + columns[column, row]) * _GOLDEN
        slot = key >> (64 - bits)
        while firsts[slot] >= 0 and agreed < count:
            if columns[agreed, firsts[slot]] == columns[agreed, row]:
                agreed += 1
            else:
                slot, agreed = (slot + 1) % len(firsts), 0
        if firsts[slot] < 0:
            firsts[slot], found[row], size = row, size, size + 1
        found[row] = found[firsts[slot]]
    return found, size
