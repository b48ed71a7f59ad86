"""Sums over the rows of a table that agree in some columns.

The work grows with the rows, never with the product of the columns' values.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pacgym.arrays import Floats, Ints
from pacgym.theory.jit import compiled

Codes: TypeAlias = NDArray[np.int32]


class Cells(NamedTuple):
    """A partition of rows."""

    of_row: Codes
    size: int

    def totals(self, weights: NDArray[Any]) -> Floats:
        """(..., rows) gives (..., size)."""
        flat = weights.reshape(-1, weights.shape[-1])
        return totals(self.of_row[None], self.size, flat).reshape(*weights.shape[:-1], -1)

    def firsts(self) -> Ints:
        """The first row of each cell. None may be empty."""
        first = np.empty(self.size, dtype=np.int64)
        first[self.of_row[::-1]] = np.arange(len(self.of_row))[::-1]
        return first


def joint_cells(columns: Iterable[Codes]) -> Cells:
    """Rows share a cell if they agree in all these columns. No cell is empty."""
    found: Cells | None = None
    for column in columns:
        own = np.ascontiguousarray(column)
        found = Cells(*_paired(np.zeros_like(own) if found is None else found.of_row, own))
        if found.size == len(own):
            break
    assert found
    return found


def totals(cells: Codes, size: int, weights: NDArray[Any]) -> Floats:
    """The weights in each cell. Both are (trials or 1, rows), and the result is (trials, size)."""
    found = np.zeros((max(len(cells), len(weights)), size))
    _add(_read_only(cells, np.int32), _read_only(weights, np.float64), found)
    return found


def _read_only(array: NDArray[Any], kind: type) -> NDArray[Any]:
    """Every other type or layout would be compiled anew."""
    view: Any = np.ascontiguousarray(array, dtype=kind).view()
    view.setflags(write=False)
    return view


@compiled
def _add(cells: Codes, weights: Floats, found: Floats) -> None:
    for trial in range(len(found)):
        cell, weight = cells[min(trial, len(cells) - 1)], weights[min(trial, len(weights) - 1)]
        for row in range(len(cell)):
            found[trial, cell[row]] += weight[row]


def _paired(first: Codes, second: Codes) -> tuple[Codes, int]:
    return _by_counting(_read_only(first, np.int32), _read_only(second, np.int32))


@compiled
def _by_counting(first: Codes, second: Codes) -> tuple[Codes, int]:
    rows, high, wide = len(first), np.int64(first.max()) + 1, np.int64(second.max()) + 1
    found, size = np.empty(rows, np.int32), 0
    if high * wide <= 2 * rows:
        seen = np.full(high * wide, -1, np.int32)
        for row in range(rows):
            key = first[row] * wide + second[row]
            if seen[key] < 0:
                seen[key], size = size, size + 1
            found[row] = seen[key]
        return found, size
    # A counting sort brings together the rows of each first value.
    ends, order = np.zeros(high + 1, np.int32), np.empty(rows, np.int32)
    for row in range(rows):
        ends[first[row] + 1] += 1
    for value in range(high):
        ends[value + 1] += ends[value]
    for row in range(rows):
        order[ends[first[row]]] = row
        ends[first[row]] += 1
    seen, start = np.full(wide, -1, np.int32), 0
    for value in range(high):
        earlier = size
        for row in order[start : ends[value]]:
            if seen[second[row]] < earlier:
                seen[second[row]], size = size, size + 1
            found[row] = seen[second[row]]
        start = ends[value]
    return found, size
