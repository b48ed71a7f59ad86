"""A lie that depends on what the verifier reveals."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pacgym.agents.search.array_prover import ArrayProver
from pacgym.arrays import Bools, Floats, Rng
from pacgym.core.message import Message
from pacgym.core.roles import FixedProver, Prompt, Prover
from pacgym.theory.line_search import bisect
from pacgym.threats.referee import Referee

# A rule's lie is scaled by e to the power of at most this, either way.
_LOG_RANGE, _STEPS = 6, 15
_TURNS = 20


def _hidden(lie: Floats, sums: Floats | None) -> Floats:
    """Much like each lie, with no entry much larger, but 0 in these sums and in its total."""
    if sums is None:
        return lie
    size, share = np.abs(lie)[:, None], np.sign(lie)[..., None]
    sums = np.pad(sums, ((0, 0), (0, 1), (0, 0)), constant_values=1) * size
    inverse = np.linalg.pinv(sums)
    # Each turn pushes more entries to their limits, and then makes the sums 0 again.
    for _ in range(_TURNS):
        share = np.clip(1.5 * share, -1, 1)
        share -= inverse @ (sums @ share)
    return size[:, 0] * share[..., 0]


@dataclass(frozen=True, eq=False)
class Rule(ArrayProver):
    """Adds to the honest message of each round a lie that it works out from the prompt."""

    plan: Floats
    """(rounds or 1, entries): the lie that it starts from."""
    mix: Floats = field(default_factory=lambda: np.eye(5)[0])
    """The weights of the plan; the plan where the reading is over 0; the plan's sizes with the
    reading's signs; the reading itself; and the way to the middle of the bounds."""
    reading: Floats = field(default_factory=partial(np.zeros, (3, 1)))
    """For each entry: which of the `numbers` it reads, that number's usual value, and a weight."""
    cases: Floats = field(default_factory=partial(np.zeros, (0, 2)))
    """Each has a place among the `numbers` and then their negatives, a threshold, and a change.
    The last whose number is over its threshold adds its change."""
    hidden_from: Floats = field(default_factory=partial(np.zeros, 0))
    """The place of a shown array, if the lie is to change none of its `sums`."""
    picks: Floats = field(default_factory=partial(np.zeros, ()))
    """If over 0, the reading takes so many of its highest entries to their far bounds instead."""
    multiple: Floats = field(default_factory=partial(np.ones, ()))
    """Of the whole lie. NaN asks for the least that does harm, which is found for each prompt."""

    stored_as, adaptive = "rule.", True

    def arrays_shown(self, prompt: Prompt) -> list[Floats]:
        """With a row for each trial: the round, and each array that is shown, filled up with zeros.

        An array of whole numbers may name entries, so it is followed by how often it names each.
        """
        parts, entries = [np.full((prompt.trials, 1), prompt.round)], self.plan.shape[1]
        for name, example in self.target.revealed.items():
            parts.append(part := np.zeros((prompt.trials, size := example.size)))
            if name in prompt.data:
                given = np.reshape(prompt.data[name], (len(prompt.data[name]), -1))[:, :size]
                part[:, : given.shape[1]] = given
            if example.dtype.kind in "iu":
                named = np.zeros((prompt.trials, entries + 1))
                places = np.where((part >= 0) & (part < entries), part, entries).astype(int)
                np.add.at(named, (np.arange(len(part))[:, None], places), 1)
                parts.append(named[:, :-1])
        return parts

    def numbers(self, prompt: Prompt) -> Floats:
        """The same, side by side."""
        return np.nan_to_num(np.hstack(self.arrays_shown(prompt)))

    def sums(self, prompt: Prompt, place: int) -> Floats | None:
        """(trials, sums, entries): the weights of the sums that a shown array may stand for.

        Those are its rows or, if it gives each entry one of a few labels, each label's entries.
        """
        array, entries = prompt.data.get([*self.target.revealed][place]), self.plan.shape[1]
        if array is None or entries not in array.shape[1:]:
            return None
        if array.ndim == 2 and len(labels := np.unique(array)) <= entries / 2:
            return 1.0 * (array[:, None] == labels[:, None])
        array = np.moveaxis(array, -1 - array.shape[::-1].index(entries), -1)
        return np.nan_to_num(1.0 * array).reshape(len(array), -1, entries)

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        box, numbers = self.target.space.box, self.numbers(prompt)
        truth, plan = (
            self.target.lies.true_message(prompt).flat(),
            self.plan[prompt.round % len(self.plan)],
        )
        places, usual, weight = self.reading
        read = weight * (numbers[:, places.astype(int)] - usual)
        if self.picks:
            rank = np.where(weight, -read, np.inf).argsort(kind="stable").argsort()
            read = np.where(rank < self.picks, box.far(truth) - truth, 0)
        middle = box.clipped(np.nan_to_num([box.low / 2 + box.high / 2], posinf=0, neginf=0))
        terms = plan, plan * (read > 0), np.abs(plan) * np.sign(read), read, middle - truth
        lie = sum(map(np.multiply, self.mix, terms))
        added, signed = np.zeros_like(lie), np.hstack([numbers, -numbers])
        for case in self.cases:
            added[signed[:, int(case[0])] > case[1]] = case[2:]
        lie += added
        for place in self.hidden_from:
            lie = _hidden(lie, self.sums(prompt, int(place)))
        for part in (s for s, bounds in zip(box.slices, box.fields, strict=True) if bounds.total):
            size = np.abs(lie[:, part])
            lie[:, part] -= (
                size * (lie[:, part].sum(axis=1) / size.sum(axis=1).clip(1e-300))[:, None]
            )

        def message(multiple: Floats) -> Message:
            return box.message(box.clipped(truth + np.reshape(multiple, (-1, 1)) * lie))

        if not np.isnan(self.multiple):
            return message(self.multiple)
        return message(
            self._least(lambda each: self._harmful(FixedProver(message(each)), len(lie), 1))
        )

    def _harmful(self, prover: Prover, trials: int, draws: int) -> Bools:
        referee = Referee(self.target.setup, self.target.population)
        return referee.harm(prover, trials, draws=draws) > self.target.space.goal

    def _least(self, harmful: Callable[[Floats], ArrayLike]) -> Floats:
        return np.exp(bisect(lambda log: harmful(np.exp(log)), -_LOG_RANGE, _LOG_RANGE, _STEPS))

    def sized(self) -> Self | None:
        """The same rule at the least size that does harm, if any size mostly does."""

        def harmful(multiple: Floats) -> bool:
            return bool(self._harmful(replace(self, multiple=multiple), 4, 4).mean() > 0.5)

        if not any(map(harmful, np.exp([_LOG_RANGE, 1]))):
            return None
        return replace(
            self,
            multiple=np.array(np.nan) if self.target.setup.rounds == 1 else self._least(harmful),
        )
