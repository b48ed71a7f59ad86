"""Populations from users' files. A table is a finite population: each row is equally likely."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from pacgym import limits
from pacgym.arrays import Floats, Ints
from pacgym.core.settings import Settings
from pacgym.errors import InputError
from pacgym.options import changed_fields, refuse
from pacgym.populations.categorical import Categorical
from pacgym.populations.graph import Graph
from pacgym.populations.line import Line
from pacgym.tables.source import PARQUET, WORKBOOKS, Source, Text, shown, suffix

if TYPE_CHECKING:
    from pacgym.tables.table import Categories, Table


def read_table(
    source: Source, columns: Sequence[str], settings: Settings, others: bool = False
) -> "Table":
    """Arrow is imported only when there is a table to read."""
    from pacgym.tables import reading

    return reading.read_table(source, columns, settings, others)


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


def _is_array(source: Source) -> TypeGuard[Path]:
    return suffix(source) == ".npy"


def read_categorical(source: Source, settings: Settings) -> Categorical:
    """A `.npy` probability vector, or the shares of the categories in column `--x`, sorted."""
    if settings.y is not None:
        raise InputError("this game has no labels, so it takes no --y")
    if _is_array(source):
        refuse(changed_fields(settings, "x"), f"{source} is a vector, and has no columns")
        return Categorical(source.name, read_array(source))
    if settings.x is None:
        raise InputError(f"name the column of {shown(source)} that holds the categories with --x")
    table = read_table(source, [settings.x], settings)
    found = table.categories(0)
    return _categorical(table, found, np.bincount(found.codes, table.weights))


def read_labelled(source: Source, settings: Settings) -> Categorical:
    """A points × 2 table, flattened: from a `.npy` array, or from categories and their labels."""
    x, y = settings.x, settings.y
    if _is_array(source):
        refuse(changed_fields(settings, "x", "y"), f"{source} is an array, and has no columns")
        array = read_array(source)
        return Categorical(source.name, array.ravel() if array.shape[1:] == (2,) else array)
    if x is None or y is None:
        raise InputError(
            f"name the columns of {shown(source)}: categories with --x, labels with --y"
        )
    table = read_table(source, [x, y], settings)
    found = table.categories(0)
    entry = 2 * found.codes + table.labels(1)
    return _categorical(table, found, np.bincount(entry, table.weights, 2 * len(found.names)))


def read_graph(source: Source, settings: Settings) -> Graph:
    """An edge list: two named columns of a table, or two vertex numbers on each line."""
    x, y, path = settings.x, settings.y, Path(shown(source))
    if x is not None and y is not None:
        found = read_table(source, [x, y], settings).categories(0, 1)
        names, pairs, doubts = found.names, found.codes.reshape(2, -1).T, found.doubts
        if settings.weight is not None:
            doubts += ("Each edge counts once, so --weight only leaves out those of weight 0.",)
    elif not isinstance(source, Path) or suffix(source) in PARQUET:
        raise InputError(f"name both columns of {path}, with --x and --y")
    elif x is None and y is None:
        unread = changed_fields(settings, "missing", "weight")
        refuse(unread, "name the columns of the edges with --x and --y")
        listed, doubts = _read_pairs(source, settings.encoding)
        numbers, vertex = np.unique(listed, return_inverse=True)
        names, pairs = [*map(str, numbers)], vertex.reshape(-1, 2)
    else:
        raise InputError(f"name both columns of {path}, with --x and --y, or neither")
    if (loops := pairs[:, 0] == pairs[:, 1]).any():
        raise InputError(f"{path}: vertex {names[pairs[loops][0, 0]]!r} has an edge to itself")
    edges = np.stack(np.divmod(np.unique(np.sort(pairs, axis=1) @ [len(names), 1]), len(names)), 1)
    graph = Graph(f"{path.name} [{len(names):,} vertices, {len(edges):,} edges]", len(names), edges)
    graph.doubts = doubts
    return graph


def _read_pairs(path: Path, encoding: str) -> tuple[list[tuple[int, int]], tuple[str, ...]]:
    """Two whole numbers on each line, with no header. A # starts a comment."""
    pairs, text, doubts = [], Text(path, encoding), list[str]()
    if suffix(path) in WORKBOOKS:
        from pacgym.tables import workbook

        cells, doubts = next(workbook.sheets(path), ([], []))
        text = workbook.as_text(path, cells)
    for number, line in enumerate(text.lines(), 1):
        words = re.findall(r'[^\s,;|"]+', line.partition("#")[0])
        if not words:
            continue
        if len(words) != 2 or not all(re.fullmatch(r"[0-9]{1,18}", word) for word in words):
            raise InputError(
                f"{path}, line {number}: it is not two vertex numbers; "
                "for a table with a header, name its columns with --x and --y"
            )
        pairs.append((int(words[0]), int(words[1])))
        limits.whole(f"{path}: the number of edges", len(pairs), 1, limits.CELLS)
    if not pairs:
        raise InputError(f"{path} has no edges")
    return pairs, tuple(doubts)


def read_line(source: Source, settings: Settings) -> Line:
    """The numbers in column `--x` with the labels in column `--y`."""
    x, y, path = settings.x, settings.y, shown(source)
    if _is_array(source):
        raise InputError(f"this game needs a table of numbers and labels, not the vector {path}")
    if x is None or y is None:
        raise InputError(f"name the columns of {path}: numbers with --x, labels with --y")
    table = read_table(source, [x, y], settings)
    points, piece = np.unique(table.points(0), return_inverse=True)
    limits.whole(f"{path}: the number of distinct values", len(points), 1, limits.CELLS)
    counts = np.bincount(2 * piece + table.labels(1), table.weights, 2 * len(points)).reshape(-1, 2)
    line = Line(_name(table, len(points)), points, points, counts / counts.sum())
    line.doubts = table.doubts
    return line


def _categorical(table: "Table", found: "Categories", counts: Ints | Floats) -> Categorical:
    population = Categorical(_name(table, len(found.names)), counts / counts.sum())
    population.doubts = found.doubts
    return population


def _name(table: "Table", distinct: int) -> str:
    """Says what was read, since the name is shown beside every result."""
    columns = ", ".join(table.columns)
    return f"{table.header.name} [{columns}: {table.rows:,} rows, {distinct:,} values]"
