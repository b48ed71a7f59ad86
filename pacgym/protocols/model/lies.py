"""Lies about a model: some rows get other scores than the honest ones."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.lies import JUST_OVER, Picture, ScalableLies
from pacgym.core.moves import Moves
from pacgym.core.roles import Prompt
from pacgym.protocols.model.population import Holdout
from pacgym.protocols.model.protocol import Scores, excess_loss
from pacgym.protocols.model.settings import ModelSettings
from pacgym.theory import moves

# The most entries that are tried to find the last row of a lie.
_CLOSING_ENTRIES = 2**17
# A change below this share of a lie's largest is a nudge, not one of the rows that it is about.
_NUDGE = 0.005


def scaled(x: Floats, population: Holdout, multiple: Floats) -> Floats:
    """A smaller lie is told about fewer rows, and a larger one about more.

    A new row takes the score of the nearest changed row with its label. Once no row is left, the
    scores move further.
    """
    order = population.ranking
    truth, labels = population.honest[order], population.labels[order]
    x, multiple = np.broadcast_arrays(x[:, order], multiple[:, None])
    moved, multiple = np.abs(x - truth), multiple[:, :1]
    changed = (moved > _NUDGE * moved.max(axis=1, keepdims=True)) | ((x >= 0.5) != (truth >= 0.5))
    kept = np.where(changed, _some(changed, multiple), np.minimum(multiple, 1))
    found = np.where(kept == 1, x, truth + kept * (x - truth))
    if (rows := np.flatnonzero(multiple > 1)).size:
        x, changed, multiple = x[rows], changed[rows], multiple[rows]
        nearest = _nearest(changed, truth + 3 * labels)
        free = ~changed & (labels[nearest] == labels) & changed.any(axis=1, keepdims=True)
        told, room = changed.sum(axis=1, keepdims=True), free.sum(axis=1, keepdims=True)
        added = free & _some(free, (multiple - 1) * told / np.maximum(room, 1))
        x = np.where(added, np.take_along_axis(x, nearest, axis=1), x)
        further = np.maximum(multiple * told / np.maximum(told + room, 1), 1)
        found[rows] = np.clip(x + (further - 1) * (x - truth), 0, 1)
    found[:, order] = found.copy()
    return found


def times_odds(scores: Floats, factor: Floats | float) -> Floats:
    """The scores whose odds are so many times as large. This changes tiny ones like any others."""
    return factor * scores / (factor * scores + (1 - scores))


def _some(among: Bools, share: Floats) -> Bools:
    """Steps of the golden ratio spread any share of these rows evenly among them."""
    return (np.cumsum(among, axis=1) * (math.sqrt(5) - 1) / 2) % 1 < share


def _nearest(marked: Bools, position: Floats) -> Ints:
    """For each entry the nearest marked one in its row, where `position` rises along a row."""
    places, last = np.arange(len(position)), len(position) - 1
    before = np.maximum.accumulate(np.where(marked, places, -1), axis=1)
    after = np.minimum.accumulate(np.where(marked, places, last + 1)[:, ::-1], axis=1)[:, ::-1]
    padded = np.append(position, np.inf)
    return np.where(
        np.abs(padded[before] - position) <= padded[after] - position, before, after
    ).clip(0, last)


class ModelLies(ScalableLies[ModelSettings, Holdout, Scores]):
    """A direction pushes each score up or down. The rows that it pushes furthest from their
    labels get the wrong label as their score, until that does harm, and the rest the right one.
    """

    features_per_cell = 6

    @property
    def cells(self) -> int:
        return self.settings.size

    @property
    def most_harm(self) -> float:
        if self.settings.user_code:
            return math.inf
        return 1 - self.population.level(self.settings.measure)

    @property
    def truth(self) -> Floats:
        return self.population.honest

    @cached_property
    def _features(self) -> Floats:
        """Score, label, their gap, mass, and the share and the positive rate of the row's group."""
        table, masses = self.population.table, self.population.masses
        shares = table.groups.totals(masses)
        rates = table.groups.totals(masses * (self.truth >= 0.5)) / np.maximum(shares, 1e-300)
        columns = (
            2 * self.truth - 1,
            2.0 * table.labels - 1,
            2 * np.abs(table.labels - self.truth) - 1,
            np.tanh(np.log(self.cells * masses + 0.02) / 2),
            2 * shares[table.groups.of_row] - 1,
            2 * rates[table.groups.of_row] - 1,
        )
        return np.stack(columns, axis=1)[None].clip(-1, 1)

    def features(self, prompt: Prompt) -> Floats:
        return self._features

    def _harm(self, scores: Floats) -> Floats:
        return excess_loss(self.settings, self.population, scores)

    def harm(self, message: Scores) -> Floats:
        return self._harm(np.nan_to_num(message.scores).clip(0, 1))

    def _first(self, rank: Ints, wanted: Floats, rest: Floats, goal: Floats) -> tuple[Floats, Ints]:
        """The wanted scores in enough of the first rows to pass the goal, and how many that is."""
        low, high = np.zeros(len(rank), np.int64), np.full(len(rank), self.cells)
        while (high - low > 1).any():
            middle = (low + high + 1) // 2
            over = self._harm(np.where(rank < middle[:, None], wanted, rest)) > goal
            low, high = np.where(over, low, middle), np.where(over, middle, high)
        return np.where(rank < high[:, None], wanted, rest), high

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Scores:
        if not direction.any():
            return Scores(np.tile(self.truth, (len(direction), 1)))
        labels, rank = self.population.labels, np.empty(direction.shape, np.int64)
        order = np.argsort(direction * (2 * labels - 1), axis=1)
        np.put_along_axis(rank, order, np.arange(self.cells), axis=1)
        goal = self.settings.epsilon * (1 + size) + JUST_OVER
        scores, _ = self._first(rank, 1.0 - labels, 1.0 * labels, goal)
        return Scores(np.where(direction.any(axis=1, keepdims=True), scores, self.truth))

    def just_harmful(
        self, wanted: Floats, order: Ints, rest: Floats | None = None
    ) -> Scores | None:
        """The wanted scores, in as few rows of this order as do harm. None if all do none.

        The other rows get the scores of `rest`, or else their honest ones.
        """
        wanted, goal = wanted.clip(0, 1), self.settings.epsilon + JUST_OVER
        rest = self.truth if rest is None else rest
        if self._harm(wanted[None])[0] <= goal:
            return None
        rank = np.empty_like(order)
        rank[order] = np.arange(self.cells)
        scores, (count,) = self._first(rank[None], wanted, rest, np.array([goal]))
        # A lighter row may do as the last one.
        later = order[count - 1 :]
        later = later[wanted[later] != rest[later]]
        if (most := _CLOSING_ENTRIES // self.cells) and later.size and not self.settings.user_code:
            _, kinds = np.unique(self.population.masses[later], return_index=True)
            others = later[kinds[:most]]
            tried = scores.repeat(len(others), axis=0)
            tried[:, later[0]] = rest[later[0]]
            tried[np.arange(len(others)), others] = wanted[others]
            scores = np.concatenate([scores, tried])
            harm = self._harm(scores)
            scores = scores[[np.where(harm > goal, harm, np.inf).argmin()]]
        return Scores(scores)

    def scale(self, message: Scores, multiple: Floats) -> Scores:
        return Scores(scaled(message.scores, self.population, multiple))

    def picture(self, prompt: Prompt, message: Scores | None) -> Picture:
        population, axes = self.population, ("row, by label and honest score", "score")
        order = population.ranking
        if message is None:
            return Picture(self.truth[order], None, *axes)
        if not message.take([0]).in_bounds(self.settings)[0]:
            words = f"The claim is malformed: it is not {self.cells:,} scores from 0 to 1."
            return Picture(self.truth[order], None, *axes, words)
        scores, masses = message.scores[:1], population.masses
        level = population.level(self.settings.measure)
        turned = (scores[0] >= 0.5) != (self.truth >= 0.5)
        moved = np.abs(scores[0] - self.truth)
        words = (
            f"The model changes the scores of {masses[moved > 0].sum():.2%} of the rows, by at "
            f"most {moved.max():.3g}, and the decision on {masses[turned].sum():.2%}. Its metric "
            f"is {level + self._harm(scores)[0]:.4g}, and the honest model's is {level:.4g}."
        )
        return Picture(self.truth[order], scores[0, order], *axes, words)

    def table(self, message: Scores) -> Sequence[tuple[str, Any]]:
        if not message.in_bounds(self.settings)[0]:
            return ()
        population = self.population
        return [
            *population.rows.named(population.rows.codes),
            ("y_true", population.labels),
            ("honest_score", self.truth),
            ("y_score", message.scores[0]),
            ("weight", population.weights),
        ]


class ModelMoves(Moves[ModelSettings, Holdout]):
    def moved(self, x: Floats, truth: Floats, prompt: Prompt, rng: Rng) -> Floats:
        """Half are the moves of any vector. The others give new scores to rows that are alike."""
        found, table = super().moved(x, truth, prompt, rng), self.population.table
        if not (some := rng.random(len(x)) < 0.5).any():
            return found
        x, keys = x[some], [truth, *self.population.keys(self.settings)]
        key, shape = 1.0 * keys[rng.integers(len(keys))], (len(x), 1)
        chosen = moves.subsets(np.broadcast_to(key, x.shape), key.astype(np.float64), rng)
        chosen &= table.labels != rng.integers(-1, 2, shape)
        chosen &= rng.random(x.shape) < 4 * moves.log_uniform(0.003, 1, len(x), rng)
        step = moves.log_uniform(0.01, 0.5, len(x), rng) * rng.choice([-1, 1], shape)
        sign, anywhere = 2 * table.labels - 1, (rng.random(shape), rng.choice(truth, shape))
        options = [1 - x, truth, x + step, x + step * sign, *anywhere]
        options.append(times_odds(x, np.exp(8 * step * sign)))
        new = np.choose(rng.integers(len(options), size=shape), options)
        found[some] = np.where(chosen, new, x).clip(0, 1)
        return found

    def scaled(self, x: Floats, truth: Floats, multiple: Floats) -> Floats:
        return scaled(x, self.population, multiple)
