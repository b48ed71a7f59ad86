"""Lies about a model: some rows get other scores than the honest ones."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.lies import Columns, Picture, ScalableLies
from pacgym.core.moves import Moves
from pacgym.core.roles import Prompt
from pacgym.protocols.model.population import Holdout
from pacgym.protocols.model.protocol import Scores, excess_loss
from pacgym.protocols.model.settings import ModelSettings
from pacgym.theory import moves
from pacgym.theory.line_search import bisect

# A change below this share of a lie's largest is a nudge, not one of the rows that it is about.
_NUDGE = 0.005


def scaled(x: Floats, population: Holdout, multiple: Floats) -> Floats:
    """A smaller lie is told about fewer rows, and a larger one about more.

    A new row takes the score of the nearest changed row with its label. Once no row is left, the
    scores move further.
    """
    from scipy.ndimage import distance_transform_edt

    order = population.ranking
    multiple = multiple[:, None]
    x = x[:, order]
    truth = population.honest[order]
    labels = population.labels[order]
    moved = np.abs(x - truth)
    changed = (moved > _NUDGE * moved.max(axis=1, keepdims=True)) | ((x >= 0.5) != (truth >= 0.5))
    kept = np.where(changed, _some(changed, multiple), np.minimum(multiple, 1))
    found = np.where(kept == 1, x, truth + kept * (x - truth))
    if (multiple > 1).any():
        # Two lies are further apart than any two rows, so the nearest row is of the same lie.
        _, nearest = distance_transform_edt(
            ~changed, (len(order), 1), return_distances=False, return_indices=True
        )
        free = ~changed & (labels[nearest] == labels)
        told = changed.sum(axis=1, keepdims=True)
        room = free.sum(axis=1, keepdims=True)
        added = free & _some(free, (multiple - 1) * told / np.maximum(room, 1))
        found = np.where(added, np.take_along_axis(x, nearest, axis=1), found)
        further = np.maximum(multiple * told / np.maximum(told + room, 1) - 1, 0)
        found = np.clip(found + further * (found - truth), 0, 1)
    found[:, order] = found.copy()
    return found


def times_odds(scores: Floats, factor: Floats | float) -> Floats:
    """The scores whose odds are so many times as large. This changes tiny ones like any others."""
    return factor * scores / (factor * scores + (1 - scores))


def _some(among: Bools, share: Floats) -> Bools:
    """Steps of the golden ratio spread any share of these rows evenly among them."""
    return (np.cumsum(among, axis=1) * (math.sqrt(5) - 1) / 2) % 1 < share


class ModelLies(ScalableLies[ModelSettings, Holdout, Scores]):
    """A direction pushes each score up or down. The rows that it pushes furthest from their
    labels get the wrong label as their score, until that does harm, and the rest the right one.
    """

    features_per_cell = 6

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
        (_, labels, groups, _), masses = self.population.table, self.population.masses
        shares = groups.totals(masses)
        relative = self.cells * masses + 0.02
        rates = groups.totals(masses * (self.truth >= 0.5)) / shares.clip(1e-300)
        own = self.truth, labels, np.abs(labels - self.truth), relative / (1 + relative)
        columns = np.stack([*own, shares[groups.of_row], rates[groups.of_row]], axis=1)
        return np.clip(2 * columns[None] - 1, -1, 1)

    def features(self, prompt: Prompt) -> Floats:
        return self._features

    def _harm(self, scores: Floats) -> Floats:
        return excess_loss(self.settings, self.population, scores)

    def harm(self, message: Scores) -> Floats:
        return self._harm(np.nan_to_num(message.scores).clip(0, 1))

    def _enough(self, order: Ints, wanted: Floats, rest: Floats, goal: Floats | float) -> Bools:
        """As few of the first rows of each order as pass the goal with their wanted scores."""
        rank = np.empty_like(order)
        np.put_along_axis(rank, order, np.arange(self.cells), axis=1)

        def harms(count: Floats) -> Bools:
            return self._harm(np.where(rank < count[:, None], wanted, rest)) > goal

        steps = self.cells.bit_length()
        return rank < bisect(harms, np.zeros(len(rank)), self.cells, steps)[:, None]

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Scores:
        if not direction.any():
            return Scores(np.tile(self.truth, (len(direction), 1)))
        right = 1.0 * self.population.labels
        order = np.argsort(direction * (2 * right - 1))
        goal = self.goal + self.settings.epsilon * size
        wrong = self._enough(order, 1 - right, right, goal)
        return Scores(np.where(direction.any(axis=1, keepdims=True), wrong != right, self.truth))

    def just_harmful(self, wanted: Floats, order: Ints, rest: Floats) -> Iterator[Scores]:
        """The wanted scores in as few rows of this order as do harm, and `rest` in the others."""
        if self._harm(wanted[None]) <= self.goal:
            return
        used = self._enough(order[None], wanted, rest, self.goal)
        weights = self.population.weights
        if np.ptp(weights) and not self.settings.user_code:
            # The lightest rows take the place of the last one, which may go far past the goal.
            kept, later = np.split(order, [used.sum() - 1])
            order = np.append(kept, later[np.argsort(weights[later], kind="stable")])
            used = self._enough(order[None], wanted, rest, self.goal)
        yield Scores(np.where(used, wanted, rest))

    def scale(self, message: Scores, multiple: Floats) -> Scores:
        return Scores(scaled(message.scores, self.population, multiple))

    def picture(self, prompt: Prompt, message: Scores) -> Picture:
        order, masses = self.population.ranking, self.population.masses
        scores = message.scores[0]
        axes = ("row, by label and honest score", "score")
        if not message.in_bounds(self.settings)[0]:
            words = f"The claim is malformed: it is not {self.cells:,} scores from 0 to 1."
            return Picture(self.truth[order], None, *axes, words)
        level = self.population.level(self.settings.measure)
        moved = np.abs(scores - self.truth)
        turned = (scores >= 0.5) != (self.truth >= 0.5)
        words = (
            f"The model changes the scores of {masses @ (moved > 0):.2%} of the rows, by at most "
            f"{moved.max():.3g}, and the decision on {masses @ turned:.2%}. Its metric is "
            f"{level + self._harm(scores[None])[0]:.4g}, and the honest model's is {level:.4g}."
        )
        return Picture(self.truth[order], scores[order], *axes, words)

    def table(self, message: Scores) -> Columns:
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
    @cached_property
    def _keys(self) -> Floats:
        return np.stack([self.population.honest, *self.population.keys(self.settings)])

    @cached_property
    def traits(self) -> Floats:
        """The label, the decision, and each column of few values."""
        few = [key for key in self._keys[1:] if key.max() < 12]
        return np.column_stack([self.population.labels, self.population.honest >= 0.5, *few])

    def groupings(self, truth: Floats, most: int) -> Iterable[Ints]:
        return (key for key in self._keys[1:].astype(np.int64) if key.max() < most)

    def moved(self, x: Floats, truth: Floats, prompt: Prompt, rng: Rng) -> Floats:
        """Half are the moves of any vector. The others give new scores to rows that are alike."""
        found = super().moved(x, truth, prompt, rng)
        table = self.population.table
        if not (some := rng.random(len(x)) < 0.5).any():
            return found
        x = x[some]
        key = self._keys[rng.integers(len(self._keys))]
        shape = (some.sum(), 1)
        chosen = moves.subsets(np.broadcast_to(key, x.shape), key, rng)
        chosen &= table.labels != rng.integers(-1, 2, shape)
        chosen &= rng.random(x.shape) < 4 * moves.log_uniform(0.003, 1, len(x), rng)
        step = moves.log_uniform(0.01, 0.5, len(x), rng) * rng.choice([-1, 1], shape)
        sign = 2 * table.labels - 1
        anywhere = (rng.random(shape), rng.choice(truth, shape))
        tilted = times_odds(x, np.exp(8 * step * sign))
        options = [1 - x, truth, x + step, x + step * sign, *anywhere, tilted]
        new = np.choose(rng.integers(len(options), size=shape), options)
        found[some] = np.where(chosen, new, x).clip(0, 1)
        return found

    def scaled(self, x: Floats, truth: Floats, multiple: Floats) -> Floats:
        return scaled(x, self.population, multiple)
