"""A column's values with their type, as a user's check gets them and as a file stores them."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Self
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from pacgym.arrays import Array, Floats, Ints
from pacgym.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

CATEGORY = "category of "
OBJECT = "object"
OBJECT_NAN = "object with NaN"
ARROW = "arrow"
BIG_INTEGER = "digits"
IDENTIFIER = "uuid"
AS_TEXT = {BIG_INTEGER: int, IDENTIFIER: UUID}
"""In a column of objects, the fields that hold the text of their values, and how to read each."""


def pandas() -> ModuleType:
    try:
        import pandas as pd
    except ImportError:
        raise InputError(
            "a check that takes rows needs the extra 'tables': pip install 'pacgym[tables]'"
        ) from None
    return pd


@dataclass(frozen=True, eq=False)
class Values:
    data: "pa.Array"
    """An Arrow array, in which null is missing. Built-in tables have a numpy array, so that they
    need no Arrow. Objects of mixed types are a struct with a field for each type."""
    dtype: str = ""
    """The dtype in pandas, where Arrow's type does not imply it: a name that pandas knows, or one
    of the constants above. `CATEGORY` is followed by the dtype of the levels."""

    def __len__(self) -> int:
        return len(self.data)

    def take(self, codes: Ints) -> "pd.Series | pd.api.extensions.ExtensionArray | Array":
        """The values at these places, as a new column for a DataFrame."""
        series = self.series
        if not isinstance(series.dtype, np.dtype):
            return series.array.take(codes)
        taken = series.to_numpy()[codes]
        # Only as a Series do objects escape pandas' guess at a better dtype.
        return pandas().Series(taken, dtype=object) if taken.dtype == object else taken

    @cached_property
    def series(self) -> "pd.Series":
        """All of them, in pandas."""
        pd, data, dtype = pandas(), self.data, self.dtype
        if isinstance(data, np.ndarray):
            return pd.Series(data)
        import pyarrow as pa

        if dtype.startswith(CATEGORY):
            levels = pd.Index(Values(data.dictionary, dtype.removeprefix(CATEGORY)).series)
            codes = data.indices.cast(pa.int32()).fill_null(-1).to_numpy()
            return pd.Series(pd.Categorical.from_codes(codes, levels, data.type.ordered))
        if dtype in (OBJECT, OBJECT_NAN):
            return pd.Series(self.objects(), dtype=object)
        if pa.types.is_dictionary(data.type):
            return self.decoded.series
        if not dtype and pa.types.is_integer(data.type) and data.null_count:
            # pandas would make them floats, which would merge large ones.
            large = (np.abs(self.numbers) >= 2**53).any()  # type: ignore[arg-type]
            dtype = str(data.type).title().replace("Uint", "UInt") if large else ""
        if not dtype:
            return data.to_pandas()
        kind = pd.ArrowDtype(data.type) if dtype == ARROW else pd.api.types.pandas_dtype(dtype)
        if isinstance(kind, np.dtype):
            return data.to_pandas().astype(kind)
        return pd.Series(kind.__from_arrow__(data))

    @property
    def decoded(self) -> "Values":
        """Categories and other codes as the values that they stand for."""
        if not hasattr(self.data, "dictionary"):
            return self
        return Values(self.data.dictionary_decode(), self.dtype.removeprefix(CATEGORY))

    def objects(self) -> list[object]:
        """As Python's objects."""
        own = self.decoded
        if own.dtype.startswith(("period", "interval")):
            given = iter(Values(own.data.drop_null(), own.dtype).series)
            return [next(given) if valid else None for valid in own.data.is_valid().to_pylist()]
        gap = np.nan if own.dtype == OBJECT_NAN else None
        return [gap if each is None else _unwrapped(each) for each in own.data.to_pylist()]

    @cached_property
    def numbers(self) -> Floats | None:
        """Each value's point on a line, and NaN if it is missing. None if they have no order."""
        data = self.data
        if isinstance(data, np.ndarray):
            return None if data.dtype == object else data.astype(np.float64)
        import pyarrow as pa

        if self.dtype.startswith(CATEGORY):
            data = data.indices if data.type.ordered else None
        elif self.dtype.startswith("interval"):
            data = data.flatten()[0]
        elif pa.types.is_struct(data.type):
            found = [np.nan if each is None else each for each in self.objects()]
            numeric = all(isinstance(each, int | float | Decimal) for each in found)
            return np.array(found, dtype=np.float64) if numeric else None
        elif is_text(data):
            data = instants(data)
        if data is None or not (pa.types.is_primitive(data.type) or pa.types.is_decimal(data.type)):
            return None
        if pa.types.is_temporal(data.type):
            data = data.view(f"int{data.type.bit_width}")
        return data.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)

    @cached_property
    def plain(self) -> "pa.Array":
        """An array of a type that a CSV file can spell."""
        if isinstance(self.data, np.ndarray):
            return self.data
        import pyarrow as pa

        own = self.decoded
        odd = pa.types.is_duration, pa.types.is_struct, lambda kind: "binary" in str(kind)
        if any(test(own.data.type) for test in odd) or own.dtype.startswith("period"):
            missing = own.data.is_null().to_numpy(zero_copy_only=False)
            return pa.array([*map(_text, own.objects())], pa.string(), mask=missing)
        return own.data

    def stored(self) -> NDArray[np.uint8]:
        """Arrow's own stream format, which runs no code when it is read."""
        import pyarrow as pa

        batch = pa.record_batch([self.data], ["values"], metadata={"dtype": self.dtype})
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as stream:
            stream.write_batch(batch)
        return np.frombuffer(sink.getvalue(), np.uint8)

    @classmethod
    def from_stored(cls, stored: NDArray[np.uint8]) -> Self:
        import pyarrow as pa

        try:
            batch = pa.ipc.open_stream(stored.tobytes()).read_next_batch()
            batch.validate(full=True)
        except (pa.ArrowException, OSError, StopIteration) as error:
            raise ValueError(f"a column's values are damaged: {error}") from None
        return cls(batch["values"], batch.schema.metadata[b"dtype"].decode())


def is_text(data: "pa.Array") -> bool:
    return str(data.type) in ("string", "large_string")


def instants(texts: "pa.Array") -> "pa.Array | None":
    """Text in ISO 8601 as an Arrow array of times, or None if any of it is something else."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if len(texts) == texts.null_count:
        return None
    first = texts[pc.index(texts.is_valid(), True).as_py()].as_py()
    if first[2:3] == ":":  # A time of day
        texts = pc.replace_substring_regex(texts, r"^(\d\d:)", r"1970-01-01 \1")
    elif first[4:5] != "-":
        return None
    elif len(first) == 7:  # A month
        texts = pc.replace_substring_regex(texts, r"^(\d{4}-\d\d)$", r"\1-01")
    for unit, zone in (("us", None), ("us", "UTC"), ("ns", None), ("ns", "UTC")):
        with suppress(pa.ArrowInvalid):
            texts[:100].cast(pa.timestamp(unit, zone))  # A cast that fails is slow.
            return texts.cast(pa.timestamp(unit, zone))
    return None


def _unwrapped(value: object) -> object:
    if not isinstance(value, dict):
        return value
    field, own = next((field, own) for field, own in value.items() if own is not None)
    return AS_TEXT[field](own) if field in AS_TEXT else own


def _text(value: object) -> str:
    """A duration is spelt as pandas spells it."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if not isinstance(value, timedelta):
        return str(value)
    hours, seconds = divmod(value.seconds, 3600)
    nanoseconds = 1000 * value.microseconds + getattr(value, "nanoseconds", 0)
    clock = f"{hours:02}:{seconds // 60:02}:{seconds % 60:02}" + f".{nanoseconds:09}".rstrip(".0")
    return f"{value.days} days {'+' * (value.days < 0)}{clock}"
