"""From a table in any form to the rows that count."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pacgym import limits
from pacgym.arrays import Bools, Ints
from pacgym.errors import InputError
from pacgym.tables import workbook
from pacgym.tables.finding import WITHIN, find_header
from pacgym.tables.parsing import Separated
from pacgym.tables.reader import Reader
from pacgym.tables.source import PARQUET, WORKBOOKS, Reading, Source, Text, suffix
from pacgym.tables.spelling import key
from pacgym.tables.table import Table
from pacgym.tables.typed import Pandas, Parquet
from pacgym.values import pandas

if TYPE_CHECKING:
    import pandas as pd

_TOTALS = {"total", "totals", "grand total", "sum", "all", "overall"}


def read_table(source: Source, named: Sequence[str], how: Reading, others: bool = False) -> Table:
    """The columns `named`, and then all `others` that have a name, but for the weights."""
    found = _select(source, named, how, others)
    reader, header = found.reader, found.reader.header
    places = found.named + found.others
    columns = [*named, *(header.labels[place] for place in found.others)]
    if others and "" in header.labels[: max(places)]:
        reader.notes.append(f"{header.name}: a column that has no name was left out.")
    kept, weights = _counted(found, places, how)
    data = [reader.column(place, kept) for place in places]
    table = Table(header, columns, data, kept, how.missing, weights, tuple(reader.notes))
    if weights is not None:
        _refuse_total(table, weights)
    return table


def read_others(source: Source, named: Sequence[str], how: Reading) -> "pd.DataFrame":
    """The other columns of the rows that `read_table` gives for `named`, as a DataFrame."""
    found, pd = _select(source, named, how, others=True), pandas()
    kept, _ = _counted(found, found.named, how)
    labels, size = found.reader.header.labels, len(found.filled if kept is None else kept)
    columns = {labels[place]: found.reader.series(place, kept) for place in found.others}
    return pd.DataFrame(columns, index=pd.RangeIndex(size))


@dataclass(frozen=True)
class _Selection:
    reader: Reader
    named: list[int]
    others: list[int]
    weight: int | None
    filled: Bools
    """Which rows are the table's."""


def _select(source: Source, named: Sequence[str], how: Reading, others: bool) -> _Selection:
    asked = [*named, *([] if how.weight is None else [how.weight])]
    clash = InputError(
        "--x, --y, --weight and the like must name different columns, "
        f"not {' and '.join(map(repr, asked))}"
    )
    if not all(map(key, asked)):
        raise clash
    reader = _reader(source, asked, how)
    header = reader.header
    if len({*(places := header.places(asked))}) < len(places):
        raise clash
    rest = header.others(places) if others else []
    if not (named or rest):
        raise InputError(f"{header.path} has no column to read")
    if not (filled := reader.load(places + rest)).any():
        raise InputError(f"{header.path} has no rows")
    # Some programs end each row with a separator, and only a header could say that it is spare.
    last = len(header.labels) - 1
    if how.no_header and last in rest[not named :] and reader.gaps(last).all():
        rest.pop()
    weight = None if how.weight is None else places.pop()
    return _Selection(reader, places, rest, weight, filled)


def _reader(source: Source, asked: Sequence[str], how: Reading) -> Reader:
    if not isinstance(source, Path):
        return Pandas(source, how)
    if suffix(source) == ".npy":
        raise InputError(f"this game needs a table, not the vector {source}")
    if suffix(source) in PARQUET:
        return Parquet(source, how)
    if suffix(source) not in WORKBOOKS:
        header, notes = find_header(Text(source, how.encoding), asked, how.no_header)
        return Separated(header, how.missing, notes)
    faults, sheets = [], workbook.sheets(source)
    for cells, notes in sheets:
        try:
            top = workbook.as_text(source, cells[: WITHIN + 1])
            header, more = find_header(top, asked, how.no_header)
        except InputError as fault:
            faults.append(fault)
            continue
        # With no name to tell by, a cover sheet would pass for the table.
        if (how.no_header or not asked) and any(len(rows) > len(cells) for rows, _ in sheets):
            raise InputError(
                f"{source} has a longer sheet after its first: name the table's columns, or make "
                "its sheet the first"
            )
        return workbook.Sheet(header, how.missing, notes + more, cells)
    raise faults[0] if faults else InputError(f"{source} has no rows")


def _counted(found: _Selection, places: list[int], how: Reading) -> tuple[Ints | None, Ints | None]:
    """The rows that are left after --weight and --missing, or None for all, and their weights."""
    reader, header, weights = found.reader, found.reader.header, None
    if found.weight is None and how.missing != "drop" and found.filled.all():
        return None, None
    rows: Ints = np.flatnonzero(found.filled)

    def keep(kept: Bools, why: str) -> Ints:
        if not kept.any():
            raise InputError(f"{header.path}: every row {why}")
        return rows[kept]

    if found.weight is not None:
        if how.missing == "drop" and (gaps := reader.gaps(found.weight)[rows]).any():
            reader.notes.append(
                f"{header.name}: {gaps.sum():,} line(s) with no count were dropped."
            )
            rows = keep(~gaps, "has no count")
        column = reader.column(found.weight, rows)
        counts = Table(header, [header.labels[found.weight]], [column], rows).counts(0)
        total = counts.sum(dtype=np.float64)
        limits.whole(f"{header.path}: the sum of --weight", total, 1, limits.TABLE_ROWS)
        rows, weights = rows[counts > 0], counts[counts > 0]
    if how.missing == "drop":
        gaps = reduce(np.logical_or, map(reader.gaps, places))[rows]
        lost, total = (
            (gaps.sum(), len(rows)) if weights is None else (weights @ gaps, weights.sum())
        )
        rows = keep(~gaps, "has a missing value, so --missing drop leaves none")
        weights = None if weights is None else weights[~gaps]
        if lost:
            reader.notes.append(
                f"{header.name}: {lost:,} of {total:,} rows had a missing value and were dropped. "
                "The result is about the other rows only."
            )
    return rows, weights


def _refuse_total(table: Table, counts: Ints) -> None:
    """A row that adds up the others would take half of the mass."""
    row = len(counts) - 1 - int(counts[::-1].argmax())
    if 2 * counts[row] != counts.sum() or len(counts) < 3:
        return
    cells = [each.at(row) for each in table.data]
    words = [key(cell or "").strip('":') for cell in cells if isinstance(cell, str | None)]
    if _TOTALS & {*words} or (words and row == len(counts) - 1 > 2):
        raise table.header.fault(
            table.line_of(row),
            "its count is the sum of all the others. If it is a total, remove it; otherwise "
            f"{'rename its value' if _TOTALS & {*words} else 'move it up'}",
        )
