"""Populations that are the rows of a table with several columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Self, TypeVar

import numpy as np

from pacgym import limits
from pacgym.arrays import Array, Floats, Ints, Rng
from pacgym.errors import InputError
from pacgym.populations.base import Sample
from pacgym.populations.categorical import Categorical, Finite, FiniteDraws
from pacgym.theory.marginals import Codes
from pacgym.values import Values, pandas

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of named columns, with no word on how often each occurs."""

    columns: tuple[str, ...]
    values: tuple[Values, ...]
    """Each column's distinct values in order, with a missing one last."""
    codes: Codes
    """(rows, columns): places among `values`."""

    @property
    def kinds(self) -> list[int]:
        return [len(each) for each in self.values]

    def has_values(self, codes: Array) -> bool:
        """Whether every entry of these rows is the place of one of its column's values."""
        return bool(((codes >= 0) & (codes < self.kinds) & (codes == codes.round())).all())

    def named(self, codes: Codes) -> list[tuple[str, Array]]:
        """The real values of these rows, by column, as numpy or Arrow arrays for a CSV file."""
        parts = zip(self.columns, self.values, codes.T, strict=True)
        return [(name, values.plain.take(code)) for name, values, code in parts]

    def frame(self, codes: Codes) -> "pd.DataFrame":
        """These rows as a DataFrame, with the dtypes of the source."""
        parts = zip(self.columns, self.values, codes.T, strict=True)
        columns = {name: values.take(code) for name, values, code in parts}
        return pandas().DataFrame(columns, index=range(len(codes)), copy=False)

    def arrays(self) -> dict[str, Array]:
        found: dict[str, Array] = {"columns": np.array(self.columns, str), "codes": self.codes}
        for place, values in enumerate(self.values):
            if isinstance(data := values.data, np.ndarray):
                found[f"values.{place}"] = data.astype(str) if data.dtype == object else data
            else:
                found[f"arrow.{place}"] = values.stored()
        return found

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        def values(place: int) -> Values:
            if (data := arrays.get(f"values.{place}")) is None:
                return Values.from_stored(arrays[f"arrow.{place}"])
            return Values(data.astype(object) if data.dtype.kind == "U" else data)

        columns, codes = arrays["columns"].tolist(), arrays["codes"].astype(np.int32)
        rows = cls(tuple(columns), tuple(map(values, range(len(columns)))), codes)
        if codes.shape[1:] != (len(columns),) or not rows.has_values(codes):
            raise InputError("the table's rows do not fit its columns")
        return rows


class RowSample(Sample, Generic[T]):
    """Counts of a table's rows. A verifier has no business with a row whose count is 0."""

    @property
    def table(self) -> T:
        return self._draws.source.table  # type: ignore[attr-defined]


class Records(Finite):
    """Each row has a weight, and is drawn with a chance in proportion to it."""

    table: object
    """What a verifier may know of the rows: by default, only their values."""

    def __init__(self, name: str, rows: Rows, weights: Floats | Ints) -> None:
        limits.whole(f"{name}: the number of distinct rows", len(rows.codes), 2, limits.CELLS)
        if weights.shape != (len(rows.codes),) or not weights.sum() > 0:
            raise InputError(f"{name}: the weights do not fit the rows")
        self.name, self.weights = name, weights
        self.rows = self.table = rows
        self.masses = Categorical(name, weights / weights.sum()).masses

    def __reduce__(self) -> tuple[object, ...]:
        state = {"warnings": self.warnings, "withheld": self.withheld}
        return self.from_arrays, (self.name, self.arrays()), state

    def sample(self, size: int, trials: int, rng: Rng) -> RowSample[object]:
        return RowSample(FiniteDraws(self, trials, size, rng))

    def arrays(self) -> dict[str, Array]:
        return self.rows.arrays() | {"weights": self.weights}

    @classmethod
    def from_arrays(cls, name: str, arrays: Mapping[str, Array]) -> Self:
        return cls(name, Rows.from_arrays(arrays), arrays["weights"])
