"""The options of `dataset`."""

import argparse
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from pacgym import limits
from pacgym.arrays import Floats, Ints
from pacgym.core.settings import Settings
from pacgym.core.usercode import UserCode, is_user_code, name_or_function
from pacgym.errors import InputError
from pacgym.options import one_of, option, whole
from pacgym.populations.base import Population
from pacgym.populations.records import Records

Table: TypeAlias = tuple[int, ...]
"""The places of some columns, whose joint distribution is compared."""

BUILT_IN_COLUMNS = ("a", "b", "c")
MOST_NEW = 16
"""The new values of one column, with the blank."""
_MOST_COLUMNS = 100
# How many columns each loss compares together.
_LOSSES = {"tv": _MOST_COLUMNS, "pairs": 2, "kolmogorov": 1}
# A user's loss gets a built-in table as so many rows, and a tiny one repeated.
_BUILT_IN_ROWS, _LEAST_ROWS = 10_000, 100
# Room for rows that never occur: enough for the scripts' tables, and few enough to search.
_LEAST_SPARE, _MOST_SPARE = 2_000, 50_000


def _names(option: str, given: object) -> list[str]:
    names = [*map(str, [given] if isinstance(given, str) or not np.iterable(given) else given)]
    if not 0 < len(names) == len({*names}):
        raise InputError("--columns must name at least one column, and none twice")
    return names


def room_for_new(kinds: list[int]) -> int:
    """The most rows that it takes to pair each new value with all values of the other columns."""
    return MOST_NEW * (len(kinds) + 1) * math.prod(kinds) // min(kinds)


@dataclass(frozen=True, kw_only=True)
class DatasetSettings(Settings):
    columns: list[str] | None = option(
        None, "the table's columns (default: all)", "COLUMN", check=_names
    )
    loss: str | Callable[..., float] = option(
        "tv",
        "of whole rows, the worst pair or the worst column, or yours",
        "tv|pairs|kolmogorov|file.py:function",
        check=name_or_function(_LOSSES),
    )
    values: str | None = option(
        None,
        "whether a lie may use values that a column lacks (default: any, for your own check)",
        "known|any",
        check=one_of("known", "any"),
    )
    claimed_rows: int | None = option(
        None,
        "synthetic rows that your check gets (default: --samples)",
        check=whole(1, limits.ROWS),
    )
    max_rows: int | None = option(
        None,
        "the most weighted rows in a message (default: the real ones, and room for more)",
        check=whole(2, 2 * limits.CELLS),
    )
    n: int | None = option(
        None, "the values in each column of a built-in table (default: 5)", check=whole(2, 100)
    )
    kinds: list[int] | None = option(None, argparse.SUPPRESS)
    """How many values each column has. The population decides it."""
    table_rows: int | None = option(None, argparse.SUPPRESS)
    """The rows of each table that a user's loss gets. The population decides it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.x, self.y) != (None, None):
            raise InputError("dataset takes its columns from --columns, not from --x or --y")

    @cached_property
    def user_code(self) -> dict[str, UserCode]:
        return {"loss": UserCode(self.loss)} if is_user_code(self.loss) else {}

    @property
    def idle(self) -> dict[str, str]:
        own = (
            {} if is_user_code(self.verifier) else {"claimed_rows": "it is for a check of your own"}
        )
        return super().idle | own

    def fitted(self, population: Population | None) -> Self:
        n, columns, total = self.n, self.columns, _BUILT_IN_ROWS
        values = self.values or ("any" if is_user_code(self.verifier) else "known")
        if isinstance(population, Records):
            kinds, columns = population.rows.kinds, [*population.rows.columns]
            rows, total = len(population.masses), math.ceil(population.weights.sum())
            if n and kinds != [n] * len(BUILT_IN_COLUMNS):
                raise InputError(f"--n is for the built-in tables, not for {population.name}")
            limits.whole(f"{population.name}: the number of columns", len(kinds), 1, _MOST_COLUMNS)
        elif columns:
            raise InputError("--columns names columns of a table: give it with --population")
        else:
            n = n or 5
            rows = math.prod(kinds := [n] * len(BUILT_IN_COLUMNS))
        spare = min(max(2 * rows + 6 * sum(kinds), _LEAST_SPARE), _MOST_SPARE)
        new = room_for_new(kinds) * (values == "any")
        most = min(self.max_rows or rows + spare + min(spare, new), math.prod(kinds) + new)
        if most < rows:
            raise InputError(f"--max-rows must leave room for the {rows:,} distinct real rows")
        if self.user_code:
            limits.whole("the rows that your loss gets", total, 1, limits.ROWS)
        table_rows = total * math.ceil(_LEAST_ROWS / total) if self.user_code else None
        return replace(
            self,
            n=n,
            columns=columns,
            kinds=kinds,
            max_rows=most,
            values=values,
            table_rows=table_rows,
        )

    @property
    def widths(self) -> list[int]:
        """No column allows more values than these."""
        return [each + MOST_NEW * (self.values == "any") for each in self.kinds or ()]

    def counted(self, weights: Floats) -> Ints:
        """How often each row occurs in the table of `table_rows` that these weights stand for."""
        ends = weights.cumsum(axis=-1)
        return np.diff(np.rint(ends / ends[..., -1:] * self.table_rows), prepend=0).astype(np.int64)

    def rounded(self, weights: Floats) -> Floats:
        """Under a user's loss, the check must be put to the very table that the loss gets."""
        return self.counted(weights) / self.table_rows if self.table_rows else weights

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of a message."""
        assert self.max_rows
        assert self.kinds
        return self.max_rows, len(self.kinds)

    def tables_of(self, columns: int) -> list[Table]:
        """Every set of so many columns, or all the columns if there are fewer."""
        width = self.shape[1]
        return [*itertools.combinations(range(width), min(columns, width))]

    @cached_property
    def tables(self) -> list[Table]:
        """Those that the loss compares."""
        return self.tables_of(_LOSSES.get(str(self.loss), _MOST_COLUMNS))
