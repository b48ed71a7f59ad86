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
    import pyarrow as pa

    table, found = read_table(source, named, settings, others), list[tuple[Values, Ints]]()
    if scored:
        labels = table.columns[0].labels().astype(np.int32)
        scores, places = np.unique(table.columns[1].numbers(), return_inverse=True)
        found += [(Values(np.arange(2)), labels), (Values(scores), places)]
    found += [column.distinct(settings.missing) for column in table.columns[len(found) :]]
    values, codes = zip(*found, strict=True)
    # As one string of bytes each, Arrow numbers the rows as they first appear.
    narrow = np.min_scalar_type(max(map(len, values)))
    matrix = np.stack(codes, axis=1, dtype=narrow, casting="unsafe")
    keys = pa.Array.from_buffers(
        pa.binary(matrix[0].nbytes), len(matrix), [None, pa.py_buffer(matrix)]
    )
    coded = keys.dictionary_encode()
    of_row = coded.indices.to_numpy().astype(np.int64)
    distinct = np.frombuffer(coded.dictionary.buffers()[1], narrow).reshape(-1, len(codes))

    rows = Rows(tuple(column.name for column in table.columns), values, distinct.astype(np.int32))
    weights = np.bincount(of_row, table.weights).astype(np.float64)
    name = table.described(f"{len(distinct):,} distinct")
    return Frame(name, rows, weights, of_row, table.weights, table.doubts)


def read_others(source: Source, settings: Settings, named: Sequence[str]) -> "pd.DataFrame":
    """A DataFrame of the columns that are not `named`, with a row for each of `Frame.of_row`."""
    from pacgym.tables import table

    return table.read_others(source, named, settings)
