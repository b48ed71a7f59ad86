"""The options of `dataset`."""

import argparse
import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from pacgym import limits
from pacgym.core.settings import Settings
from pacgym.core.usercode import is_user_code
from pacgym.errors import InputError
from pacgym.options import choice, option, whole
from pacgym.populations.base import Population
from pacgym.populations.records import Records

Table: TypeAlias = tuple[int, ...]
"""The places of some columns, whose joint distribution is compared."""

BUILT_IN_COLUMNS = ("a", "b", "c")
_MOST_COLUMNS = 100
# Room for rows that never occur: enough for the scripts' tables, and few enough to search.
_LEAST_SPARE, _MOST_SPARE = 2_000, 50_000


def _names(option: str, given: object) -> list[str]:
    names = [*map(str, [given] if isinstance(given, str) or not np.iterable(given) else given)]
    if not 0 < len(names) == len({*names}):
        raise InputError("--columns must name at least one column, and none twice")
    return names


@dataclass(frozen=True, kw_only=True)
class DatasetSettings(Settings):
    columns: list[str] | None = option(
        None, "the table's columns (default: all)", "COLUMN", check=_names
    )
    loss: str = choice(
        "of whole rows, the worst pair, or the worst column", "tv", "pairs", "kolmogorov"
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.x, self.y) != (None, None):
            raise InputError("dataset takes its columns from --columns, not from --x or --y")

    @property
    def idle(self) -> dict[str, str]:
        own = (
            {} if is_user_code(self.verifier) else {"claimed_rows": "it is for a check of your own"}
        )
        return super().idle | own

    def fitted(self, population: Population | None) -> Self:
        n, columns = self.n, self.columns
        if isinstance(population, Records):
            kinds, columns = population.rows.kinds, [*population.rows.columns]
            rows = len(population.masses)
            if n and kinds != [n] * len(BUILT_IN_COLUMNS):
                raise InputError(f"--n is for the built-in tables, not for {population.name}")
            limits.whole(f"{population.name}: the number of columns", len(kinds), 1, _MOST_COLUMNS)
        elif columns:
            raise InputError("--columns names columns of a table: give it with --population")
        else:
            n = n or 5
            rows = math.prod(kinds := [n] * len(BUILT_IN_COLUMNS))
        spare = min(max(2 * rows + 6 * sum(kinds), _LEAST_SPARE), _MOST_SPARE)
        if (most := min(self.max_rows or rows + spare, math.prod(kinds))) < rows:
            raise InputError(f"--max-rows must leave room for the {rows:,} distinct real rows")
        return replace(self, n=n, columns=columns, kinds=kinds, max_rows=most)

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
        return self.tables_of({"tv": _MOST_COLUMNS, "pairs": 2, "kolmogorov": 1}[self.loss])
