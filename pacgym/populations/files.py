"""Populations from users' files. A table is a finite population: each row is equally likely."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacgym import limits
from pacgym.arrays import Ints
from pacgym.errors import InputError
from pacgym.populations.categorical import Categorical
from pacgym.populations.graph import Graph
from pacgym.populations.line import Line
from pacgym.populations.table import Table, read_pairs, read_table


def read_array(path: Path) -> NDArray[Any]:
    """The array in a `.npy` file. It is mapped first, so that a huge one is refused unread."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a .npy array of numbers: {error}") from None
    limits.whole(f"{path}: the number of entries", array.size, 0, limits.CELLS)
    return np.array(array)


def read_categorical(path: Path, x: str | None, encoding: str) -> Categorical:
    """A `.npy` probability vector, or the shares of the categories in column `x`, sorted."""
    if path.suffix.lower() == ".npy":
        if x is not None:
            raise InputError(f"--x names a column of a table, but {path} is a vector")
        return Categorical(path.name, read_array(path))
    if x is None:
        raise InputError(f"name the column of {path} that holds the categories with --x")
    table = read_table(path, [x], encoding)
    counts = np.bincount(_categories(table), weights=list(table.counts.values()))
    return _categorical(table, len(counts), counts)


def read_labelled(path: Path, x: str | None, y: str | None, encoding: str) -> Categorical:
    """A points × 2 table, flattened: from a `.npy` array, or from categories and their labels."""
    if path.suffix.lower() == ".npy":
        array = read_array(path)
        return Categorical(path.name, array.ravel() if array.shape[1:] == (2,) else array)
    if x is None or y is None:
        raise InputError(f"name the columns of {path}: categories with --x, labels with --y")
    table = read_table(path, [x, y], encoding)
    point = _categories(table)
    entry, points = 2 * point + table.labels(1), int(point.max()) + 1
    counts = np.bincount(entry, list(table.counts.values()), 2 * points)
    return _categorical(table, points, counts)


def read_graph(path: Path, x: str | None, y: str | None, encoding: str) -> Graph:
    """An edge list: two named columns of a table, or two vertex numbers on each line."""
    if x is not None and y is not None:
        table = read_table(path, [x, y], encoding)
        numeric = table.is_numeric(0) and table.is_numeric(1)
        ends = [(table.numbers if numeric else table.texts)(column) for column in (0, 1)]
        pairs = np.array(ends, dtype=object).T
    elif x is None and y is None:
        pairs = np.array(read_pairs(path, encoding), dtype=object)
    else:
        raise InputError(f"name both columns of {path}, with --x and --y, or neither")
    names, vertex = np.unique(pairs, return_inverse=True)
    if (loops := pairs[:, 0] == pairs[:, 1]).any():
        raise InputError(f"{path}: vertex {pairs[loops][0, 0]!r} has an edge to itself")
    edges = np.unique(np.sort(vertex.reshape(-1, 2), axis=1), axis=0)
    return Graph(f"{path.name} [{len(names):,} vertices, {len(edges):,} edges]", len(names), edges)


def read_line(path: Path, x: str | None, y: str | None, encoding: str) -> Line:
    """The numbers in column `x` with the labels in column `y`."""
    if path.suffix.lower() == ".npy":
        raise InputError(f"this game needs a table of numbers and labels, not the vector {path}")
    if x is None or y is None:
        raise InputError(f"name the columns of {path}: numbers with --x, labels with --y")
    table = read_table(path, [x, y], encoding)
    points, piece = np.unique(table.numbers(0), return_inverse=True)
    limits.whole(f"{path}: the number of distinct values", len(points), 1, limits.CELLS)
    counts = np.zeros((len(points), 2))
    np.add.at(counts, (piece, np.array(table.labels(1))), list(table.counts.values()))
    return Line(_name(table, len(points)), points, points, counts / counts.sum())


def _categorical(table: Table, distinct: int, counts: NDArray[Any]) -> Categorical:
    population = Categorical(_name(table, distinct), counts / counts.sum())
    population.doubts = table.lookalikes(0)
    return population


def _categories(table: Table) -> Ints:
    """The place of each distinct row's first value among them all, sorted."""
    values = table.numbers(0) if table.is_numeric(0) else table.texts(0)
    return np.unique(np.array(values, dtype=object), return_inverse=True)[1]


def _name(table: Table, distinct: int) -> str:
    """Says what was read, since the name is shown beside every result."""
    columns = ", ".join(table.columns)
    return f"{table.path.name} [{columns}: {table.counts.total():,} rows, {distinct:,} values]"
