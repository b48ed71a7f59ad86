"""Populations from users' files. A table is a finite population: each row is equally likely."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pacgym import limits
from pacgym.arrays import Array
from pacgym.core.settings import Settings, TableOptions
from pacgym.errors import InputError, explained
from pacgym.options import changed_fields, refuse
from pacgym.populations.categorical import Categorical
from pacgym.populations.graph import Graph
from pacgym.populations.line import Line
from pacgym.populations.rows import tally
from pacgym.tables.source import PARQUET, WORKBOOKS, Source, read_lines, shown, suffix

if TYPE_CHECKING:
    from pacgym.tables.table import Table


def read_table(
    source: Source, columns: Sequence[str], settings: TableOptions, others: bool = False
) -> "Table":
    """Arrow is imported only when there is a table to read."""
    from pacgym.tables import table

    return table.read_table(source, columns, settings, others)


def named_columns(settings: Settings, holding: str, labelled: bool) -> list[str]:
    """`--x`, and `--y` if the game has labels."""
    if settings.y is not None and not labelled:
        raise InputError("this game has no labels, so it takes no --y")
    named = [name for name in (settings.x, settings.y) if name is not None]
    if len(named) < 1 + labelled:
        labels = ", and that of labels with --y" * labelled
        raise InputError(f"name the table's column of {holding} with --x{labels}")
    return named


def read_array(path: Path) -> Array:
    """The array in a `.npy` file. It is mapped first, so that a huge one is refused unread."""
    with explained("read", path):
        try:
            array = np.lib.format.open_memmap(path, mode="r")
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} is not a .npy array of numbers: {error}") from None
    limits.whole(f"{path}: the number of entries", array.size, 0, limits.CELLS)
    return np.array(array)


def read_categorical(source: Source, settings: Settings, labelled: bool = False) -> Categorical:
    """A `.npy` probability vector, or the shares of the categories in column `--x`, sorted."""
    if isinstance(source, Path) and suffix(source) == ".npy":
        refuse(changed_fields(settings, "x", "y"), f"{source} is an array, and has no columns")
        array = read_array(source)
        flat = array.ravel() if labelled and array.shape[1:] == (2,) else array
        return Categorical(source.name, flat)
    table = read_table(source, named_columns(settings, "categories", labelled), settings)
    names, codes = table.categories(0)
    entry = 2 * codes + table.columns[1].labels() if labelled else codes
    counts = np.bincount(entry, table.weights, (1 + labelled) * len(names))
    population = Categorical(table.described(f"{len(names):,} values"), counts / counts.sum())
    population.warnings = table.warnings
    return population


def read_labelled(source: Source, settings: Settings) -> Categorical:
    """A points × 2 table, flattened: from a `.npy` array, or from categories and their labels."""
    return read_categorical(source, settings, labelled=True)


def read_line(source: Source, settings: Settings) -> Line:
    """The numbers in column `--x` with the labels in column `--y`."""
    if suffix(source) == ".npy":
        raise InputError(f"this game needs a table of numbers and labels, not the vector {source}")
    table = read_table(source, named_columns(settings, "numbers", labelled=True), settings)
    x, y = table.columns
    points, counts = tally(x.points(), y.labels(), table.weights)
    limits.whole(f"{shown(source)}: the number of distinct values", len(points), 1, limits.CELLS)
    line = Line(table.described(f"{len(points):,} values"), points, points, counts / counts.sum())
    line.warnings = table.warnings
    return line


def read_graph(source: Source, settings: Settings) -> Graph:
    """An edge list: two named columns of a table, or two vertex numbers on each line."""
    x = settings.x
    y = settings.y
    path = Path(shown(source))
    if x is not None and y is not None:
        table = read_table(source, [x, y], settings)
        names, codes = table.categories(0, 1)
        pairs = codes.reshape(2, -1).T
        warnings = table.warnings
        if settings.weight is not None:
            warnings += ("Each edge counts once, so --weight only leaves out those of weight 0.",)
    elif x or y or not isinstance(source, Path) or suffix(source) in PARQUET:
        raise InputError(f"name both columns of {path}, with --x and --y")
    else:
        unread = changed_fields(settings, "missing", "weight")
        refuse(unread, "name the columns of the edges with --x and --y")
        listed, warnings = _read_pairs(source, settings.encoding)
        numbers, vertex = np.unique(listed, return_inverse=True)
        names = [*map(str, numbers)]
        pairs = vertex.reshape(-1, 2)
    if (loops := pairs[:, 0] == pairs[:, 1]).any():
        raise InputError(f"{path}: vertex {names[pairs[loops][0, 0]]!r} has an edge to itself")
    edges = np.unique(np.sort(pairs, axis=1), axis=0)
    graph = Graph(f"{path.name} [{len(names):,} vertices, {len(edges):,} edges]", len(names), edges)
    graph.warnings = warnings
    return graph


def _read_pairs(path: Path, encoding: str) -> tuple[list[int], tuple[str, ...]]:
    """Two whole numbers on each line, with no header. A # starts a comment."""
    lines: Iterable[str]
    if suffix(path) in WORKBOOKS:
        from pacgym.tables import workbook

        cells, warnings = next(workbook.sheets(path), ([], []))
        lines = (" ".join(workbook.labels(row)) for row in cells)
    else:
        lines = read_lines(path, encoding)
        warnings = []
    ends: list[int] = []
    for number, line in enumerate(lines, 1):
        words = re.findall(r'[^\s,;|"]+', line.partition("#")[0])
        if not re.fullmatch("([0-9]{1,18} [0-9]{1,18})?", " ".join(words)):
            raise InputError(
                f"{path}, line {number}: it is not two vertex numbers; "
                "for a table with a header, name its columns with --x and --y"
            )
        ends += map(int, words)
        limits.whole(f"{path}: the number of edges", len(ends) // 2, 0, limits.CELLS)
    if not ends:
        raise InputError(f"{path} has no edges")
    return ends, tuple(warnings)
