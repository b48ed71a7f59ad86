"""The losses of a model. One function gives a metric on the population and on a sample."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from pacgym import limits
from pacgym.arrays import Array, Floats, Ints
from pacgym.core.usercode import UserCode
from pacgym.errors import InputError
from pacgym.theory.marginals import Cells, Codes

if TYPE_CHECKING:
    import pandas as pd

STEPS = 100
"""`calibration` tells scores apart to the nearest hundredth."""


class Labelled(NamedTuple):
    """What is public of a holdout set."""

    frame: Callable[[Ints], "pd.DataFrame"]
    """The other columns of these rows."""
    labels: Codes
    groups: Cells
    level: Callable[["Metric"], float]
    """The honest model's true metric."""

    def arguments(self, chosen: Ints, scores: Floats, names: Collection[str]) -> dict[str, object]:
        """These rows, as a user's function takes them."""
        found = {"y_true": self.labels[chosen].astype(np.int64), "y_score": scores[chosen]}
        return found | ({"rows": self.frame(chosen)} if "rows" in names else {})


Metric: TypeAlias = Callable[[Labelled, Array, Floats], Floats]
"""From counts of the rows and their scores, each (trials or 1, rows). Lower is better."""


def hundredths(scores: Floats) -> Codes:
    return np.rint(scores * STEPS).astype(np.int32)


def error(table: Labelled, counts: Array, scores: Floats) -> Floats:
    wrong = (scores >= 0.5) != table.labels
    return (counts * wrong).sum(axis=1) / counts.sum(axis=1)


def calibration(table: Labelled, counts: Array, scores: Floats, width: int = 1) -> Floats:
    """In bins of so many hundredths. A score of 1 joins the last of any wider bins."""
    steps = hundredths(scores)
    bins = steps if width == 1 else np.minimum(steps, STEPS - 1) // width
    gaps = Cells(bins, STEPS + 1).totals(counts * (STEPS * table.labels - steps))
    return np.abs(gaps).sum(axis=1) / STEPS / counts.sum(axis=1)


def parity(table: Labelled, counts: Array, scores: Floats) -> Floats:
    """Among the groups that have any rows."""
    sizes = table.groups.totals(counts)
    rates = table.groups.totals(counts * (scores >= 0.5)) / np.where(sizes, sizes, np.nan)
    return np.fmax.reduce(rates, axis=1) - np.fmin.reduce(rates, axis=1)


METRICS: dict[str, Metric] = {"error": error, "calibration": calibration, "parity": parity}


def users_metric(
    code: UserCode, names: Collection[str], table: Labelled, counts: Array, scores: Floats
) -> Floats:
    """A function of these keywords. It gets each row as often as it counts."""
    if counts[0].sum() > limits.ROWS:
        raise InputError(f"{code.name} takes rows, and at most {limits.ROWS:,} of them")
    found = []
    for times, own in zip(*np.broadcast_arrays(counts, scores), strict=True):
        given = table.arguments(np.arange(len(own)).repeat(times), own, names)
        found.append(code.number(**{name: given[name] for name in names}))
    return np.array(found)
