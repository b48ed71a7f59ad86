"""The name of each category: the same for a value in every form of table."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacgym.arrays import Ints
from pacgym.tables import spelling
from pacgym.tables.column import ascending
from pacgym.tables.inference import all_match, matches
from pacgym.values import Values, instants, is_text

# With neither a point nor a sign, as in 0E12, an E is part of a code.
_LONG_NUMBER = r"-?(0|[1-9]\d*)(\.\d*0|(\.\d*e[+-]?|e[+-])\d{1,3})"


def named(columns: Sequence[Values]) -> tuple[list[str], list[Ints]]:
    """The names in order, and for each column the place of each of its values among them."""
    coded = pa.concat_arrays([*map(_names, columns)]).dictionary_encode(null_encoding="encode")
    names, place = coded.dictionary, coded.indices.to_numpy().astype(np.int64)
    if len(columns) > 1 or is_text(columns[0].data):
        order = ascending(names)
        names, place = names.take(order), np.argsort(order)[place]
    if names.null_count:
        names = pc.if_else(pc.equal(names, ""), spelling.EMPTY_TEXT, names).fill_null("")
    return names.to_pylist(), np.split(place, np.cumsum([*map(len, columns)])[:-1])


def _names(values: Values) -> pa.Array:
    data = values.plain
    if pa.types.is_boolean(data.type):
        return pc.if_else(data, "True", "False")
    if is_text(data):
        data = pc.utf8_trim_whitespace(data.cast(pa.string()))
        data = _changed(data, pc.invert(pc.string_is_ascii(data)), spelling.normal)
        if all_match(data, r"\d{4}-\d\d-\d\d.*") and (times := instants(data)) is not None:
            data = times
    if pa.types.is_timestamp(data.type) and data.type.tz:
        data = data.cast(pa.timestamp(data.type.unit, "UTC"))
    names = data.cast(pa.string())
    if pa.types.is_integer(data.type):
        return names
    if not is_text(data) or all_match(names, spelling.NUMBER):
        short = _changed(names, matches(names, _LONG_NUMBER), spelling.shortest)
        # As text, 1.1 and 1.10 are two things.
        if not is_text(data) or pc.count_distinct(short) == pc.count_distinct(names):
            names = short
    for long, short in spelling.SHORT_TIMES.items():
        names = pc.replace_substring_regex(names, long, short)
    return names


def _changed(names: pa.Array, which: pa.Array, change: Callable[[str], str]) -> pa.Array:
    which = which.fill_null(False)
    changed = pa.array([*map(change, names.filter(which).to_pylist())], pa.string())
    return pc.replace_with_mask(names, which, changed)


def lookalikes(names: list[str]) -> str | None:
    """Two that differ only in case, spaces, a full stop or a character that does not show."""
    loose = pc.replace_substring_regex(pc.utf8_lower(names), r"[_ \pC]|\.+$", "")
    # Up to the first repeat, each code is its own place.
    first = loose.dictionary_encode().indices.to_numpy()
    if not (repeats := np.flatnonzero(first != np.arange(len(first)))).size:
        return None
    return f"{names[first[repeats[0]]]!r} and {names[repeats[0]]!r} are different categories."
