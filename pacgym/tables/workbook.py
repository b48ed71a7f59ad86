"""A workbook's sheets as the CSV text that a spreadsheet would save, with every digit kept."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from pacgym import limits
from pacgym.errors import InputError
from pacgym.tables.source import Text, opening, within_limit

_FILLED = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')
_SHARED = re.compile(rb' t="s"[^<>]*>\s*<(?:\w+:)?v>(\d{1,9})')
# What calamine takes for each cell of the rectangle around a sheet's values, filled or not.
_CELL_BYTES = 32


def sheets(path: Path) -> Iterator[tuple[Text, list[str]]]:
    """Each visible sheet that is not empty, and the warning that goes with choosing it."""
    try:
        import python_calamine as calamine
    except ImportError:
        raise InputError(
            f"reading {path} needs the extra 'tables': pip install 'pacgym[tables]'"
        ) from None
    try:
        with opening(path):
            _measure(path)
            book = calamine.CalamineWorkbook.from_path(path)
        with book:
            visible = calamine.SheetVisibleEnum.Visible
            names = [each.name for each in book.sheets_metadata if each.visible == visible]
            for name in names:
                if rows := book.get_sheet_by_name(name).to_python(skip_empty_area=False):
                    doubt = f"{path.name} has {len(names)} sheets, and only {name!r} was read."
                    yield Text(path, "utf-8", _as_csv(rows)), [doubt] * (len(names) > 1)
    except (zipfile.BadZipFile, RuntimeError, calamine.CalamineError) as error:
        raise InputError(f"{path} is not a workbook that can be read: {error}") from None


def _as_csv(rows: Sequence[Sequence[object]]) -> bytes:
    """One line a row, so that a fault's line is its row in the sheet."""
    text = io.StringIO()
    left = min(next((n for n, cell in enumerate(row) if cell != ""), len(row)) for row in rows)
    csv.writer(text).writerows([*map(_cell, row[left:])] for row in rows)
    return text.getvalue().encode()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return " ".join(str(value).splitlines())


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
