"""What every form of table offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pacgym.arrays import Bools, Ints
from pacgym.errors import InputError
from pacgym.tables.column import Column
from pacgym.tables.header import Heading

if TYPE_CHECKING:
    import pandas as pd

FAILED = "is a spreadsheet's error: mend the formula, or empty the cell to make it a missing value"


class Reader(ABC):
    def __init__(self, header: Heading, missing: str, notes: Sequence[str] = ()) -> None:
        self.header, self.missing = header, missing
        self.notes = [*notes]
        """What the user should know of how the table was read."""

    @abstractmethod
    def load(self, places: Sequence[int]) -> Bools:
        """Get ready to read these columns. It tells which rows are the table's, and no spacing."""

    @abstractmethod
    def column(self, place: int, rows: Ints | None, strict: bool = True) -> Column:
        """These rows of a column, or all. Unless `strict`, no value is refused."""

    def gaps(self, place: int) -> Bools:
        """Which rows of a column are missing."""
        return self.column(place, None, strict=False).data.is_null().to_numpy(zero_copy_only=False)

    def series(self, place: int, rows: Ints | None) -> "pd.Series":
        """These rows of a column, for pandas."""
        return self.column(place, rows, strict=False).whole.series

    def fault(self, place: int, rows: Ints | None, at: int, problem: str) -> InputError:
        line = self.header.line_of(at if rows is None else int(rows[at]))
        return self.header.fault(line, problem, self.header.labels[place])
