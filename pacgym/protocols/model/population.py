"""A table with labels and an honest model's scores: from a file, or built in."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from pacgym import limits
from pacgym.arrays import Array, Floats, Ints, Rng
from pacgym.errors import InputError
from pacgym.populations.base import Family, frozen
from pacgym.populations.families import Shape
from pacgym.populations.records import Records, Rows
from pacgym.populations.withheld import Withheld
from pacgym.protocols.model.metrics import STEPS, Labelled, Metric, hundredths
from pacgym.protocols.model.settings import ModelSettings
from pacgym.protocols.shared.frames import Frame, read_frame, read_others
from pacgym.tables.source import Source
from pacgym.theory.marginals import Cells, Codes, distinct_rows
from pacgym.values import Values

if TYPE_CHECKING:
    import pandas as pd


class Holdout(Records):
    """`weights` counts each row, `honest` is its score, and `rows` has any other named column."""

    table: Labelled

    def __init__(
        self, name: str, rows: Rows, counts: Ints, labels: Codes, honest: Floats, groups: Codes
    ) -> None:
        super().__init__(name, rows, counts)
        for each, most in ((labels, 1), (honest, 1), (groups, len(counts) - 1)):
            if each.shape != counts.shape or not 0 <= each.min() <= each.max() <= most:
                raise InputError(f"{name}: its labels, scores or groups do not fit its rows")
        self.labels = labels
        self.honest = frozen(honest)
        self.level = lru_cache(lambda metric: float(self.measured(metric, self.honest[None])[0]))
        self.table = Labelled(self.frame, labels, Cells(groups, groups.max() + 1), self.level)

    def frame(self, chosen: Ints | None = None) -> "pd.DataFrame":
        """A new DataFrame of the columns beside the labels and scores, for these rows or all."""
        chosen = np.arange(len(self.labels)) if chosen is None else chosen
        if self.withheld is None:
            return self.rows.frame(self.rows.codes[chosen])
        found = self.withheld.frame().take(chosen).reset_index(drop=True)
        for place, name in enumerate(self.rows.columns):
            found.insert(place, name, self.rows.values[place].take(self.rows.codes[chosen, place]))
        return found

    def keys(self, settings: ModelSettings) -> list[Ints]:
        """Each row's rank in each column that the user's code or the metric can see."""
        seen = _column_ranks(self.withheld.frame()) if self.withheld and settings.takes_rows else []
        return [np.unique(self.honest, return_inverse=True)[1], *self.rows.codes.T, *seen]

    @cached_property
    def ranking(self) -> Ints:
        """The rows by label, and then by honest score."""
        return np.lexsort((self.honest, self.labels))

    @property
    def smallest_group(self) -> float:
        """The share of the smallest group that has any rows."""
        shares = self.table.groups.totals(self.masses)
        return float(shares[shares > 0].min())

    def measured(self, metric: Metric, scores: Floats) -> Floats:
        """The true metric of each row of scores."""
        return metric(self.table, self.weights[None], scores)

    def contraries(self, rng: Rng) -> list[Self]:
        """The same rows with the other labels. Only a check that reads labels tells them apart."""
        flipped = {"labels": 1 - self.labels, "honest": 1 - self.honest}
        found = self.from_arrays("flipped", self.arrays() | flipped)
        found.withheld = self.withheld
        return [found]

    def estimate(self, size: int, rng: Rng) -> Self:
        raise InputError("model cannot take --attacker-samples: its prover scores every row")

    def arrays(self) -> dict[str, Array]:
        own = {"labels": self.labels, "groups": self.table.groups.of_row, "honest": self.honest}
        return super().arrays() | own

    @classmethod
    def from_arrays(cls, name: str, arrays: Mapping[str, Array]) -> Self:
        own = (arrays[key] for key in ("weights", "labels", "honest", "groups"))
        return cls(name, Rows.from_arrays(arrays), *own)


def read_holdout(source: Source, settings: ModelSettings) -> Holdout:
    columns = [*filter(None, (settings.y, settings.predictions, settings.group))]
    if not (settings.y and settings.predictions) or len({*columns}) < len(columns):
        raise InputError(
            "name the column of labels with --y and that of the honest model's scores with "
            "--predictions; they, and any --group, must be different columns"
        )
    if settings.metric == "parity" and settings.group is None:
        raise InputError("--metric parity needs the column of groups: name it with --group")
    frame = read_frame(source, settings, columns, scored=True)
    scores = cast(Floats, frame.rows.values[1].numbers)
    if (outside := scores[(scores < 0) | (scores > 1)]).size:
        raise InputError(
            f"{frame.name}, column {columns[1]!r}: the score {outside[0]:g} is not from 0 to 1"
        )
    source = source.resolve() if isinstance(source, Path) else source
    others = partial(read_others, source, settings, columns)
    lines, counts = _lines(frame, others if settings.takes_rows else None)
    codes = frame.rows.codes[frame.of_row[lines]]
    groups = codes[:, 2] if settings.group else 0 * codes[:, 0]
    rows = Rows(frame.rows.columns[2:], frame.rows.values[2:], codes[:, 2:])
    found = Holdout(frame.name, rows, counts, codes[:, 0], scores[codes[:, 1]], groups)
    found.warnings = frame.warnings
    found.withheld = Withheld(partial(_taken, others, lines))
    return found


def _lines(frame: Frame, others: Callable[[], "pd.DataFrame"] | None) -> tuple[Ints, Ints]:
    """The line of the table behind each score of a model, in order, and how often it counts.

    Equal rows share a score only where there would otherwise be too many scores.
    """
    lines = np.arange(len(frame.of_row))
    counts = np.ones_like(lines) if frame.counts is None else frame.counts
    if counts.sum() <= limits.CELLS:
        return (lines := lines.repeat(counts)), np.ones_like(lines)
    if len(lines) <= limits.CELLS:
        return lines, counts
    equal = distinct_rows(np.stack([frame.of_row, *(_column_ranks(others()) if others else ())]))
    return equal.firsts(), equal.totals(counts).astype(np.int64)


def _taken(others: Callable[[], "pd.DataFrame"], lines: Ints) -> "pd.DataFrame":
    return others().take(lines).reset_index(drop=True)


def _column_ranks(frame: "pd.DataFrame") -> list[Ints]:
    """A missing value comes last. Objects, which may have no order, are ranked by their text."""
    ordered = (
        column if column.dtype.kind in "biufmM" or column.dtype == "category" else column.map(str)
        for _, column in frame.items()
    )
    return [each.factorize(sort=True, use_na_sentinel=False)[0] for each in ordered]


def _family(
    name: str, summary: str, rate: Callable[[Floats, Codes, float], Floats], says: float = 1.0
) -> Family[Holdout]:
    """Each point has a row for each label. A shape is a strength and the least group's share."""

    def make(label: str, n: int, epsilon: float, shape: Shape) -> Holdout:
        points = (limits.whole("n", n, 20, limits.CELLS) + 1) // 2
        rng = np.random.default_rng(0)
        x = np.linspace(-1, 1, points)
        copies = rng.integers(1, 4, points)
        ends = points * np.array([0.06 + 0.24 * shape[1], 0.6])
        group = np.searchsorted(ends, rng.permutation(points), "right").astype(np.int32)
        odds = rate(x, group, shape[0])
        ones, honest = (hundredths(1 / (1 + np.exp(-z))).clip(1, 99) for z in (odds, says * odds))
        counts = (np.stack([STEPS - ones, ones], axis=1) * copies[:, None]).ravel()[:n]
        point, labels = np.divmod(np.arange(n, dtype=np.int32), 2)
        values = Values(x), Values(np.array(["a", "b", "c"], object))
        rows = Rows(("x", "group"), values, np.stack([point, group[point]], axis=1))
        return Holdout(label, rows, counts, labels, honest[point] / STEPS, group[point])

    return Family(name, summary, make, (0.5, 0.25))


def _sloped(x: Floats, group: Codes, strength: float) -> Floats:
    return (0.5 + 7 * strength) * x


FAMILIES = (
    _family("calibrated", "each score is the true chance of label 1", _sloped),
    _family("overconfident", "the scores are too near 0 and 1", _sloped, 2),
    _family(
        "imbalanced",
        "label 1 is rare, and more so in some groups",
        lambda x, group, strength: 3 * x - 4 * strength - group / 2,
    ),
)
