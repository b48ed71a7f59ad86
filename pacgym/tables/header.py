"""The names of a table's columns, and where they stand in its source."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pacgym.errors import InputError
from pacgym.tables.spelling import is_number, key

SEPARATORS = ",;\t|"


def is_blank(cells: Iterable[str]) -> bool:
    return not re.search(rf'[^\s"{SEPARATORS}]', "".join(cells))


@dataclass
class Header:
    """A table's header, or any row near its top that may be it."""

    path: str
    labels: list[str]
    separator: str = ""
    """Empty unless the table is text."""
    line: int = 0
    """0 if the names are on no line."""
    last_line: int = 0
    """The rows start below it."""
    fields: int = 0
    """In each row. Some programs end the header, or else the rows, with one more separator."""
    warnings: list[str] = field(default_factory=list)
    """What the user should know of how the table was read."""

    @property
    def file(self) -> str:
        return Path(self.path).name

    @property
    def names(self) -> list[str]:
        return [*map(key, self.labels)]

    @property
    def width(self) -> int:
        return sum(map(bool, self.labels))

    @property
    def numeric(self) -> list[bool]:
        return [*map(is_number, self.labels)]

    @property
    def listing(self) -> str:
        return ", ".join(repr(label[:30]) for label in self.labels[:20])

    def place(self, column: str) -> int:
        """A name as the table spells it comes before one in another case."""
        among, name = (self.labels, column) if column in self.labels else (self.names, key(column))
        if among.count(name) > 1:
            raise InputError(
                f"{self.path}: two columns are named {column!r}; rename one, or give --no-header "
                "if the table has no header"
            )
        if name not in among:
            raise InputError(f"{self.path} has no column {column!r}, but {self.listing}")
        return among.index(name)

    def at(self, line: int) -> str:
        return f"{self.path}, {'line' if self.separator else 'row'} {line}"
