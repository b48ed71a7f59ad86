"""A table of several columns, as its distinct rows and how often each occurs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pacgym.arrays import Floats, Ints
from pacgym.core.settings import Settings
from pacgym.populations.records import Rows
from pacgym.protocols.shared.readers import read_table
from pacgym.tables.source import Source
from pacgym.theory.marginals import Cells, Codes
from pacgym.values import Values

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Frame:
    name: str
    rows: Rows
    """The distinct rows, in the order in which they first appear."""
    weights: Floats
    """How often each occurs."""
    of_row: Ints
    """For each row of the source that counts, its place among `rows`."""
    counts: Ints | None
    """The weight that each of those has in the source, if there is a column of weights."""
    doubts: tuple[str, ...]


def read_frame(
    source: Source,
    settings: Settings,
    named: Sequence[str],
    others: bool = False,
    *,
    scored: bool = False,
) -> Frame:
    """The columns `named` and then, if `others`, all the rest but the column of weights.

    If `scored`, the first is read as labels, whose values are 0 and 1, and the second as numbers.
    """
    table = read_table(source, named, settings, others)
    values, codes = [], np.empty((len(table.data), len(table.data[0].data)), dtype=np.int32)
    if scored:
        codes[0] = table.labels(0)
        scores, codes[1] = np.unique(table.numbers(1), return_inverse=True)
        values += [Values(np.arange(2)), Values(scores)]
    for column in range(len(values), len(codes)):
        own, codes[column] = table.values(column)
        values.append(own)
    cells = _distinct_rows(codes)
    rows = Rows(tuple(table.columns), tuple(values), codes.T[cells.firsts()])
    listed = ", ".join(table.columns) if len(codes) <= 4 else f"{len(codes):,} columns"
    name = f"{table.header.name} [{listed}: {table.rows:,} rows, {cells.size:,} distinct]"
    weights = np.bincount(cells.of_row, table.weights).astype(np.float64)
    return Frame(name, rows, weights, cells.of_row.astype(np.int64), table.weights, table.doubts)


def read_others(source: Source, settings: Settings, named: Sequence[str]) -> "pd.DataFrame":
    """A DataFrame of the columns that are not `named`, with a row for each of `Frame.of_row`."""
    from pacgym.tables import reading

    return reading.read_others(source, named, settings)


def _distinct_rows(columns: Codes) -> Cells:
    """Numbered as they first appear. As many columns as fit share one key."""
    import pyarrow as pa

    def numbered(keys: Ints) -> Cells:
        coded = pa.array(keys).dictionary_encode()
        return Cells(coded.indices.to_numpy(), len(coded.dictionary))

    keys, size = np.zeros(columns.shape[1], dtype=np.int64), 1
    for column in columns:
        if (kinds := int(column.max()) + 1) == len(keys):
            return Cells(np.arange(kinds, dtype=np.int32), kinds)
        if size * kinds >= 2**63:
            if (cells := numbered(keys)).size == len(keys):
                return cells
            keys, size = cells.of_row.astype(np.int64), cells.size
        keys, size = keys * kinds + column, size * kinds
    return numbered(keys)
