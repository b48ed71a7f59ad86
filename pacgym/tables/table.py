"""From a table in any form to its named columns, in the rows that count."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc

from pacgym import limits
from pacgym.arrays import Bools, Ints
from pacgym.errors import InputError
from pacgym.tables import names
from pacgym.tables.column import Column
from pacgym.tables.header import Header
from pacgym.tables.reader import Reader
from pacgym.tables.separated import Separated
from pacgym.tables.source import PARQUET, WORKBOOKS, Reading, Source, suffix
from pacgym.tables.spelling import key
from pacgym.tables.typed import Pandas, Parquet
from pacgym.tables.workbook import Workbook
from pacgym.values import is_text, pandas

if TYPE_CHECKING:
    import pandas as pd

_READERS = dict.fromkeys(PARQUET, Parquet) | dict.fromkeys(WORKBOOKS, Workbook)
_TOTALS = {"total", "totals", "grand total"}
# These are ordinary values too, so only their counts can give them away.
_MAYBE_TOTALS = _TOTALS | {"sum", "all", "overall"}


@dataclass(frozen=True)
class Table:
    header: Header
    columns: list[Column]
    weights: Ints | None
    """How many rows each entry stands for, if that is not one."""
    missing: str

    @property
    def rows(self) -> int:
        """With each counted as often as its weight says."""
        return len(self.columns[0].values) if self.weights is None else int(self.weights.sum())

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self.header.warnings)

    def categories(self, *places: int) -> tuple[list[str], Ints]:
        """The names of these columns' values, and each row's among them, column after column.

        They are in the order of their values. A missing value is "", and comes last.
        """
        values, codes = zip(*(self.columns[n].distinct(self.missing) for n in places), strict=True)
        found, among = names.named(values)
        if is_text(values[0].decoded.data) and (alike := names.lookalikes(found)):
            self.columns[places[0]].warn(alike)
        return found, np.concatenate([*map(np.take, among, codes)])

    def described(self, distinct: str) -> str:
        """What was read, for the name that is shown beside every result."""
        listed = ", ".join(column.name for column in self.columns)
        listed = listed if len(self.columns) <= 4 else f"{len(self.columns):,} columns"
        return f"{self.header.file} [{listed}: {self.rows:,} rows, {distinct}]"


def read_table(source: Source, named: Sequence[str], how: Reading, others: bool = False) -> Table:
    """The columns `named`, and then all `others` that have a name, but for the weights."""
    reader, rest = _open(source, named, how, others)
    header, wanted = reader.header, [*named, *rest]
    if others and "" in header.labels[: max(map(header.place, wanted))]:
        header.warnings.append(f"{header.file}: a column that has no name was left out.")
    rows, weights = _counted(reader, wanted, how)
    columns = [reader.column(name, rows) for name in wanted]
    if weights is not None:
        _refuse_total(columns, weights)
    # In text or a workbook, the first column may call a row a total though it is not read.
    for place in [*map(header.place, wanted), *[0] * bool(header.line)]:
        _refuse_last_total(reader, place, rows)
    return Table(header, columns, weights, how.missing)


def read_others(source: Source, named: Sequence[str], how: Reading) -> "pd.DataFrame":
    """The other columns of the rows that `read_table` gives for `named`, as a DataFrame."""
    reader, rest = _open(source, named, how, others=True)
    rows, _ = _counted(reader, named, how)
    columns = {name: reader.series(reader.header.place(name), rows) for name in rest}
    return pandas().DataFrame(columns, index=range(len(rows)))


def _open(
    source: Source, named: Sequence[str], how: Reading, others: bool
) -> tuple[Reader, list[str]]:
    """A reader, and the names of the other columns."""
    asked = [name for name in (*named, how.weight) if name is not None]
    if suffix(source) == ".npy":
        raise InputError(f"this game needs a table, not the vector {source}")
    if isinstance(source, Path):
        reader: Reader = _READERS.get(suffix(source), Separated)(source, asked, how)
    else:
        reader = Pandas(source, how)
    header = reader.header
    if not all(map(key, asked)) or len(places := {*map(header.place, asked)}) < len(asked):
        raise InputError(
            "--x, --y, --weight and the like must name different columns, "
            f"not {' and '.join(map(repr, asked))}"
        )
    rest = [label for n, label in enumerate(header.labels) if others and label and n not in places]
    if not (named or rest):
        raise InputError(f"{header.path} has no column to read")
    if not len(reader.rows):
        raise InputError(f"{header.path} has no rows")
    # Some programs end each row with a separator, and only a header could say that it is spare.
    if (
        how.no_header
        and header.labels[-1] in rest[not named :]
        and reader.gaps(rest[-1], reader.rows).all()
    ):
        rest.pop()
    return reader, rest


def _counted(reader: Reader, wanted: Sequence[str], how: Reading) -> tuple[Ints, Ints | None]:
    """The rows that are left after --weight and --missing, and their weights."""
    header, rows, weights = reader.header, reader.rows, None

    def complete(*names: str) -> Bools:
        gaps = np.any([reader.gaps(name, rows) for name in names], axis=0)
        if gaps.all():
            raise InputError(
                f"{header.path}: every row has a missing value, so --missing drop leaves none"
            )
        lost, total = (
            (gaps.sum(), len(rows)) if weights is None else (weights @ gaps, weights.sum())
        )
        if lost:
            header.warnings.append(
                f"{header.file}: {lost:,} of {total:,} "
                f"{'lines had no count' if how.weight in names else 'rows had a missing value'} "
                "and were dropped. The result is about the other rows only."
            )
        return ~gaps

    if how.weight is not None:
        rows = rows[complete(how.weight)] if how.missing == "drop" else rows
        counts = reader.column(how.weight, rows).counts()
        total = counts.sum(dtype=np.float64)
        limits.whole(f"{header.path}: the sum of --weight", total, 1, limits.TABLE_ROWS)
        rows, weights = rows[counts > 0], counts[counts > 0]
    if how.missing != "drop":
        return rows, weights
    kept = complete(*wanted)
    return rows[kept], None if weights is None else weights[kept]


def _refuse_last_total(reader: Reader, place: int, rows: Ints) -> None:
    """A word that other rows have too is a value."""
    last = reader.values(place, rows[-1:]).plain
    called = is_text(last) and key(str(last[0])).strip(":") in _TOTALS
    if called and pc.equal(reader.values(place, rows).plain, last[0]).true_count == 1:
        raise InputError(
            f"{reader.header.at(reader.line_of(rows[-1]))}: the last row is called a total. "
            "If it is one, remove it; otherwise move it up"
        )


def _refuse_total(columns: list[Column], counts: Ints) -> None:
    """A row that adds up the others would take half of the mass."""
    row = len(counts) - 1 - int(counts[::-1].argmax())
    if 2 * counts[row] != counts.sum() or len(counts) < 3:
        return
    cells = (column.at(row) for column in columns)
    words = {key(cell or "").strip('":') for cell in cells if isinstance(cell, str | None)}
    if (called := _MAYBE_TOTALS & words) or (words and row == len(counts) - 1 > 2):
        raise InputError(
            f"{columns[0].header.at(columns[0].line_of(row))}: its count is the sum of all the "
            "others. If it is a total, remove it; otherwise "
            + ("rename its value" if called else "move it up")
        )
