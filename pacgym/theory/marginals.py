"""Sums over the rows of a table that agree in some columns.

The work grows with the rows, never with the product of the columns' values.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pacgym.arrays import Array, Floats, Ints
from pacgym.theory.jit import compiled

Codes: TypeAlias = NDArray[np.int32]


class Cells(NamedTuple):
    """A partition of rows."""

    of_row: Ints
    """(rows,), or (trials, rows) where each trial has a partition of its own."""
    size: int

    def totals(self, weights: Array) -> Floats:
        """(..., rows) gives (..., size). Any trials are on the first axis."""
        found = _totals(_matrix(self.of_row, np.int32), _matrix(weights, np.float64), self.size)
        return found.reshape(*weights.shape[:-1], -1)

    def firsts(self) -> Ints:
        """The first row of each cell. None may be empty."""
        first = np.full(self.size, len(self.of_row))
        np.minimum.at(first, self.of_row, np.arange(len(self.of_row)))
        return first


def joint_cells(columns: Ints) -> Cells:
    """Rows share a cell if they agree in all of these (columns, rows). No cell is empty."""
    cells = whole = np.zeros(columns.shape[1], np.int32)
    size = 1
    for column in columns:
        keys, width = column.astype(np.int32), int(column.max()) + 1
        if size * width <= 2 * len(keys):  # So few pairs can be looked up in one table.
            cells, keys = whole, cells * width + keys
        cells, size = _refined(cells, keys)
        if size == len(keys):
            break
    return Cells(cells, size)


def marginal(columns: Ints, chosen: tuple[int, ...]) -> Cells:
    """By the values in the chosen columns. The cells of one column are its values, in order."""
    own = columns[[*chosen]]
    return joint_cells(own) if len(own) > 1 else Cells(own[0], own.max() + 1)


def distinct_rows(columns: Ints) -> Cells:
    """The joint cells, numbered as they first appear."""
    cells = joint_cells(columns)
    first = cells.firsts()[cells.of_row]
    number = np.cumsum(first == np.arange(len(first)), dtype=np.int32) - 1
    return Cells(number[first], cells.size)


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
def _refined(cells: Codes, keys: Codes) -> tuple[Codes, int]:
    """Each cell is split by the keys, as its linked list of rows is walked."""
    heads, following = np.full(cells.max() + 1, -1), np.empty_like(cells)
    for row in range(len(cells) - 1, -1, -1):
        following[row], heads[cells[row]] = heads[cells[row]], row
    latest, found, size = np.full(keys.max() + 1, -1), np.empty_like(cells), 0
    for row in heads:
        earlier = size
        while row >= 0:
            if latest[keys[row]] < earlier:
                latest[keys[row]], size = size, size + 1
            found[row] = latest[keys[row]]
            row = following[row]
    return found, size
