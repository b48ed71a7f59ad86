"""Where a CSV file's columns are, and which line a fault is on. Arrow parses the rows."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from pacgym import limits
from pacgym.errors import InputError
from pacgym.tables.spelling import bare, is_number, key

_SEPARATORS = ",;\t|"
_WITHIN = 100
_LINE = 2**20
_OTHER_FORMATS = {".gz", ".zip", ".parquet", ".xlsx", ".xls", ".ods"}


def lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        if path.stat().st_size > limits.TABLE_BYTES:
            raise InputError(f"{path} is over the limit of {limits.TABLE_BYTES:,} bytes")
        if not path.is_file():
            raise InputError(f"{path} is not an ordinary file")
        with path.open(encoding=encoding, newline="") as file:
            while line := file.readline(_LINE):
                if len(line) == _LINE:
                    raise InputError(f"{path} has a line of over {_LINE:,} characters")
                yield line
    except UnicodeError:
        problem = f"is not {encoding} text: save it as CSV, or name its encoding with --encoding"
        if path.suffix.lower() in _OTHER_FORMATS:
            problem = f"is in the {path.suffix} format, which is not read: save it as plain CSV"
        raise InputError(f"{path} {problem}") from None
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def is_blank(line: str) -> bool:
    return not re.search(rf'[^\s"{_SEPARATORS}]', line)


class Header(NamedTuple):
    path: Path
    encoding: str
    line: int
    last_line: int
    separator: str
    names: list[str]
    fields: int = 0
    """In each row. Some programs end the header, or else the rows, with one more separator."""

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))

    def fault(self, line: int | None, problem: str, column: str = "") -> InputError:
        within = f", column {column!r}" if column else ""
        return InputError(f"{self.path}, line {line or '?'}{within}: {problem}")

    def line_of(self, place: int, value: str) -> int | None:
        return next((line for line, row in self.rows() if row[place] == value), None)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row with its line, up to the first that is ill formed. It is slow: for faults."""
        rest = islice(lines(self.path, self.encoding), self.last_line, None)
        reader, line = csv.reader(rest, delimiter=self.separator, strict=True), self.last_line + 1
        usual = "the header" if self.fields == len(self.names) else "the first row"
        try:
            for row in reader:
                if not is_blank("".join(row)):
                    if len(row) != self.fields or any(map(bare, row[len(self.names) :])):
                        problem = f"{len(row)} fields, but {usual} has {self.fields}"
                        hint = f"; put quotes around a value that holds {self.separator!r}"
                        raise self.fault(line, problem + hint * (len(row) > self.fields))
                    yield line, row
                line = self.last_line + reader.line_num + 1
        except csv.Error as error:
            problem = f"a quotation mark is out of place, or a field too long ({error})"
            raise self.fault(line, problem) from None

    def refuse_repeat(self) -> None:
        for line, row in self.rows():
            if [key(bare(field)) for field in row] == self.names:
                raise InputError(
                    f"{self.path}, line {line} repeats the header: remove it, or rename the column "
                    "if it is a value, or add a header if the file has none"
                )


def find_header(path: Path, columns: Sequence[str], encoding: str) -> tuple[Header, list[str]]:
    """The row that names every one of `columns`, and any doubts."""
    wanted, asked = {*map(key, columns)}, " and ".join(map(repr, columns))
    if not all(wanted) or len(wanted) < len(columns):
        raise InputError("--x and --y must name different columns")
    head = list(islice(lines(path, encoding), _WITHIN + 1))
    rows = dict(_rows(head))

    def readings(rows: dict[int, list[str]], word: str) -> Iterator[Header]:
        """Only rows that hold `word` are split, since that is slow in a wide table."""
        for (line, row), separator in product(rows.items(), _SEPARATORS):
            if line <= _WITHIN and word in "".join(row).casefold():
                names = [*map(key, _split(row, separator))]
                yield Header(path, encoding, line, line + len(row) - 1, separator, names)

    word = min(wanted).replace('"', " ").partition(" ")[0]
    # The second try is for a header that a stray quotation mark in a title has taken in.
    for tried in (rows, {n: [line] for n, line in enumerate(head, 1) if '"' not in line}):
        if naming := [each for each in readings(tried, word) if wanted <= {*each.names}]:
            break
    else:
        widest = max(readings(rows, ""), key=lambda each: each.width).names if head else []
        seen = ", ".join(repr(name[:30]) for name in widest[:20]) if any(widest) else "nothing"
        raise InputError(
            f"{path}: none of the first {_WITHIN} lines names {asked}; the widest holds {seen}"
        )
    if naming[0].width == 1 and naming[0].names[0]:  # A title may be the column's name alone.
        naming = [each for each in naming if each.width > 1] or naming
    header, names = naming[0], naming[0].names
    doubts = list(_may_be_data(header, wanted, head[: header.line - 1]))
    if twice := [column for column in columns if names.count(key(column)) > 1]:
        raise header.fault(header.line, f"two columns are named {twice[0]!r}")
    for other in naming:
        rival = other.line > header.line and other.names != names
        if rival and not any(map(is_number, other.names)):
            raise InputError(
                f"{path}: lines {header.line} and {other.line} both name {asked}. Remove the lines "
                f"above the header or, if line {other.line} is data, rename the column"
            )
    below = (row for _, row in _rows(head[header.last_line :]) if not is_blank("".join(row)))
    first = _split(next(below, []), header.separator)
    fits = not any(names[len(first) :]) and not any(first[len(names) :])
    return header._replace(fields=len(first if fits else names)), doubts


def _may_be_data(header: Header, wanted: set[str], above: list[str]) -> Iterator[str]:
    """In a file with no header, a column's number finds the first row that holds that number."""
    if not (numbers := [*filter(is_number, header.names)]):
        return
    forms = ([*map(is_number, _split([line], header.separator))] for line in above)
    alike, by_number = [*map(is_number, header.names)] in forms, wanted & {*numbers}
    years = all(re.fullmatch(r"(1[89]|20)\d\d", number) for number in numbers)
    usual = years or numbers == [*map(str, range(len(numbers)))]  # pandas counts from 0.
    advice = "If the file has no header, add a first line that names the columns"
    if alike and by_number and not (usual and is_blank(above[-1])):
        problem = f"{min(by_number)!r} seems to be a value: a line above has the same form"
        raise header.fault(header.line, f"{problem}. {advice}; otherwise remove the lines above")
    if alike or (by_number and not usual):
        yield f"{header.path.name}, line {header.line}: the header looks like data. {advice}."


def _rows(head: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number, and its lines: a cell in quotes may hold line breaks."""
    start = 0
    while start < len(head):
        length = 1
        for separator in _SEPARATORS if head[start].count('"') % 2 else "":
            # A strict reader tells a stray mark from a cell's, but allows no space after either.
            rest = (re.sub('" +', '"', line) for line in head[start:])
            reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
            with suppress(csv.Error):
                next(reader)
                length = max(length, reader.line_num)
        yield start + 1, head[start : start + length]
        start += length


def _split(row: list[str], separator: str) -> list[str]:
    with suppress(csv.Error):
        return [*map(bare, next(csv.reader(row, delimiter=separator, skipinitialspace=True), []))]
    return []
