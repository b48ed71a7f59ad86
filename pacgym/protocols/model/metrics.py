"""The losses of a model. One function gives a metric on the population and on a sample."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from pacgym import limits
from pacgym.arrays import Floats, Ints
from pacgym.core.usercode import UserCode
from pacgym.errors import InputError, UserCodeError
from pacgym.theory.marginals import Cells, Codes, totals

if TYPE_CHECKING:
    import pandas as pd

STEPS = 100
"""`calibration` tells scores apart to the nearest hundredth."""


class Labelled(NamedTuple):
    frame: Callable[[Ints], "pd.DataFrame"]
    """The other columns of these rows."""
    labels: Codes
    groups: Cells

    def arguments(self, chosen: Ints, scores: Floats, with_rows: bool) -> dict[str, Any]:
        """These rows, as a user's function takes them."""
        found = {"y_true": self.labels[chosen].astype(np.int64), "y_score": scores[chosen]}
        return found | ({"rows": self.frame(chosen)} if with_rows else {})


Metric: TypeAlias = Callable[[Labelled, Ints | Floats, Floats], Floats]
"""From counts of the rows and their scores, each (trials or 1, rows). Lower is better."""


def hundredths(scores: Floats) -> Codes:
    return np.rint(scores * STEPS).astype(np.int32)


def error(table: Labelled, counts: Ints | Floats, scores: Floats) -> Floats:
    wrong = (scores >= 0.5) != table.labels
    return (counts * wrong).sum(axis=1) / counts.sum(axis=1)


def binned_calibration(
    table: Labelled, counts: Ints | Floats, scores: Floats, width: int
) -> Floats:
    """In bins of so many hundredths. A score of 1 joins the last of any wider bins."""
    steps = hundredths(scores)
    bins = steps if width == 1 else np.minimum(steps, STEPS - 1) // width
    gaps = totals(bins, STEPS + 1, counts * (STEPS * table.labels - steps))
    return np.abs(gaps).sum(axis=1) / STEPS / counts.sum(axis=1)


def calibration(table: Labelled, counts: Ints | Floats, scores: Floats) -> Floats:
    return binned_calibration(table, counts, scores, 1)


def parity(table: Labelled, counts: Ints | Floats, scores: Floats) -> Floats:
    """Among the groups that have any rows."""
    sizes = table.groups.totals(counts)
    rates = table.groups.totals(counts * (scores >= 0.5)) / np.where(sizes, sizes, np.nan)
    return np.fmax.reduce(rates, axis=1) - np.fmin.reduce(rates, axis=1)


METRICS: dict[str, Metric] = {"error": error, "calibration": calibration, "parity": parity}


@dataclass(frozen=True)
class UserMetric:
    """A function of `y_true`, `y_score` and `rows`. It gets each row as often as it counts."""

    code: UserCode
    names: tuple[str, ...]

    @classmethod
    def of(cls, code: UserCode) -> "UserMetric":
        return cls(code, tuple(code.keywords(("y_true", "y_score", "rows"))))

    def __call__(self, table: Labelled, counts: Ints | Floats, scores: Floats) -> Floats:
        if counts[0].sum() > limits.ROWS:
            raise InputError(f"{self.code.name} takes rows, and at most {limits.ROWS:,} of them")
        pairs = zip(*np.broadcast_arrays(counts, scores), strict=True)
        return np.array([self._one(table, *pair) for pair in pairs])

    def _one(self, table: Labelled, counts: Ints, scores: Floats) -> float:
        given = table.arguments(np.arange(len(counts)).repeat(counts), scores, "rows" in self.names)
        value = self.code.call(self.code.target, **{name: given[name] for name in self.names})
        try:
            return limits.finite(f"the result of {self.code.name}", value)
        except InputError as fault:
            raise UserCodeError(str(fault)) from None
