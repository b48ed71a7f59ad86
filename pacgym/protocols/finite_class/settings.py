"""The options of `finite-class`, with its class of hypotheses."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from pacgym import limits
from pacgym.arrays import Floats, Ints
from pacgym.core.settings import PairSettings, TableOptions, pairs_of
from pacgym.errors import InputError
from pacgym.options import PathChoice, as_path, option
from pacgym.populations.categorical import Categorical
from pacgym.protocols.shared.readers import read_table
from pacgym.tables.source import DataFrame, Source


class Hypotheses(list[str]):
    """Each one's labels, as in "0110". Results and witnesses hold this list, so need no file."""

    warning = ""

    @cached_property
    def labels(self) -> Floats:
        return 1.0 * (np.frombuffer("".join(self).encode(), "S1") == b"1").reshape(len(self), -1)

    @classmethod
    def read(cls, source: Source, encoding: str) -> Self:
        try:
            table = read_table(source, [], TableOptions(encoding=encoding), others=True)
        except InputError as error:
            note = "--hypotheses takes a table with a header, even with --no-header"
            raise InputError(f"{error} ({note})") from None
        limits.whole("the class's entries", table.rows * len(table.columns), 0, limits.ROWS)
        for column in table.columns:
            column.refuse(column.values.data.is_null(), "is a gap: a hypothesis labels every point")
            column.refuse(~np.isin(column.numbers(), (0, 1)), "is not 0 or 1")
        digits = np.column_stack([np.where(each.numbers(), b"1", b"0") for each in table.columns])
        found = cls(row.tobytes().decode() for row in digits)
        found.warning = " ".join(table.warnings)
        return found


def _hypotheses(name: str, value: object) -> object:
    if isinstance(value, Hypotheses | DataFrame):
        return value
    if not isinstance(value, list):
        return as_path(name, value)
    if not all(
        isinstance(row, str) and re.fullmatch("[01]+", row) and len(row) == len(value[0])
        for row in value
    ):
        raise InputError(f"{name}, as a list, must hold strings of one length, such as '0110'")
    return Hypotheses(value)


@dataclass(frozen=True, kw_only=True)
class ClassSettings(PairSettings):
    hypotheses: PathChoice | DataFrame | list[str] | None = option(
        None,
        "a table of 0 and 1, with a row for each hypothesis and a column for each point",
        "FILE",
        check=_hypotheses,
    )

    @property
    def reads(self) -> tuple[str, ...]:
        return () if self.hypotheses is None else ("encoding",)

    @property
    def count(self) -> int:
        """Of the hypotheses."""
        return len(self.hypotheses) if isinstance(self.hypotheses, Hypotheses) else self.size

    def fitted(self, population: Categorical | None) -> Self:
        own = self.hypotheses
        if own is None:
            return super().fitted(population)
        if not isinstance(own, Hypotheses):
            own = Hypotheses.read(cast(Source, own), self.encoding)
        limits.whole("the number of hypotheses", len(own), 2, limits.CELLS)
        width = len(own[0])
        for points in (self.n, population and pairs_of(population)):
            if points not in (None, width):
                raise InputError(
                    f"--hypotheses has {width:,} columns, and must have one for each of the "
                    f"{points:,} points"
                )
        return replace(self, hypotheses=own, n=width)

    def losses(self, table: Floats | Ints) -> Floats:
        """Each hypothesis's errors on a flattened (point, label) table, along the last axis."""
        ones = table[..., 1::2]
        costs = 1.0 * (table[..., ::2] - ones)
        if isinstance(self.hypotheses, Hypotheses):
            costs = costs @ self.hypotheses.labels.T
        else:
            costs[..., 0] = 0
        return ones.sum(axis=-1, keepdims=True) + costs

    def excess(self, table: Floats | Ints) -> Floats:
        found = self.losses(table)
        return found - found.min(axis=-1, keepdims=True)
