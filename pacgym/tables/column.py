"""One typed column, read as distinct values, numbers, counts, points or labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacgym import limits
from pacgym.arrays import Array, Bools, Floats, Ints
from pacgym.errors import InputError
from pacgym.tables import inference, spelling
from pacgym.tables.header import Header
from pacgym.values import CATEGORY, Values, instants, is_text


@dataclass(frozen=True)
class Column:
    header: Header
    name: str
    values: Values
    """One for each row."""
    line_of: Callable[[int], int]
    """Where a row is, as the user counts."""

    @cached_property
    def words(self) -> pa.Array:
        """Its values, some perhaps more than once, if they are text or a mixture of types."""
        data = self.values.data
        found = Values(getattr(data, "dictionary", data), self.values.dtype).plain
        return found if is_text(found) else pa.array([], "string")

    def distinct(self, missing: str) -> tuple[Values, Ints]:
        """The values that occur, ascending and with a missing one last, and each row's place."""
        if missing != "category":
            self._refuse_gaps(", and --missing category keeps the value")
        coded = self.values.data.dictionary_encode()
        levels, ordered, gap = coded.dictionary, coded.type.ordered, len(coded.dictionary)
        where = f"{self.header.file}, column {self.name!r}"
        index = coded.indices.cast(pa.int32()).fill_null(gap).to_numpy()
        in_order = ordered or pa.types.is_struct(levels.type)
        order = np.append(np.arange(gap) if in_order else ascending(levels), gap)
        used = np.zeros(gap + 1, dtype=np.bool_)
        used[index] = True
        order = order[used[order]]
        limits.whole(f"{where}: the number of distinct values", len(order), 1, limits.CELLS)
        place = np.empty(gap + 1, dtype=np.int32)
        place[order] = np.arange(len(order))
        picked = pa.array(order, pa.int32(), mask=order == gap)
        data = pa.DictionaryArray.from_arrays(picked, levels, ordered=ordered)
        found = Values(data, self.values.dtype)
        found = found if found.dtype.startswith(CATEGORY) else found.decoded
        return found, pc.take(place, index).to_numpy()

    def numbers(self) -> Array:
        """Finite, and in the column's own precision."""
        self._refuse_gaps()
        data, problem = self.values.plain, "is not a plain number"
        if pa.types.is_decimal(data.type):
            data = inference.cast(data.cast(pa.string()))  # Arrow's own float is not the nearest.
        elif is_text(data):
            texts = inference.trimmed(data)
            self.refuse(pc.invert(inference.matches(texts, spelling.NUMBER)), problem)
            self.refuse(*inference.ambiguous(texts, self.header.separator == ";"))
            data = inference.cast(inference.with_points(texts))
        numbers = data.to_numpy(zero_copy_only=False)
        self.refuse(np.array([numbers.dtype.kind not in "biuf"]), problem)
        self.refuse(~np.isfinite(numbers), "is not a plain finite number")
        return numbers

    def counts(self) -> Ints:
        values = self.numbers().astype(np.float64)
        self.refuse(
            values != values.round().clip(0, limits.TABLE_ROWS),
            f"is not a count: --weight takes whole numbers from 0 to {limits.TABLE_ROWS:,}",
        )
        return values.astype(np.int64)

    def points(self) -> Floats:
        numbers = self.numbers()
        if numbers.dtype == np.float32:
            # The other party may hold its 0.1 as a float64, and the two must tie.
            numbers = pa.array(numbers).cast(pa.string()).cast(pa.float64()).to_numpy()
        points = numbers.astype(np.float64, copy=False)
        if numbers.dtype.kind in "iu" and (large := np.abs(points) >= 2**53).any():
            merged = len(np.unique(points)) < len(np.unique(numbers))
            problem = "has more digits than a point on a line can keep: subtract a constant"
            self.refuse(large & merged, problem)
        return points

    def labels(self) -> Bools:
        """True or false, from 0/1, ±1, yes/no or true/false."""
        self._refuse_gaps()
        values, codes = self.distinct("category")
        found = np.array([spelling.label(str(each).strip()) for each in values.objects()], float)
        odd = ~np.isin(found, (-1, 0, 1))
        self.refuse(odd[codes], "is not a label: use 0/1, ±1, yes/no or true/false")
        if {-1, 0} <= {*found}:
            rarer = min((found[codes] == each for each in (-1, 0)), key=np.sum)
            self.refuse(rarer, "is a third label, among -1, 0 and 1")
        return (found == 1)[codes]

    def at(self, row: int) -> object:
        return Values(self.values.data[row : row + 1], self.values.dtype).objects()[0]

    def warn(self, text: str) -> None:
        self.header.warnings.append(f"{self.header.file}, column {self.name!r}: {text}")

    def refuse(self, faulty: pa.Array, problem: str) -> None:
        """Name the first faulty row and its value, if there is one."""
        if (row := pc.index(pa.array(faulty), True).as_py()) >= 0:
            raise self.fault(row, f"{str(self.at(row))[:60]!r} {problem}")

    def fault(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.header.at(self.line_of(row))}, column {self.name!r}: {problem}")

    def _refuse_gaps(self, advice: str = "") -> None:
        if (data := self.values.data).null_count:
            problem = f"the value is missing; --missing drop leaves out such rows{advice}"
            raise self.fault(pc.index(data.is_null(), True).as_py(), problem)


def taken(data: pa.Array, rows: Ints) -> pa.Array:
    """These rows, which are in order and all differ."""
    return data if len(rows) == len(data) else data.take(rows)


def ascending(values: pa.Array) -> Ints:
    """Text that is all numbers or all times goes by those, so it has one order in every form."""
    order = pc.sort_indices(values)
    if is_text(values):
        numeric = inference.all_match(values, spelling.NUMBER)
        keys = inference.cast(inference.with_points(values)) if numeric else instants(values)
        order = order if keys is None else order.take(pc.sort_indices(keys.take(order)))
    return order.to_numpy().astype(np.int64)
