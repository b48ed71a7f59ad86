"""Populations that are the rows of a table with several columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacgym import limits
from pacgym.arrays import Floats, Ints, Rng
from pacgym.errors import InputError
from pacgym.populations.base import Population, Sample
from pacgym.populations.categorical import Categorical, CategoricalDraws
from pacgym.theory.marginals import Codes
from pacgym.values import Values, pandas

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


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

    def named(self, codes: Codes) -> list[tuple[str, "pa.Array"]]:
        """The real values of these rows, by column, as numpy or Arrow arrays for a CSV file."""
        parts = zip(self.columns, self.values, codes.T, strict=True)
        return [(name, values.plain.take(code)) for name, values, code in parts]

    def frame(self, codes: Codes) -> "pd.DataFrame":
        """These rows as a DataFrame, with the dtypes of the source."""
        pd, parts = pandas(), zip(self.columns, self.values, codes.T, strict=True)
        columns = {name: values.take(code) for name, values, code in parts}
        return pd.DataFrame(columns, index=None if columns else range(len(codes)), copy=False)

    def arrays(self) -> dict[str, Any]:
        found = {"columns": np.array(self.columns, dtype=str), "codes": self.codes}
        for place, values in enumerate(self.values):
            if not isinstance(data := values.data, np.ndarray):
                found[f"arrow.{place}"] = values.stored()
            else:
                found[f"values.{place}"] = data.astype(str) if data.dtype == object else data
        return found

    @classmethod
    def of(
        cls, columns: Sequence[str], values: Sequence[NDArray[Any] | Values], codes: ArrayLike
    ) -> Self:
        own = (
            each
            if isinstance(each, Values)
            else Values(each.astype(object) if each.dtype.kind == "U" else each)
            for each in values
        )
        rows = cls(tuple(map(str, columns)), tuple(own), np.asarray(codes, dtype=np.int32))
        if rows.codes.shape[1:] != (len(columns),) or not in_range(rows.codes, rows.kinds):
            raise InputError("the table's rows do not fit its columns")
        return rows

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        values = [
            Values.from_stored(arrays[f"arrow.{place}"])
            if f"arrow.{place}" in arrays
            else arrays[f"values.{place}"]
            for place in range(len(arrays["columns"]))
        ]
        return cls.of(arrays["columns"], values, arrays["codes"])


def in_range(codes: NDArray[Any], kinds: Sequence[int]) -> bool:
    """Whether every entry is the place of one of its column's values."""
    whole = codes.dtype.kind == "i" or (codes == codes.round()).all()
    return bool(whole and (codes.min(axis=0) >= 0).all() and (codes.max(axis=0) < kinds).all())


class RowSample(Sample):
    """Counts of a table's rows. A verifier has no business with a row whose count is 0."""

    @property
    def rows(self) -> Rows:
        return self._draws.source.rows


class Records(Population):
    """Each row has a weight, and is drawn with a chance in proportion to it."""

    def __init__(self, name: str, rows: Rows, weights: Floats | Ints) -> None:
        limits.whole(f"{name}: the number of distinct rows", len(rows.codes), 2, limits.CELLS)
        if weights.shape != (len(rows.codes),) or not weights.sum() > 0:
            raise InputError(f"{name}: the weights do not fit the rows")
        self.name, self.rows, self.weights = name, rows, weights
        cells = Categorical(name, weights / weights.sum())
        self.masses, self.sampler = cells.masses, cells.sampler

    def __reduce__(self) -> tuple[object, ...]:
        state = {"doubts": self.doubts, "withheld": self.withheld}
        return self.from_arrays, (self.name, self.arrays()), state

    def sample(self, size: int, trials: int, rng: Rng) -> RowSample:
        return RowSample(CategoricalDraws(self, trials, size, rng))

    def arrays(self) -> dict[str, Any]:
        return self.rows.arrays() | {"weights": self.weights}

    @classmethod
    def from_arrays(cls, name: str, arrays: Mapping[str, Any]) -> Self:
        return cls(name, Rows.from_arrays(arrays), arrays["weights"])
