"""One typed column, and its distinct values."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pacgym.arrays import Ints
from pacgym.tables.spelling import NUMBER
from pacgym.values import AS_TEXT, BIG_INTEGER, CATEGORY, IDENTIFIER, Values, instants, is_text

_SCALARS = (bool, int, float, Decimal, str, bytes, datetime, date, time, timedelta, UUID)


@dataclass(frozen=True)
class Column:
    data: pa.Array
    """An entry for each row. It may be coded as a dictionary, whose values all differ."""
    dtype: str = ""
    """As in `Values`."""

    def take(self, rows: Ints | None) -> "Column":
        return self if rows is None else Column(self.data.take(rows), self.dtype)

    def at(self, row: int) -> object:
        return self.take(np.array([row])).whole.objects()[0]

    @property
    def whole(self) -> Values:
        """A value for each row."""
        coded = pa.types.is_dictionary(self.data.type) and not self.dtype.startswith(CATEGORY)
        return Values(self.data.dictionary_decode() if coded else self.data, self.dtype)

    def distinct(self) -> tuple[Values, NDArray[np.int32]]:
        """The values that occur, ascending and with a missing one last, and each row's place."""
        coded = self.data.dictionary_encode()
        levels, ordered, gap = coded.dictionary, coded.type.ordered, len(coded.dictionary)
        index = coded.indices.cast(pa.int32()).fill_null(gap).to_numpy()
        used = np.zeros(gap + 1, dtype=np.bool_)
        # The first rows nearly always hold every value that a column of few values has.
        for part in (index[:50_000], index):
            if not used[: gap + bool(coded.null_count)].all():
                used[part] = True
        in_order = ordered or pa.types.is_struct(levels.type)
        order = np.append(np.arange(gap) if in_order else ascending(levels), gap)
        order = order[used[order]]
        place = np.empty(gap + 1, dtype=np.int32)
        place[order] = np.arange(len(order))
        picked = pa.array(order, pa.int32(), mask=order == gap)
        values = pa.DictionaryArray.from_arrays(picked, levels, ordered=ordered)
        return Column(values, self.dtype).whole, pc.take(place, index).to_numpy()


def ascending(values: pa.Array) -> Ints:
    """Text that is all numbers or all times goes by those, so it has one order in every form."""
    keys = [values]
    if is_text(values) and all_match(values, NUMBER):
        plain = pc.replace_substring(pc.replace_substring(values, ",", "."), "−", "-")
        keys.insert(0, plain.cast(pa.float64()))
    elif is_text(values) and (times := instants(values)) is not None:
        keys.insert(0, times)
    names = [*map(str, range(len(keys)))]
    order = pc.sort_indices(pa.table(keys, names), [(name, "ascending") for name in names])
    return order.to_numpy().astype(np.int64)


def matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, f"^(?i:{pattern})$")


def all_match(texts: pa.Array, pattern: str) -> bool:
    """Of those that are not missing. The first few nearly always settle that they do not."""
    parts = texts[:1000], texts
    return all(pc.all(matches(part, pattern), min_count=0).as_py() for part in parts)


def plain_floats(data: pa.Array) -> pa.Array:
    """NaN is missing, and -0 is 0."""
    if not pa.types.is_floating(data.type):
        return data
    numbers = data.to_numpy(zero_copy_only=False)
    return pa.array(numbers + numbers.dtype.type(0), from_pandas=True)


def of_objects(objects: Sequence[object]) -> pa.Array:
    """Python's scalars, with None for a missing one. Anything else is a TypeError."""
    types = {*map(type, objects)} - {type(None)}
    if types <= {str} or types in ({bool}, {float}):
        return plain_floats(pa.array(objects, None if types else pa.string()))
    seen: dict[tuple[type, object], int] = {}
    index = [seen.setdefault((type(each), each), len(seen)) for each in objects]
    own = [None if each is None else _key(each) for _, each in seen]
    keys = sorted(filter(None, dict.fromkeys(own)))
    fields: dict[str, list[object]] = {}
    for place, (_, value) in enumerate(keys):
        if (name := _field(value)) not in fields:
            fields[name] = [None] * len(keys)
        fields[name][place] = str(value) if name in AS_TEXT else value
    arrays = [pa.array(each, _unit(each)) for each in fields.values()]
    single = len(fields) == 1 and fields.keys().isdisjoint(AS_TEXT)
    levels = arrays[0] if single else pa.StructArray.from_arrays(arrays, [*fields])
    places: dict[object, int] = {key: place for place, key in enumerate(keys)}
    return pa.DictionaryArray.from_arrays(pa.array(map(places.get, own)).take(index), levels)


def _field(value: object) -> str:
    """Values that one Arrow type holds share a field."""
    if isinstance(value, int) and abs(value) >= 2**63:
        return BIG_INTEGER
    if isinstance(value, UUID):
        return IDENTIFIER
    return f"{type(value).__name__} {getattr(value, 'tzinfo', '')}"


def _key(value: object) -> tuple[int, Any]:
    """Values that can be compared share a rank. True is not 1 here."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    for rank, kind in enumerate(_SCALARS):
        if isinstance(value, kind):
            zoned = getattr(value, "tzinfo", None) is not None
            return 2 * (1 if kind in (float, Decimal) else rank) + zoned, value
    raise TypeError(f"it holds a {type(value).__name__}")


def _unit(values: list[object]) -> pa.DataType | None:
    """Left to itself, Arrow drops the nanoseconds that pandas' times can have."""
    for each in values:
        if getattr(each, "nanosecond", 0):
            return pa.timestamp("ns", pa.scalar(each).type.tz)
        if getattr(each, "nanoseconds", 0):
            return pa.duration("ns")
    return None
