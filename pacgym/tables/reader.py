"""What every form of table offers."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from pacgym.arrays import Bools, Ints
from pacgym.tables.column import Column
from pacgym.tables.header import Header
from pacgym.values import Values

if TYPE_CHECKING:
    import pandas as pd


class Reader(ABC):
    """Rows are counted from 0, below the header. Only those that are asked for decide a type."""

    header: Header
    rows: Ints
    """Those that are the table's, and no spacing."""

    @abstractmethod
    def values(self, place: int, rows: Ints) -> Values:
        """These rows of a column, with no value refused."""

    def column(self, name: str, rows: Ints) -> Column:
        """For a game, so a form that can be misread refuses what looks like a mistake."""
        values = self.values(self.header.place(name), rows)
        return Column(self.header, name, values, lambda at: self.line_of(rows[at]))

    def gaps(self, name: str, rows: Ints) -> Bools:
        return np.asarray(self.values(self.header.place(name), rows).data.is_null())

    def series(self, place: int, rows: Ints) -> "pd.Series":
        return self.values(place, rows).series

    def line_of(self, row: int) -> int:
        return row + 1
