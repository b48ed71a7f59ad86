"""A table's columns, and which line a fault is on."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pacgym.errors import InputError
from pacgym.tables.source import Source, Text, shown
from pacgym.tables.spelling import BYTE_ORDER_MARK, bare, key

SEPARATORS = ",;\t|"


def is_blank(line: str) -> bool:
    return not re.search(rf'[^\s"{SEPARATORS}]', line)


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:30]) for name in names[:20]) if any(names) else "nothing"


class Heading:
    """The columns of a table in any form."""

    unit = "row"
    semicolons = False

    def __init__(self, source: Source, labels: list[str]) -> None:
        self.source, self.labels = source, labels

    @property
    def path(self) -> str:
        return shown(self.source)

    @property
    def name(self) -> str:
        return Path(self.path).name

    @property
    def names(self) -> list[str]:
        return [*map(key, self.labels)]

    def places(self, columns: Sequence[str]) -> list[int]:
        """A name as the table spells it comes before one in another case."""
        found, names = [], self.names
        for column in columns:
            among, name = (self.labels, column) if column in self.labels else (names, key(column))
            if among.count(name) > 1:
                raise InputError(f"{self.path}: two columns are named {column!r}")
            if name not in among:
                problem = f"{self.path} has no column {column!r}, but {listed(self.labels)}"
                if column.isdigit() and "1" not in names:
                    problem += "; --no-header names the columns 1, 2, …"
                raise InputError(problem)
            found.append(among.index(name))
        return found

    def others(self, places: Sequence[int]) -> list[int]:
        """Those of the remaining columns that have a name."""
        rest = [n for n, label in enumerate(self.labels) if label and n not in places]
        if twice := [n for n, count in Counter(self.labels[n] for n in rest).items() if count > 1]:
            raise InputError(
                f"{self.path}: two columns are named {twice[0]!r}; rename one, or give "
                "--no-header if the table has no header"
            )
        return rest

    def where(self, column: str) -> str:
        return f"{self.name}, column {column!r}"

    def fault(self, line: int | None, problem: str, column: str = "") -> InputError:
        within = f", column {column!r}" if column else ""
        return InputError(f"{self.path}, {self.unit} {line or '?'}{within}: {problem}")

    def line_of(self, row: int) -> int | None:
        """Where a row is, as the user counts. Ours are counted from 0, below the header."""
        return row + 1


@dataclass
class Header(Heading):
    """Of separated values, or of a workbook's sheet."""

    text: Text
    line: int
    """0 if there is none."""
    last_line: int
    separator: str
    labels: list[str]
    fields: int = 0
    """In each row. Some programs end the header, or else the rows, with one more separator."""

    def __post_init__(self) -> None:
        self.source = self.text.path
        self.unit = "line" if self.text.sheet is None else "row"
        self.semicolons = self.separator == ";"

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))

    def line_of(self, row: int) -> int | None:
        if self.text.sheet is not None:
            return self.last_line + row + 1
        return next((line for line, _ in islice(self.rows(), row, None)), None)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row with its line, up to the first that is ill formed. It is slow: for faults."""
        rest = islice(self.text.lines(), self.last_line, None)
        reader, line = csv.reader(rest, delimiter=self.separator, strict=True), self.last_line + 1
        usual = "the header" if self.line and self.fields == len(self.labels) else "the first row"
        try:
            for row in reader:
                if self.fields in (1, len(row)) or not is_blank("".join(row)):
                    row = row or [""]
                    if len(row) != self.fields or any(map(bare, row[len(self.labels) :])):
                        problem = f"{len(row)} fields, but {usual} has {self.fields}"
                        hint = f"; put quotes around a value that holds {self.separator!r}"
                        raise self.fault(line, problem + hint * (len(row) > self.fields))
                    yield line, row
                line = self.last_line + reader.line_num + 1
        except csv.Error as error:
            problem = f"a quotation mark is out of place, or a field too long ({error})"
            raise self.fault(line, problem) from None

    def refuse_repeat(self, rows: Iterable[tuple[int, Sequence[object]]]) -> None:
        """Refuse a header that is repeated among these rows, as when files are joined."""
        names = self.names
        for line, row in rows if self.line else ():
            if [key(bare(str(field).removeprefix(BYTE_ORDER_MARK))) for field in row] == names:
                raise InputError(
                    f"{self.path}, {self.unit} {line} repeats the header: remove it, or rename "
                    "the column if it is a value, or give --no-header if the file has none"
                )
