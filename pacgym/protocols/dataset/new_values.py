"""Values that a real column lacks: a blank, outliers, sentinel codes and new categories.

They follow from the column's own values alone. Stored lies name them by their codes, so which they
are, and their order, must not change.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from pacgym.arrays import Ints
from pacgym.populations.records import Rows
from pacgym.protocols.dataset.settings import MOST_NEW
from pacgym.theory.marginals import Cells, marginal
from pacgym.values import CATEGORY, Values, is_text, pandas

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

# Distances past each end, in ranges. Further out, a check's histogram would fill the memory.
_DISTANCES = (0.001, 1000, 10, 1)
_SENTINELS = (0, -1, 9999, -999, 99, 255, 127)
# The starts of a date and of a time of day, in ISO 8601.
_STARTS = ("2199", "1900", "2099", "1969", "23:59", "00:00")


@dataclass(frozen=True, eq=False)
class Widened(Values):
    """A column's own values, then a blank if they have none, and then the other new ones."""

    own: Values = field(kw_only=True)
    new: Ints = field(kw_only=True)
    """The code of the blank, even if it is one of its own, and those of the other new values."""

    @cached_property
    def ranks(self) -> Ints:
        """Each value's place on the line, where a blank is last."""
        keys = np.arange(len(self)) if self.numbers is None else self.numbers
        return np.argsort(np.argsort(keys, kind="stable"))

    def take(self, codes: Ints) -> "pd.Series":
        """The dtype is the source's, unless that cannot hold the values that are taken."""
        if codes.max() < len(self.own):
            return self.own.take(codes)
        # A blank of its own is its last value, and bears on the dtype.
        data = self.data.take(np.append(codes, len(self.own) - 1))
        # The ends of intervals need floats for a blank, as other whole numbers do.
        taken = Values(data, self.dtype.replace("[int64", "[float64", data.null_count)).series[:-1]
        if self.dtype.startswith(CATEGORY):
            levels = taken.cat.categories
            kept = levels.isin(self.own.series.cat.categories) | levels.isin(taken)
            return taken.cat.set_categories(levels[kept])
        return taken


def allowed(rows: Rows, values: str | None) -> Rows:
    """The rows, with all the values that a lie may use under this `--values`."""
    return replace(rows, values=tuple(map(widened, rows.values))) if values == "any" else rows


def ordered_cells(rows: Rows, columns: Ints, table: tuple[int, ...]) -> Cells:
    """As `marginal`, with a single column's new values in their places among its own."""
    cells, values = marginal(columns, table), rows.values[table[0]]
    if len(table) == 1 and isinstance(values, Widened):
        return Cells(values.ranks[cells.of_row], len(values))
    return cells


@lru_cache(maxsize=128)
@np.errstate(over="raise")
def widened(own: Values) -> Widened:
    import pyarrow as pa

    data = pa.array(own.data)
    if own.dtype.startswith(CATEGORY):
        levels = _extended(Values(data.dictionary, own.dtype.removeprefix(CATEGORY)))
        spare = np.setdiff1d(np.arange(len(levels)), data.indices.drop_null())
        codes = pa.concat_arrays([data.indices, pa.array(spare, data.type.index_type)])
        whole = pa.DictionaryArray.from_arrays(codes, levels, ordered=data.type.ordered)
    else:
        whole = _extended(Values(data, own.dtype))
    size, lacks_blank = len(own), data.null_count == 0
    places = [*[None] * lacks_blank, *range(size, len(whole))[: MOST_NEW - 1]]
    places = pa.concat_arrays([pa.array(np.arange(size)), pa.array(places, pa.int64())])
    new = np.arange(size - 1 + lacks_blank, len(places))
    return Widened(whole.take(places), own.dtype, own=own, new=new)


def _extended(own: Values) -> "pa.Array":
    """Its values, and then each candidate that is of their kind and differs from them."""
    import pyarrow as pa

    kind, parts = own.data.type, [own.data]
    # A value of mixed type has one field, and an interval both.
    fields = (
        [each.name for each in kind][-1 - ("interval" in own.dtype) :] if kind.num_fields else ()
    )
    for candidate in _candidates(own):
        # Arrow, pandas and Python each refuse some of what the type cannot hold.
        with suppress(TypeError, ValueError, ArithmeticError, NotImplementedError):
            part = pa.array([dict.fromkeys(fields, candidate) or candidate], kind)
            part.validate(full=True)
            tried = Values(pa.concat_arrays([own.data[:1], part]), own.dtype)
            Values(part, own.dtype).objects()
            if tried.series.notna()[1] and (own.numbers is None or tried.numbers is not None):
                parts.append(part)
    whole = Values(pa.concat_arrays(parts), own.dtype)
    repeated = whole.series.duplicated()
    if own.numbers is not None:
        repeated |= pandas().Series(whole.numbers).duplicated()
    repeated[: len(own)] = False
    return whole.data.filter(~repeated.to_numpy())


def _candidates(own: Values) -> Iterator[object]:
    """For a column of any type. Times are numbers here, in the unit in which they are stored."""
    import pyarrow as pa

    points = [] if own.numbers is None else sorted(filter(math.isfinite, own.numbers.tolist()))
    if points:
        low, high, half = points[0], points[-1], len(points) // 2
        middle = points[half - 1] / 2 + points[half] / 2
        exact = pa.types.is_floating(own.data.type)
        for distance in _DISTANCES:
            step = max(distance * (high - low or 1), 1 - exact)
            yield from (end if exact else round(end) for end in (high + step, low - step))
        yield from (math.inf, middle) if exact else (round(middle),)
    yield from (*_SENTINELS, True, False)
    if points and is_text(own.data):
        first = own.data[0].as_py()
        yield from (start + first[len(start) :] for start in _STARTS)
    yield from ("unknown", "", "-1", *(f"new {number}" for number in range(MOST_NEW)))
    # These are also UUIDs, and whole numbers too long for Arrow.
    yield from (f"{number:032}" for number in range(MOST_NEW))
