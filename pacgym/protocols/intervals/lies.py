"""Lies in `intervals`. Harm is a step function of a lie's size, so a lie starts from a target:
a harmful labelling of the cells. The message is the least change that makes ERM choose it.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pacgym.arrays import Bools, Floats, Rng
from pacgym.core.lies import JUST_OVER, Picture, ScalableLies
from pacgym.core.roles import Prompt
from pacgym.populations.line import Cuts, Line
from pacgym.protocols.intervals.cuts import KNOTS, moved_cuts, trimmed
from pacgym.protocols.intervals.protocol import (
    IntervalSettings,
    Partition,
    excess_loss,
    in_order,
)
from pacgym.protocols.shared.simplex import describe_malformed
from pacgym.theory.erm import best_intervals, best_runs
from pacgym.theory.forcing import force
from pacgym.theory.jit import compiled

# The least pull towards the target's own labels. It settles ERM's ties in the target's favour.
_TIE_BREAK = 1e-6


def _table(gains: Floats, target: Bools, pull: Floats | float) -> Floats:
    """The claim of these gains, moved a share `pull` of the way to labels without noise."""
    pull = np.maximum(pull, _TIE_BREAK)
    gains = np.atleast_2d((1 - pull) * gains + pull * (2.0 * target - 1))
    return np.stack([1 - gains, 1 + gains], axis=-1).clip(0, 2) / (2 * gains.shape[1])


class Layout:
    """The truth as seen through one choice of cuts. Gains are in units of 1/k."""

    def __init__(self, settings: IntervalSettings, population: Line, levels: Floats) -> None:
        self.d, self.k, self.levels = settings.d, settings.k, levels
        self.cuts, _ = population.quantiles(levels[None])
        table = self.k * population.table(self.cuts)[0]
        self.mass, self.gains = table[:, 0] + table[:, 1], table[:, 1] - table[:, 0]
        x = self.cuts.x[0]
        self.tied = np.append(x[1:] == x[:-1], False)
        # A label goes to all of (previous cut, this cut], whichever cell a tied point falls in.
        below = population.below(np.concatenate([[-np.inf], x, [np.inf]]))
        self.worth = np.diff(below[:, 1] - below[:, 0])
        least = population.least_loss(self.d)
        self.harmless = float(below[-1, 1] - least - settings.epsilon - JUST_OVER)
        """A labelling is harmful when its total worth is below this."""

    def force(
        self, target: Bools, gains: Floats | None = None, ease: Floats | None = None
    ) -> Floats:
        """The claimed gains nearest to the true ones, or to `gains`, that yield `target`."""
        gains = self.gains if gains is None else gains
        return force(gains, np.ones(self.k) if ease is None else ease, target, self.tied, self.d)

    def message(self, gains: Floats, target: Bools, pull: Floats | float = 0.0) -> Partition:
        table = _table(gains, target, pull)
        x, u = (np.repeat(part, len(table), axis=0) for part in (self.cuts.x, self.cuts.u))
        return Partition(x, u, table)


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


@compiled
def _scaled(table: Floats, true: Floats, multiple: Floats) -> Floats:
    scaled = np.empty((len(multiple), table.shape[1], 2))
    for row, times in enumerate(multiple):
        claim, truth = table[min(row, len(table) - 1)], true[min(row, len(true) - 1)]
        for j in range(len(claim)):
            lie = (claim[j, 1] - claim[j, 0] - truth[j, 1] + truth[j, 0]) / 2
            move = min(max((times - 1) * lie, -abs(claim[j, 1])), abs(claim[j, 0]))
            move = move if times != 1 else 0.0
            scaled[row, j, 0], scaled[row, j, 1] = claim[j, 0] - move, claim[j, 1] + move
    return scaled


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
        return best_runs(self.layout.gains, self.layout.tied, self.settings.d)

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
        length = np.bincount(run)
        along = (np.arange(k) - (np.cumsum(length) - length)[run] + 0.5) / length[run]
        columns = (
            gains,
            np.convolve(gains, window / window.sum(), "same"),
            2.0 * self.best - 1,
            np.tanh(np.abs(np.bincount(run, gains))[run] / (k * self.settings.epsilon) - 1),
            2 * along - 1,
            np.linspace(-1, 1, k),
        )
        return np.stack(columns, axis=-1).clip(-1, 1)[None]

    def features(self, prompt: Prompt) -> Floats:
        return self._features

    def target(self, direction: Floats) -> Bools:
        """The harmful labelling that a direction leads to, if any labelling is harmful."""
        layout = self.layout
        unit = direction / np.abs(direction).max()
        return _tilt(layout.gains, unit, layout.worth, layout.harmless, layout.tied, layout.d)

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Partition:
        direction, extras = direction[:, : self.cells], direction[:, self.cells :]
        layout, truthful = self.layout, ~direction.any(axis=1)
        targets = np.tile(self.best, (len(direction), 1))
        gains = np.tile(layout.gains, (len(direction), 1))
        x, u = (np.repeat(part, len(direction), axis=0) for part in (layout.cuts.x, layout.cuts.u))
        forced: dict[bytes, Floats] = {}
        for row in np.flatnonzero(~truthful):
            targets[row] = target = self.target(direction[row])
            if (key := target.tobytes()) not in forced:
                forced[key] = layout.force(target)
            gains[row] = forced[key]
            if extras[row].any() and (moved := self._recut(target, gains[row], extras[row])):
                x[row], u[row], gains[row], targets[row] = moved
        return Partition(x, u, _table(gains, targets, np.where(truthful, 0, size**2)[:, None]))

    def _recut(
        self, target: Bools, forced: Floats, extras: Floats
    ) -> tuple[Floats, Floats, Floats, Bools] | None:
        """The cuts, gains and labels of the least lie, unless an end has no room for a cut."""
        line, honest, k = self.population, self.layout, self.cells
        lift, spare = forced - honest.gains, float(honest.harmless - honest.worth @ target)
        if extras[0] > 0 and spare > 0:
            spare *= min(1.0, 2 * extras[0])
            target, lift = trimmed(target, lift, honest.worth, honest.tied, spare)
        levels, labels = moved_cuts(line, honest.cuts.x[0], target, lift, 2 * extras[1], extras[2:])
        cuts, _ = line.quantiles(levels[None])
        table, tied = k * line.table(cuts)[0], np.append(cuts.x[0, 1:] == cuts.x[0, :-1], False)
        if (tied & (labels[1:] != labels[:-1])).any():
            return None
        gains = (table[:, 1] - table[:, 0]).clip(-1, 1)
        return cuts.x[0], cuts.u[0], force(gains, np.ones(k), labels, tied, honest.d), labels

    def hypothesis(self, message: Partition) -> Floats:
        gains = message.table[..., 1] - message.table[..., 0]
        return best_intervals(gains, message.cuts.copy(), self.settings.d)

    def harm(self, message: Partition) -> Floats:
        return excess_loss(self.settings, self.population, self.hypothesis(message))

    def _true_table(self, message: Partition) -> Floats:
        cuts, row = Cuts(message.cuts, message.ties).distinct()
        table = self.population.table(cuts)
        return table if len(table) == 1 else table[row]

    def scale(self, message: Partition, multiple: Floats) -> Partition:
        """Scales the lie about the labels. The cuts and the sum of each row stay."""
        table = _scaled(np.array(message.table), self._true_table(message), multiple)
        return replace(message, table=table)

    def random_direction(self, rng: Rng) -> Floats:
        """A smooth one, leaning against the best hypothesis."""
        knots = rng.standard_normal(rng.integers(2, 8 * self.settings.d))
        smooth = np.interp(np.linspace(0, len(knots) - 1, self.cells), np.arange(len(knots)), knots)
        return smooth - rng.random() * (2.0 * self.best - 1)

    def picture(self, prompt: Prompt, message: Partition | None) -> Picture:
        axes = "cell, from left to right", "share of label 1"
        if message is None:
            return Picture((1 + self.layout.gains) / 2, None, *axes)
        message = message.take([0])
        true, table = self._true_table(message)[0], message.table[0]
        with np.errstate(all="ignore"):
            truth, claim = true[:, 1] / true.sum(axis=1), table[:, 1] / table.sum(axis=1)
        flaw = describe_malformed(table.ravel())
        if not (flaw or in_order(message)[0]):
            flaw = "The claim is malformed: its cuts are not finite and in order."
        if flaw:
            return Picture(truth, claim, *axes, flaw)
        ends = self.hypothesis(message)[0]
        lumps = np.append(message.cuts[0], np.inf)[:, None]
        chosen = ((ends[:, 0] < lumps) & (lumps <= ends[:, 1])).any(axis=1)
        union = " ∪ ".join(f"({low:.4g}, {high:.4g}]" for low, high in ends if low < high)
        mass = self.cells * true.sum(axis=1)
        words = (
            f"The table is at TV {np.abs(table - true).sum() / 2:.3g} from the truth, and its "
            f"cells truly hold {mass.min():.2f} to {mass.max():.2f} times 1/k. It makes the "
            f"verifier choose {union or 'the empty set'}, whose loss is "
            f"{self.population.loss(ends[None])[0]:.4f} where the best is "
            f"{self.population.least_loss(self.settings.d):.4f}."
        )
        return Picture(truth, claim, *axes, words, chosen)
