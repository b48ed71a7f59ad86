"""Populations from users' files. A table is a finite population: each row is equally likely."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pacgym import limits
from pacgym.core.settings import Settings
from pacgym.errors import InputError
from pacgym.populations.categorical import Categorical
from pacgym.populations.graph import Graph
from pacgym.populations.line import Line
from pacgym.tables.header import lines

if TYPE_CHECKING:
    from pacgym.tables.table import Categories, Table


def read_table(path: Path, columns: Sequence[str], encoding: str) -> "Table":
    """Arrow is imported only when there is a table to read."""
    from pacgym.tables import table

    return table.read_table(path, columns, encoding)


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
    table, counts = read_table(path, [x], encoding).distinct()
    found = table.categories(0)
    return _categorical(table, found, np.bincount(found.codes, counts))


def read_labelled(path: Path, x: str | None, y: str | None, encoding: str) -> Categorical:
    """A points × 2 table, flattened: from a `.npy` array, or from categories and their labels."""
    if path.suffix.lower() == ".npy":
        array = read_array(path)
        population = Categorical(path.name, array.ravel() if array.shape[1:] == (2,) else array)
        if x is not None or y is not None:
            population.doubts = (f"{path.name} has no columns, so --x and --y were not used.",)
        return population
    if x is None or y is None:
        raise InputError(f"name the columns of {path}: categories with --x, labels with --y")
    table, counts = read_table(path, [x, y], encoding).distinct()
    found = table.categories(0)
    entry = 2 * found.codes + table.labels(1)
    return _categorical(table, found, np.bincount(entry, counts, 2 * len(found.names)))


def read_graph(path: Path, x: str | None, y: str | None, encoding: str) -> Graph:
    """An edge list: two named columns of a table, or two vertex numbers on each line."""
    if x is not None and y is not None:
        found = read_table(path, [x, y], encoding).distinct()[0].categories(0, 1)
        names, pairs, doubts = found.names, found.codes.reshape(2, -1).T, found.doubts
    elif x is None and y is None:
        numbers, vertex = np.unique(_read_pairs(path, encoding), return_inverse=True)
        names, pairs, doubts = [*map(str, numbers)], vertex.reshape(-1, 2), ()
    else:
        raise InputError(f"name both columns of {path}, with --x and --y, or neither")
    if (loops := pairs[:, 0] == pairs[:, 1]).any():
        raise InputError(f"{path}: vertex {names[pairs[loops][0, 0]]!r} has an edge to itself")
    edges = np.unique(np.sort(pairs, axis=1), axis=0)
    graph = Graph(f"{path.name} [{len(names):,} vertices, {len(edges):,} edges]", len(names), edges)
    graph.doubts = doubts
    return graph


def _read_pairs(path: Path, encoding: str) -> list[tuple[int, int]]:
    """Two whole numbers on each line, with no header. A # starts a comment."""
    pairs = []
    for number, line in enumerate(lines(path, encoding), 1):
        words = re.findall(r'[^\s,;|"]+', line.partition("#")[0])
        if not words:
            continue
        if len(words) != 2 or not all(re.fullmatch(r"[0-9]{1,18}", word) for word in words):
            raise InputError(
                f"{path}, line {number}: {line.strip()[:40]!r} is not two vertex numbers; "
                "for a table with a header, name its columns with --x and --y"
            )
        pairs.append((int(words[0]), int(words[1])))
        limits.whole(f"{path}: the number of edges", len(pairs), 1, limits.CELLS)
    if not pairs:
        raise InputError(f"{path} has no edges")
    return pairs


def read_line(path: Path, x: str | None, y: str | None, encoding: str) -> Line:
    """The numbers in column `x` with the labels in column `y`."""
    if path.suffix.lower() == ".npy":
        raise InputError(f"this game needs a table of numbers and labels, not the vector {path}")
    if x is None or y is None:
        raise InputError(f"name the columns of {path}: numbers with --x, labels with --y")
    table = read_table(path, [x, y], encoding)
    values, doubts = table.points(0)
    points, piece = np.unique(values, return_inverse=True)
    limits.whole(f"{path}: the number of distinct values", len(points), 1, limits.CELLS)
    counts = np.bincount(2 * piece + table.labels(1), minlength=2 * len(points)).reshape(-1, 2)
    line = Line(_name(table, len(points)), points, points, counts / counts.sum())
    line.doubts = doubts
    return line


def _categorical(table: "Table", found: "Categories", counts: NDArray[Any]) -> Categorical:
    population = Categorical(_name(table, len(found.names)), counts / counts.sum())
    population.doubts = found.doubts
    return population


def _name(table: "Table", distinct: int) -> str:
    """Says what was read, since the name is shown beside every result."""
    columns = ", ".join(table.columns)
    return f"{table.header.path.name} [{columns}: {table.rows:,} rows, {distinct:,} values]"


def read_unlabelled(path: Path, settings: Settings) -> Categorical:
    if settings.y is not None:
        raise InputError("this game has no labels, so it takes no --y")
    return read_categorical(path, settings.x, settings.encoding)
