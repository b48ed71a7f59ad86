"""A workbook's sheets, whose cells each have a type."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from pacgym import limits
from pacgym.arrays import Bools, Ints
from pacgym.errors import InputError
from pacgym.tables.column import Column, of_objects
from pacgym.tables.header import Header
from pacgym.tables.reader import FAILED, Reader
from pacgym.tables.source import Text, opening, within_limit
from pacgym.tables.spelling import ERRORS, MISSING
from pacgym.values import OBJECT_NAN

Cells: TypeAlias = Sequence[Sequence[object]]

_FILLED = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')
_SHARED = re.compile(rb' t="s"[^<>]*>\s*<(?:\w+:)?v>(\d{1,9})')
_ERROR = re.compile(rb' t="e"(?=[^<>]*>)')
_NO_RESULT = re.compile(
    rb'<c( r="\w+"(?: s="\d+")?)(?: t="n")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_UNCALCULATED = "#UNCALCULATED!"
_FAILURES = {*ERRORS, _UNCALCULATED}
# What calamine takes for each cell of the rectangle around a sheet's values, filled or not.
_CELL_BYTES = 32


class Sheet(Reader):
    header: Header

    def __init__(self, header: Header, missing: str, notes: list[str], cells: Cells) -> None:
        super().__init__(header, missing, notes)
        self._rows = cells[header.last_line :]

    def load(self, places: Sequence[int]) -> Bools:
        header, first = self.header, places[0]
        numbered = enumerate(self._rows, header.last_line + 1)
        header.refuse_repeat(each for each in numbered if each[1][first] == header.labels[first])
        filled = np.array([row.count("") < len(row) for row in self._rows], dtype=np.bool_)
        return filled | (header.fields == 1 or self.missing == "category")

    def column(self, place: int, rows: Ints | None, strict: bool = True) -> Column:
        chosen = self._rows if rows is None else [self._rows[row] for row in rows]
        cells = [row[place] for row in chosen]
        words = {cell for cell in cells if isinstance(cell, str)}
        gaps = {"", "#N/A", *_FAILURES}
        if strict and (failed := words & _FAILURES):
            at = min(map(cells.index, failed))
            unsaved = "its formula has no stored result: open the workbook and save it"
            problem = unsaved if cells[at] == _UNCALCULATED else f"{cells[at]!r} {FAILED}"
            raise self.fault(place, rows, at, problem)
        types = {*map(type, cells)} - {str}
        # Among numbers or dates, NA is how a program has written a missing value.
        if types and all(word.strip().lower() in MISSING for word in words - gaps):
            gaps |= words
        cells = [None if cell in gaps else _as_pandas_reads(cell) for cell in cells]
        types = {*map(type, cells)} - {type(None)}
        if types <= {int, float} or (len(types) == 1 and types != {bool}):
            return Column(pa.array(cells, None if types else pa.float64()))
        return Column(
            of_objects(cells), "" if types == {bool} and None not in cells else OBJECT_NAN
        )

    def gaps(self, place: int) -> Bools:
        """A formula that has failed is no gap: which rows it failed in is not chance."""
        failed = [row[place] in _FAILURES for row in self._rows]
        return super().gaps(place) & ~np.array(failed)


def _as_pandas_reads(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= 2**53:
        return int(cell)
    return datetime.combine(cell, time()) if type(cell) is date else cell


def sheets(path: Path) -> Iterator[tuple[Cells, list[str]]]:
    """The rows of each visible sheet that is not empty, and the note that goes with choosing it."""
    try:
        import python_calamine as calamine
    except ImportError:
        raise InputError(
            f"reading {path} needs the extra 'tables': pip install 'pacgym[tables]'"
        ) from None
    try:
        with opening(path):
            _measure(path)
            book = calamine.CalamineWorkbook.from_filelike(_with_errors_as_text(path))
        with book:
            visible = calamine.SheetVisibleEnum.Visible
            names = [each.name for each in book.sheets_metadata if each.visible == visible]
            for name in names:
                if rows := book.get_sheet_by_name(name).to_python(skip_empty_area=False):
                    note = f"{path.name} has {len(names)} sheets, and only {name!r} was read."
                    left = min(next((n for n, c in enumerate(r) if c != ""), len(r)) for r in rows)
                    yield [row[left:] for row in rows] if left else rows, [note] * (len(names) > 1)
    except (zipfile.BadZipFile, RuntimeError, calamine.CalamineError) as error:
        raise InputError(f"{path} is not a workbook that can be read: {error}") from None


def as_text(path: Path, rows: Cells) -> Text:
    """One line to a row, so that a header is found as it is among separated values."""
    text = io.StringIO()
    csv.writer(text).writerows([*map(_label, row)] for row in rows)
    return Text(path, "utf-8", text.getvalue().encode())


def _label(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return " ".join(str(value).splitlines())


def _with_errors_as_text(path: Path) -> io.BytesIO:
    """calamine gives an error, or a formula with no result, as an empty cell."""
    marked, copy = rb'<c\1 t="str"><v>%s</v></c>' % _UNCALCULATED.encode(), io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as changed:
        for name in dict.fromkeys(archive.namelist()):
            changed.writestr(
                name, _NO_RESULT.sub(marked, _ERROR.sub(b' t="str"', archive.read(name)))
            )
    copy.seek(0)
    return copy


def _measure(path: Path) -> None:
    """Refuse what would unpack past the limit: the parts, the cells, or strings that they share."""
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        within_limit(path, sum(part.file_size for part in parts))
        strings = b"".join(archive.read(p) for p in parts if "sharedstrings" in p.filename.lower())
        lengths = dict(enumerate(map(len, re.split(rb"</(?:\w+:)?si>", strings))))
        for content in map(archive.read, parts):
            within_limit(path, sum(lengths.get(int(n[1]), 0) for n in _SHARED.finditer(content)))
            columns, height = {b"A"}, 0
            for cell in _FILLED.finditer(content):
                columns.add(cell[1])
                height = max(height, int(cell[2]))
            last = max(columns, key=lambda letters: (len(letters), letters))
            width = sum((letter - 64) * 26**power for power, letter in enumerate(last[::-1]))
            if width * height > (most := limits.TABLE_BYTES // _CELL_BYTES):
                raise InputError(
                    f"{path} has a sheet that reaches {last.decode()}{height}, which is over the "
                    f"limit of {most:,} cells: clear any stray cell, or save the table as CSV"
                )
