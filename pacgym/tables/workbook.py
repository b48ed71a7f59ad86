"""A workbook's sheets, whose cells each have a type."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pyarrow as pa

from pacgym import limits
from pacgym.arrays import Ints
from pacgym.errors import InputError
from pacgym.tables.finding import WITHIN, find_header
from pacgym.tables.grid import Grid, non_value
from pacgym.tables.header import Header
from pacgym.tables.objects import of_objects
from pacgym.tables.source import Reading, opening, within_limit
from pacgym.tables.spelling import MISSING
from pacgym.values import OBJECT_NAN, Values

if TYPE_CHECKING:
    import pandas as pd

Cells: TypeAlias = Sequence[Sequence[object]]

_FILLED = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')
_SHARED = re.compile(rb' t="s"[^<>]*>\s*<(?:\w+:)?v>(\d{1,9})')
_ERROR = re.compile(rb' t="e"(?=[^<>]*>)')
_NO_RESULT = re.compile(
    rb'<c( r="\w+"(?: s="\d+")?)(?: t="n")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_UNCALCULATED = rb'<c\1 t="str"><v>#UNCALCULATED!</v></c>'
# What calamine takes for each cell of the rectangle around a sheet's values, filled or not.
_CELL_BYTES = 32


class Workbook(Grid):
    """The first sheet that has the named columns."""

    def __init__(self, path: Path, columns: Sequence[str], how: Reading) -> None:
        faults, found = [], sheets(path)
        for cells, warnings in found:
            top = enumerate(cells[:WITHIN], 1)
            rows = (Header(str(path), labels(row), "", line, line) for line, row in top)
            try:
                self.header = find_header(str(path), rows, columns, how.no_header)
            except InputError as fault:
                faults.append(fault)
                continue
            # With no name to tell by, a cover sheet would pass for the table.
            if (how.no_header or not columns) and any(len(own) > len(cells) for own, _ in found):
                raise InputError(
                    f"{path} has a longer sheet after its first: name the table's columns, or "
                    "make its sheet the first"
                )
            self.header.warnings += warnings
            self._cells = cells[self.header.last_line :]
            keep_empty = self.header.fields == 1 or how.missing == "category"
            self.rows = np.flatnonzero([keep_empty or {*row} != {""} for row in self._cells])
            return
        raise faults[0] if faults else InputError(f"{path} has no rows")

    def lines(self) -> Iterator[tuple[int, list[str]]]:
        return enumerate(map(labels, self._cells), self.header.last_line + 1)

    def values(self, place: int, rows: Ints, failed: Iterable[object] = ()) -> Values:
        """A formula that has failed is no gap, since which rows it failed in is not chance."""
        cells, gaps = [self._cells[row][place] for row in rows.tolist()], {"", "#N/A", *failed}
        words = {cell for cell in cells if isinstance(cell, str)} - gaps
        # Among numbers or dates, NA is how a program has written a missing value.
        if {*map(type, cells)} - {str} and all(word.strip().lower() in MISSING for word in words):
            gaps |= words
        cells = [None if cell in gaps else _as_pandas_reads(cell) for cell in cells]
        types = {*map(type, cells)} - {type(None)}
        if types <= {int, float} or (len(types) == 1 and not (bool in types and None in cells)):
            return Values(pa.array(cells, None if types else pa.float64()))
        return Values(of_objects(cells), OBJECT_NAN)

    def series(self, place: int, rows: Ints) -> "pd.Series":
        words = {row[place] for row in self._cells}
        failed = [word for word in words if isinstance(word, str) and non_value(word)]
        return self.values(place, rows, failed).series


def _as_pandas_reads(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= 2**53:
        return int(cell)
    return datetime.combine(cell, time()) if type(cell) is date else cell


def labels(row: Sequence[object]) -> list[str]:
    """The cells as text, each on one line."""
    plain = (_as_pandas_reads(cell) if isinstance(cell, float) else cell for cell in row)
    return [" ".join(str(cell).strip().splitlines()) for cell in plain]


def sheets(path: Path) -> Iterator[tuple[Cells, list[str]]]:
    """The rows of each visible sheet that is not empty, and the warning that goes with it."""
    try:
        import python_calamine as calamine
    except ImportError:
        raise InputError(
            f"reading {path} needs the extra 'tables': pip install 'pacgym[tables]'"
        ) from None
    try:
        with opening(path), calamine.CalamineWorkbook.from_filelike(_prepared(path)) as book:
            visible = calamine.SheetVisibleEnum.Visible
            names = [each.name for each in book.sheets_metadata if each.visible == visible]
            for sheet in map(book.get_sheet_by_name, names):
                note = f"{path.name} has {len(names)} sheets, and only {sheet.name!r} was read."
                if sheet.start:
                    above = [[""] * sheet.width] * sheet.start[0]
                    yield [*above, *sheet.to_python()], [note] * (len(names) > 1)
    except (zipfile.BadZipFile, RuntimeError, calamine.CalamineError) as error:
        raise InputError(f"{path} is not a workbook that can be read: {error}") from None


def _prepared(path: Path) -> io.BytesIO:
    """A copy in which failed formulas are text, since calamine gives them as empty cells.

    It refuses what would unpack past the limit: the parts, the cells, or strings that they share.
    """
    with zipfile.ZipFile(path) as archive:
        within_limit(path, sum(part.file_size for part in archive.infolist()))
        parts = {name: archive.read(name) for name in archive.namelist()}
    strings = b"".join(parts[name] for name in parts if "sharedstrings" in name.lower())
    lengths = dict(enumerate(map(len, re.split(rb"</(?:\w+:)?si>", strings))))
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as changed:
        for name, content in parts.items():
            within_limit(path, sum(lengths.get(int(n[1]), 0) for n in _SHARED.finditer(content)))
            columns, height = {b"A"}, 0
            for cell in _FILLED.finditer(content):
                columns.add(cell[1])
                height = max(height, int(cell[2]))
            last = max(columns, key=lambda letters: letters.rjust(3))
            width = sum((letter - 64) * 26**power for power, letter in enumerate(last[::-1]))
            if width * height > (most := limits.TABLE_BYTES // _CELL_BYTES):
                raise InputError(
                    f"{path} has a sheet that reaches {last.decode()}{height}, which is over the "
                    f"limit of {most:,} cells: clear any stray cell, or save the table as CSV"
                )
            changed.writestr(name, _NO_RESULT.sub(_UNCALCULATED, _ERROR.sub(b' t="str"', content)))
    copy.seek(0)
    return copy
