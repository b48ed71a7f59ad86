"""A table of several columns, as its distinct rows and how often each occurs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacgym.arrays import Floats, Ints
from pacgym.core.settings import Settings
from pacgym.protocols.shared.readers import read_table
from pacgym.tables.source import Source


@dataclass(frozen=True)
class Frame:
    name: str
    columns: tuple[str, ...]
    values: tuple[NDArray[Any], ...]
    """Each column's distinct values, sorted: int64 if all are whole numbers, float64 if all are
    numbers, with NaN last for a missing one, and otherwise strings."""
    codes: NDArray[np.int32]
    """Distinct rows × columns, as places among `values`. The rows are in lexicographic order."""
    weights: Floats
    """How often each row occurs."""
    doubts: tuple[str, ...]


def read_frame(
    source: Source, settings: Settings, named: Sequence[str], others: bool, *, labels: bool = False
) -> Frame:
    """The columns `named` and then, if `others`, all the rest but the column of weights.

    With `labels`, the first is read as 0 or 1.
    """
    table = read_table(source, named, settings, others)
    texts, values, doubts = list(table.texts), [], table.doubts
    table = replace(table, texts=texts)
    codes = np.empty((len(texts), len(texts[0])), dtype=np.int32)
    for column in range(len(texts)):
        if labels and column == 0:
            own, codes[0], more = np.arange(2), table.labels(0), tuple[str, ...]()
        else:
            own, codes[column], more = table.values(column)
        values.append(own)
        doubts += more
        texts[column] = None  # The text of a column takes several times the room of its codes.
    first, rank = _ranks(codes)
    weights = np.bincount(rank, table.weights).astype(np.float64)
    listed = ", ".join(table.columns) if len(texts) <= 4 else f"{len(texts):,} columns"
    name = f"{table.header.name} [{listed}: {table.rows:,} rows, {len(first):,} distinct]"
    return Frame(name, tuple(table.columns), tuple(values), codes.T[first], weights, doubts)


def _ranks(columns: NDArray[np.int32]) -> tuple[Ints, Ints]:
    """One row of each rank, and each row's rank. As many columns as fit share one sort."""
    keys, size = np.zeros(columns.shape[1], dtype=np.int64), 1
    for column in columns:
        if size * (kinds := int(column.max()) + 1) >= 2**63:
            keys = np.unique(keys, return_inverse=True)[1]
            if (size := int(keys.max()) + 1) == len(keys):
                break
        keys, size = keys * kinds + column, size * kinds
    rank = np.unique(keys, return_inverse=True)[1]
    first = np.empty(rank.max() + 1, dtype=np.int64)
    first[rank] = np.arange(len(rank))
    return first, rank
