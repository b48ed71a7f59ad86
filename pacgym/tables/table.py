"""Named, typed columns, read as values, categories, numbers and labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pacgym import limits
from pacgym.arrays import Bools, Floats, Ints
from pacgym.errors import InputError
from pacgym.tables import names, spelling
from pacgym.tables.column import Column
from pacgym.tables.header import Heading
from pacgym.tables.inference import BadValueError, as_numbers
from pacgym.values import Values, is_text


class Categories(NamedTuple):
    names: list[str]
    """In the order of their values. A missing value is "", and comes last."""
    codes: Ints
    """Each row's place among them."""
    doubts: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    header: Heading
    columns: Sequence[str]
    data: Sequence[Column]
    kept: Ints | None
    """The source's rows that these are, unless they are all of them."""
    missing: str = "error"
    weights: Ints | None = None
    """How many rows each entry stands for, if that is not one."""
    doubts: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        """With each counted as often as its weight says."""
        return len(self.data[0].data) if self.weights is None else int(self.weights.sum())

    def values(self, column: int) -> tuple[Values, NDArray[np.int32]]:
        """A column's distinct values in order, and each row's place among them."""
        if self.missing != "category":
            self._refuse_gaps(column, ", and --missing category keeps the value")
        values, codes = self.data[column].distinct()
        where = self.header.where(self.columns[column])
        limits.whole(f"{where}: the number of distinct values", len(values), 1, limits.CELLS)
        return values, codes

    def categories(self, *columns: int) -> Categories:
        """The values of these columns by name, one column after the other."""
        values, codes = zip(*map(self.values, columns), strict=True)
        found, places = names.named(values)
        alike = is_text(values[0].decoded.data) and names.lookalikes(found)
        where = self.header.where(self.columns[columns[0]])
        of_row = pa.chunked_array(map(pc.take, places, codes)).to_numpy()
        return Categories(found, of_row, self.doubts + ((f"{where}: {alike}",) if alike else ()))

    def numbers(self, column: int) -> NDArray[Any]:
        """One column as finite numbers, in its own precision."""
        self._refuse_gaps(column)
        data = self.data[column].whole.plain
        if pa.types.is_decimal(data.type):
            data = data.cast(pa.string())  # Arrow's own cast to a float is not the nearest.
        if is_text(data):
            try:
                data = as_numbers(data, self.header.semicolons)
            except BadValueError as error:
                raise self.fault(column, *error.args) from None
        if (numbers := data.to_numpy(zero_copy_only=False)).dtype.kind not in "biuf":
            raise self.fault(column, 0, "is not a plain number")
        self._refuse(column, ~np.isfinite(numbers), "is not a plain finite number")
        return numbers

    def counts(self, column: int) -> Ints:
        """One column as whole numbers from 0."""
        values = self.numbers(column).astype(np.float64)
        faulty = (values < 0) | (values != values.round()) | (values > limits.TABLE_ROWS)
        problem = f"is not a count: --weight takes whole numbers from 0 to {limits.TABLE_ROWS:,}"
        self._refuse(column, faulty, problem)
        return values.astype(np.int64)

    def points(self, column: int) -> Floats:
        """One column as points on a line."""
        numbers = self.numbers(column)
        if numbers.dtype == np.float32:
            # The other party may hold its 0.1 as a float64, and the two must tie.
            numbers = pa.array(numbers).cast(pa.string()).cast(pa.float64()).to_numpy()
        points = numbers.astype(np.float64, copy=False)
        large = numbers.dtype.kind in "iu" and np.abs(points).max() >= 2**53
        if large and len(np.unique(points)) < len(np.unique(numbers)):
            problem = "has more digits than a point on a line can keep: subtract a constant"
            raise self.fault(column, int(np.abs(points).argmax()), problem)
        return points

    def labels(self, column: int) -> Bools:
        """One column as true or false, from 0/1, ±1, yes/no or true/false."""
        self._refuse_gaps(column)
        values, codes = self.data[column].distinct()
        found = [spelling.label(str(each).strip()) for each in values.objects()]
        odd = np.array([each not in (-1, 0, 1) for each in found])
        self._refuse(column, odd[codes], "is not a label: use 0/1, ±1, yes/no or true/false")
        if {-1, 0} <= {*found}:
            row = max(int((codes == found.index(each)).argmax()) for each in (-1, 0))
            raise self.fault(column, row, "is a third label, among -1, 0 and 1")
        return (np.array(found) == 1)[codes]

    def line_of(self, row: int) -> int | None:
        return self.header.line_of(row if self.kept is None else int(self.kept[row]))

    def fault(self, column: int, row: int, problem: str) -> InputError:
        text = f"{str(self.data[column].at(row))[:60]!r} {problem}"
        return self.header.fault(self.line_of(row), text, self.columns[column])

    def _refuse(self, column: int, faulty: Bools, problem: str) -> None:
        if faulty.any():
            raise self.fault(column, int(faulty.argmax()), problem)

    def _refuse_gaps(self, column: int, advice: str = "") -> None:
        if (data := self.data[column].data).null_count:
            problem = f"the value is missing; --missing drop leaves out such rows{advice}"
            line = self.line_of(pc.index(data.is_null(), True).as_py())
            raise self.header.fault(line, problem, self.columns[column])
