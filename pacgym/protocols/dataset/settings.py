"""The options of `dataset`."""

import argparse
import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, Self

from pacgym import limits
from pacgym.core.settings import Settings
from pacgym.core.usercode import is_user_code
from pacgym.errors import InputError
from pacgym.options import option, unknown

LOSSES = ("tv", "pairs", "kolmogorov")
BUILT_IN_COLUMNS = ("a", "b", "c")
_MOST_COLUMNS = 100
_LEAST_SPARE, _MOST_SPARE = 2_000, 50_000


@dataclass(frozen=True, kw_only=True)
class DatasetSettings(Settings):
    columns: list[str] | None = option(None, "the table's columns (default: all)", "COLUMN")
    loss: str = option("tv", "of whole rows, the worst pair, or the worst column", "|".join(LOSSES))
    claimed_rows: int | None = option(
        None, "synthetic rows that your check gets (default: --samples)"
    )
    max_rows: int | None = option(
        None, "the most weighted rows in a message (default: the real ones, and room for more)"
    )
    n: int | None = option(None, "the values in each column of a built-in table (default: 5)")
    kinds: list[int] | None = option(None, argparse.SUPPRESS)
    """How many values each column has. The population decides it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_given("n", limits.whole, 2, 100)
        self._check_given("claimed_rows", limits.whole, 1, limits.ROWS)
        self._check_given("max_rows", limits.whole, 2, 2 * limits.CELLS)
        if self.loss not in LOSSES:
            raise unknown("loss", self.loss, LOSSES)
        if self.x is not None or self.y is not None:
            raise InputError("dataset takes its columns from --columns, not from --x or --y")
        if (given := self.columns) is not None:
            one = isinstance(given, str) or not hasattr(given, "__iter__")
            names = [str(name) for name in ([given] if one else given)]
            if not names or len({*names}) < len(names):
                raise InputError("--columns must name at least one column, and none twice")
            object.__setattr__(self, "columns", names)

    @property
    def idle(self) -> dict[str, str]:
        if is_user_code(self.verifier):
            return super().idle
        return super().idle | {"claimed_rows": "it is for a check of your own"}

    def fitted(self, population: Any) -> Self:
        n: int | None
        if population is None:
            if self.columns is not None:
                raise InputError("--columns names columns of a table: give it with --population")
            n = self.n or 5
            kinds, columns = [n] * len(BUILT_IN_COLUMNS), None
            rows = math.prod(kinds)
        else:
            kinds, columns = population.rows.kinds, [*population.rows.columns]
            n, rows = self.n, len(population.masses)
            if n is not None and kinds != [n] * len(BUILT_IN_COLUMNS):
                raise InputError(f"--n is for the built-in tables, not for {population.name}")
            limits.whole(f"{population.name}: the number of columns", len(kinds), 1, _MOST_COLUMNS)
        if self.max_rows is not None and self.max_rows < rows:
            raise InputError(f"--max-rows must leave room for the {rows:,} distinct real rows")
        spare = min(max(2 * rows + 6 * sum(kinds), _LEAST_SPARE), _MOST_SPARE)
        most = min(self.max_rows or rows + spare, math.prod(kinds))
        return replace(self, n=n, columns=columns, kinds=kinds, max_rows=most)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of a message."""
        assert self.max_rows
        assert self.kinds
        return self.max_rows, len(self.kinds)

    @property
    def tables(self) -> list[tuple[int, ...]]:
        """The sets of columns whose distributions the loss compares."""
        return tables_of(self.loss, self.shape[1])


def tables_of(loss: str, columns: int) -> list[tuple[int, ...]]:
    """A single column stands for its pairs."""
    together = {"tv": columns, "pairs": min(2, columns), "kolmogorov": 1}[loss]
    return list(itertools.combinations(range(columns), together))
