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
from pacgym.theory.marginals import distinct_rows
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
    warnings: tuple[str, ...]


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
    found = list[tuple[Values, Ints]]()
    if scored:
        scores, places = np.unique(table.columns[1].numbers(), return_inverse=True)
        found += [
            (Values(np.arange(2)), table.columns[0].labels().astype(np.int32)),
            (Values(scores), places),
        ]
    found += [column.distinct(settings.missing) for column in table.columns[len(found) :]]
    values, codes = zip(*found, strict=True)
    equal = distinct_rows(columns := np.array(codes, dtype=np.int32))
    of_row = equal.of_row
    distinct = columns.T[equal.firsts()]

    rows = Rows(tuple(column.name for column in table.columns), values, distinct)
    weights = np.bincount(of_row, table.weights).astype(np.float64)
    name = table.described(f"{len(distinct):,} distinct")
    return Frame(name, rows, weights, of_row, table.weights, table.warnings)


def read_others(source: Source, settings: Settings, named: Sequence[str]) -> "pd.DataFrame":
    """A DataFrame of the columns that are not `named`, with a row for each of `Frame.of_row`."""
    from pacgym.tables import table

    return table.read_others(source, named, settings)
