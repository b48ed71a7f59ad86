"""Python's objects, of any mixture of types, as one Arrow array."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from uuid import UUID

import numpy as np
import pyarrow as pa

from pacgym.tables.inference import plain_floats
from pacgym.values import AS_TEXT, BIG_INTEGER, IDENTIFIER

# In this order. Values of one kind can be compared, and True is not 1 here.
_KINDS = (bool, int | float | Decimal, str, bytes, datetime, date, time, timedelta, UUID)


def of_objects(objects: Sequence[object]) -> pa.Array:
    """Scalars, with None for a missing one. Anything else is a TypeError."""
    types = {*map(type, objects)} - {type(None)}
    if types <= {str} or types in ({bool}, {float}):
        return plain_floats(pa.array(objects, None if types else pa.string()))
    keys = [*map(lru_cache(None, typed=True)(_key), objects)]
    places = {key: n for n, key in enumerate(sorted(filter(None, dict.fromkeys(keys))))}
    fields = defaultdict[str, list[object]](lambda: [None] * len(places))
    for (*_, value), place in places.items():
        name = _field(value)
        fields[name][place] = str(value) if name in AS_TEXT else value
    arrays = [pa.array(each, _unit(each)) for each in fields.values()]
    single = len(fields) == 1 and name not in AS_TEXT
    levels = arrays[0] if single else pa.StructArray.from_arrays(arrays, [*fields])
    return pa.DictionaryArray.from_arrays([key and places[key] for key in keys], levels)


def _key(value: object) -> tuple[int, bool, object] | None:
    if value is None:
        return None
    if isinstance(value, time) and value.tzinfo:
        raise TypeError("it holds a time of day with a zone")
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    for rank, kind in enumerate(_KINDS):
        if isinstance(value, kind):
            return rank, bool(getattr(value, "tzinfo", None)), value
    raise TypeError(f"it holds a {type(value).__name__}")


def _field(value: object) -> str:
    """Values that one Arrow type holds share a field."""
    if isinstance(value, int) and abs(value) >= 2**63:
        return BIG_INTEGER
    if isinstance(value, UUID):
        return IDENTIFIER
    return f"{type(value).__name__} {getattr(value, 'tzinfo', '')}"


def _unit(values: list[object]) -> pa.DataType | None:
    """Left to itself, Arrow drops the nanoseconds that pandas' times can have."""
    for each in values:
        if getattr(each, "nanosecond", 0):
            return pa.timestamp("ns", pa.scalar(each).type.tz)
        if getattr(each, "nanoseconds", 0):
            return pa.duration("ns")
    return None
