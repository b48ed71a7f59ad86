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
from pacgym.protocols.intervals.layout import Layout, gains_of
from pacgym.protocols.intervals.protocol import (
    IntervalSettings,
    Partition,
    describe_flaw,
    excess_loss,
)
from pacgym.protocols.shared.simplex import stacked
from pacgym.theory.erm import best_intervals, best_runs
from pacgym.theory.jit import compiled


@compiled
def _tilt(
    gains: Floats, direction: Floats, worth: Floats, harmless: float, tied: Bools, d: int
) -> Bools:
    """The first harmful ERM as the gains are tilted along `direction`.

    Many directions never get there alone, so a long tilt also turns against the truth. It ends at
    the worst labelling.
    """

    def labels(step: float) -> Bools:
        return best_runs(gains + step * direction - step**2 / 16 * len(gains) * worth, tied, d)

    low, high = 0.0, 1 / 32
    while (worth * labels(high)).sum() >= harmless and high < 1e4:
        low, high = high, 1.4 * high
    for _ in range(8):
        middle = (low + high) / 2
        low, high = (low, middle) if (worth * labels(middle)).sum() < harmless else (middle, high)
    return labels(high)


class IntervalLies(ScalableLies[IntervalSettings, Line, Partition]):
    """The first extra trims the target, the second crowds the cuts, and the rest shift them."""

    features_per_cell = 6
    graded = False
    extras = 2 + KNOTS

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.settings, self.population, np.arange(1, self.cells) / self.cells)

    @cached_property
    def best(self) -> Bools:
        """The labels that the truth leads to."""
        return self.layout.best(self.layout.gains)

    @property
    def cells(self) -> int:
        return self.settings.k

    @property
    def most_harm(self) -> float:
        line, d = self.population, self.settings.d
        opposite = Line(line.name, line.left, line.right, line.masses[:, ::-1])
        return 1 - opposite.least_loss(d) - line.least_loss(d)

    @cached_property
    def _features(self) -> Floats:
        gains, k = self.layout.gains, self.cells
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
        unit = direction / np.abs(direction).max()
        return _tilt(layout.gains, unit, layout.worth, layout.harmless, layout.tied, layout.d)

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Partition:
        directions, extras = np.hsplit(direction, [self.cells])
        truth = self.layout.message(self.best, self.layout.gains)
        return Partition.join(
            [
                self.recut(self.target(row), more, pull) if row.any() else truth
                for row, more, pull in zip(directions, extras, size**2, strict=True)
            ]
        )

    def recut(self, target: Bools, extras: Floats, pull: float = 0.0) -> Partition:
        """The least lie for a target, on the cuts that an action's extras choose."""
        line, equal = self.population, self.layout
        if extras.any():
            spare = (equal.harmless - equal.worth @ target) * min(1, 2 * extras[0])
            kept, lift = trimmed(target, equal.lift(target), equal.worth, equal.lumps, spare)
            levels, labels = moved_cuts(line, equal.lumps, kept, lift, 2 * extras[1], extras[2:])
            layout = Layout(self.settings, line, levels)
            if not (layout.tied & np.diff(labels)).any():  # Each end has room for a cut.
                return layout.lie(labels, pull)
        return equal.lie(target, pull)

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
        true, table = self.true_table(message)[0], message.table[0]
        with np.errstate(all="ignore"):
            truth, claim = (each[:, 1] / each.sum(axis=1) for each in (true, table))
        if flaw := describe_flaw(message):
            return Picture(truth, claim, *axes, flaw)
        ends, mass = self._hypothesis(message), self.cells * true.sum(axis=1)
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
