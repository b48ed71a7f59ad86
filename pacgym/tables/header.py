"""Where a table's columns are, and which line a fault is on. The rows are parsed elsewhere."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TextIO

from pacgym import limits
from pacgym.errors import InputError
from pacgym.tables import spelling

_SEPARATORS = ",;\t|"
_WITHIN = 100
_LINE = 2**20


@contextlib.contextmanager
def opened(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        if path.stat().st_size > limits.TABLE_BYTES:
            raise InputError(f"{path} is over the limit of {limits.TABLE_BYTES:,} bytes")
        if not path.is_file():
            raise InputError(f"{path} is not an ordinary file")
        with path.open(encoding=encoding, newline="") as file:
            yield file
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text: save it as CSV, or name its encoding with --encoding"
        ) from None
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(_LINE):
        if len(line) == _LINE:
            raise InputError(f"{file.name} has a line of over {_LINE:,} characters")
        yield line


def key(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()


def bare(field: str) -> str:
    """Without the spaces around it, or the quotes that those spaces hid from the parser."""
    text = field.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text


def is_blank(line: str) -> bool:
    return not re.search(rf'[^\s"{_SEPARATORS}]', line)


@dataclass(frozen=True)
class Header:
    path: Path
    encoding: str
    line: int
    separator: str
    names: list[str]
    fields: int
    """In each row. Some programs end the header, or else the rows, with one more separator."""

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row with its line, up to the first that is ill formed. It is slow: for faults."""
        with opened(self.path, self.encoding) as file:
            rest = itertools.islice(lines(file), self.line, None)
            reader, line = csv.reader(rest, delimiter=self.separator, strict=True), self.line + 1
            try:
                for row in reader:
                    if not is_blank("".join(row)):
                        if len(row) != self.fields or any(map(bare, row[len(self.names) :])):
                            raise self._ragged(line, len(row))
                        yield line, row
                    line = self.line + reader.line_num + 1
            except csv.Error as error:
                problem = f"a quotation mark is out of place, or a field too long ({error})"
                raise InputError(f"{self.path}, line {line}: {problem}") from None

    def _ragged(self, line: int, fields: int) -> InputError:
        usual = "the header has" if self.fields == len(self.names) else "the first row has"
        hint = f"; put quotes around a value that holds {self.separator!r}"
        return InputError(
            f"{self.path}, line {line}: {fields} fields, but {usual} {self.fields}"
            f"{hint if fields > self.fields else ''}"
        )


def find_header(path: Path, columns: Sequence[str], encoding: str) -> Header:
    """The line that names every one of `columns`."""
    wanted = {*map(key, columns)}
    if not all(wanted) or len(wanted) < len(columns):
        raise InputError("--x and --y must name different columns")
    with opened(path, encoding) as file:
        head = list(itertools.islice(lines(file), _WITHIN + 1))
    asked = " and ".join(map(repr, columns))
    word = min(wanted).replace('"', " ").partition(" ")[0]
    naming = [each for each in _readings(head, word) if wanted <= {*each.names}]
    if not naming:
        widest = max(_readings(head, ""), key=lambda each: each.width).names if head else []
        seen = ", ".join(repr(name[:30]) for name in widest[:20]) if any(widest) else "nothing"
        raise InputError(
            f"{path}: none of the first {_WITHIN} lines names {asked}; the widest holds {seen}"
        )
    # A title may be the column's name and nothing else.
    if naming[0].width == 1 and naming[0].names[0]:
        naming = [each for each in naming if each.width > 1] or naming
    number, separator, names = naming[0]
    if twice := [c for c in columns if names.count(key(c)) > 1]:
        raise InputError(f"{path}, line {number}: two columns are named {twice[0]!r}")
    for other in naming:
        rival = other.line > number and other.names != names
        if rival and not any(map(spelling.is_number, other.names)):
            raise InputError(
                f"{path}: lines {number} and {other.line} both name {asked}. Remove the lines "
                f"above the header or, if line {other.line} is data, rename the column"
            )
    below = (_split(each, separator) for each in head[number:] if not is_blank(each))
    return Header(path, encoding, number, separator, names, _fields(names, below))


class _Reading(NamedTuple):
    """A line, split at one separator."""

    line: int
    separator: str
    names: list[str]

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))


def _readings(head: list[str], word: str) -> Iterator[_Reading]:
    """Only lines that hold `word` are split, since that is slow in a wide table."""
    for number, line in enumerate(head[:_WITHIN], 1):
        if word in line.casefold():
            for separator in _SEPARATORS:
                names = [key(bare(name)) for name in _split(line, separator)]
                yield _Reading(number, separator, names)


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _fields(names: list[str], rows: Iterator[list[str]]) -> int:
    first, named = next(rows, names), max(place for place, name in enumerate(names) if name) + 1
    fits = len(first) >= named and not any(map(bare, first[len(names) :]))
    return len(first) if fits else len(names)
