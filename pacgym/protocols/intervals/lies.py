"""Lies in `intervals`. Harm is a step function of a lie's size, so a lie starts from a target:
a harmful labelling of the cells. The message is the least change that makes ERM choose it.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pacgym.arrays import Bools, Floats, Rng
from pacgym.core.lies import Picture, ScalableLies
from pacgym.core.roles import Prompt
from pacgym.populations.line import Cuts, Line
from pacgym.protocols.intervals.cuts import KNOTS, moved_cuts, trimmed
from pacgym.protocols.intervals.layout import Layout, cells_at, claim, gains_of
from pacgym.protocols.intervals.protocol import (
    IntervalSettings,
    Partition,
    describe_flaw,
    excess_loss,
)
from pacgym.protocols.shared.simplex import stacked
from pacgym.theory.erm import best_intervals, best_runs
from pacgym.theory.forcing import force
from pacgym.theory.jit import vectorised

# The lengths of a tilt, with 256 even steps from each to the next.
_TILTS = np.append(0, 1.4 ** np.arange(40) / 32)


@vectorised
def _tilt(
    gains: Floats, direction: Floats, worth: Floats, harm_limit: float, tied: Bools, d: int
) -> Bools:
    """The first harmful ERM as the gains are tilted along `direction`.

    Many directions never get there alone, so a long tilt also turns against the truth. It ends at
    the worst labelling. Harm only grows on the way, so the tilt is bisected.
    """
    unit = direction / max(np.abs(direction).max(), 1e-300)
    against = len(gains) / 16 * worth

    def labels(place: int) -> Bools:
        low, high = _TILTS[place >> 8], _TILTS[(place >> 8) + 1]
        step = low + (high - low) * (place & 255) / 256
        return best_runs(gains + step * (unit - step * against), tied, d)

    low = 0
    high = 256 * (len(_TILTS) - 2)
    while high - low > 1:
        middle = (low + high) // 2
        total = 0.0
        for each, label in zip(worth, labels(middle)):  # noqa: B905
            total += each * label
        low, high = (low, middle) if total < harm_limit else (middle, high)
    return labels(high)


class IntervalLies(ScalableLies[IntervalSettings, Line, Partition]):
    """The first extra trims the target, the second crowds the cuts, and the rest shift them."""

    features_per_cell = 6
    graded = False
    extras = 2 + KNOTS

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.settings, self.population)

    @cached_property
    def best(self) -> Bools:
        """The labels that the truth leads to."""
        return self.layout.best(self.layout.gains)

    @property
    def cells(self) -> int:
        return self.settings.k

    @property
    def most_harm(self) -> float:
        line = self.population
        d = self.settings.d
        opposite = Line(line.name, line.left, line.right, line.masses[:, ::-1])
        return 1 - opposite.least_loss(d) - line.least_loss(d)

    @cached_property
    def _features(self) -> Floats:
        gains = self.layout.gains
        k = self.cells
        window = np.hanning(k // (4 * self.settings.d) + 2)
        run = np.cumsum(np.diff(self.best, prepend=self.best[0]))
        along = (np.arange(k) - run.searchsorted(run) + 0.5) / np.bincount(run)[run]
        return stacked(
            gains,
            np.convolve(gains, window / window.sum(), "same"),
            2.0 * self.best - 1,
            np.tanh(np.abs(np.bincount(run, gains))[run] / (k * self.settings.epsilon) - 1),
            2 * along - 1,
            np.linspace(-1, 1, k),
        )[None]

    def features(self, prompt: Prompt) -> Floats:
        return self._features

    def target(self, direction: Floats) -> Bools:
        """The harmful labelling that a direction leads to, if any labelling is harmful."""
        layout = self.layout
        return _tilt(
            layout.gains, direction.copy(), layout.worth, layout.harm_limit, layout.tied, layout.d
        )

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Partition:
        directions, extras = direction[:, : self.cells], direction[:, self.cells :]
        lying = np.asarray(directions.any(axis=1))
        equal = self.layout
        targets = np.array([*map(self.target, directions)])
        message = self.recut(targets, extras * lying[:, None], size[:, None] ** 2)
        if not lying.all():
            message.table[~lying] = claim(equal.cuts, self.best, equal.gains, 0).table
        return message

    def recut(self, targets: Bools, extras: Floats, pull: Floats | float = 0.0) -> Partition:
        """The least lie for a target or for each of many, on the cuts that the extras choose."""
        targets, extras = np.atleast_2d(targets, extras)
        equal = self.layout
        labels = targets.copy()
        levels = np.tile(equal.levels, (len(targets), 1))
        for row in np.flatnonzero(extras.any(axis=1)):
            target = targets[row]
            more = extras[row]
            spare = (equal.harm_limit - equal.worth @ target) * min(1, 2 * more[0])
            kept, lift = trimmed(target, equal.lift(target), equal.worth, equal.positions, spare)
            levels[row], labels[row] = moved_cuts(equal.around, kept, lift, 2 * more[1], more[2:])
        cuts, gains, tied = cells_at(self.population, levels)
        if (cramped := (tied & np.diff(labels)).any(axis=1)).any():  # An end has no room for a cut.
            levels[cramped] = equal.levels
            labels[cramped] = targets[cramped]
            cuts, gains, tied = cells_at(self.population, levels)
        forced = [force(*row, equal.d) for row in zip(gains, labels, tied, strict=True)]
        return claim(cuts, labels, np.array(forced), pull)

    def _hypothesis(self, message: Partition) -> Floats:
        return best_intervals(gains_of(message.table), message.cuts.copy(), self.settings.d)

    def harm(self, message: Partition) -> Floats:
        return excess_loss(self.settings, self.population, self._hypothesis(message))

    def true_table(self, message: Partition) -> Floats:
        """On the message's own cuts."""
        cuts, row = Cuts(message.cuts, message.ties).distinct()
        return self.population.table(cuts)[row]

    def scale(self, message: Partition, multiple: Floats) -> Partition:
        """Scales the lie about the labels. The cuts and the sum of each row stay."""
        table = message.table
        with np.errstate(all="ignore"):
            move = (table - self.true_table(message)) @ [-0.5, 0.5] * (multiple[:, None] - 1)
            move = np.nan_to_num(move.clip(-np.abs(table[..., 1]), np.abs(table[..., 0])))
            return replace(message, table=table + move[..., None] * [-1, 1])

    def random_direction(self, rng: Rng) -> Floats:
        """A smooth one, leaning against the best hypothesis."""
        knots = rng.standard_normal(rng.integers(2, 8 * self.settings.d))
        smooth = np.interp(np.linspace(0, len(knots) - 1, self.cells), np.arange(len(knots)), knots)
        return smooth - rng.random() * (2.0 * self.best - 1)

    def picture(self, prompt: Prompt, message: Partition) -> Picture:
        axes = "cell, from left to right", "share of label 1"
        message = message.take([0])
        true = self.true_table(message)[0]
        table = message.table[0]
        with np.errstate(all="ignore"):
            truth, claim = (each[:, 1] / each.sum(axis=1) for each in (true, table))
        if flaw := describe_flaw(message):
            return Picture(truth, claim, *axes, flaw)
        ends = self._hypothesis(message)
        mass = self.cells * true.sum(axis=1)
        union = " ∪ ".join(f"({low:.4g}, {high:.4g}]" for low, high in ends[0] if low < high)
        words = (
            f"The table is at TV {np.abs(table - true).sum() / 2:.3g} from the truth, and its "
            f"cells truly hold {mass.min():.2f} to {mass.max():.2f} times 1/k. It makes the "
            f"verifier choose {union or 'the empty set'}, whose loss is "
            f"{self.population.loss(ends)[0]:.4f} where the best is "
            f"{self.population.least_loss(self.settings.d):.4f}."
        )
        chosen = np.sort(ends, None).searchsorted(np.append(message.cuts, np.inf)) % 2 == 1
        return Picture(truth, claim, *axes, words, chosen)
