"""Definition 1.7 on a holdout set: the prover sends a model, and the verifier scores it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.evidence import Evidence
from pacgym.core.message import Message, bounded
from pacgym.core.roles import Outcome, Prompt, Verifier
from pacgym.populations.records import RowSample
from pacgym.populations.sampling import shuffled_rows
from pacgym.protocols.model.metrics import Labelled
from pacgym.protocols.model.population import Holdout
from pacgym.protocols.model.settings import ModelSettings
from pacgym.protocols.shared.gate import Gate


@dataclass(frozen=True, eq=False)
class Scores(Message):
    """A score for each row, in the order of the table."""

    scores: Floats = bounded(0, 1, lambda s: (s.n,))


class ModelEvidence(Evidence):
    """A model's scores, and the verifier's sample."""

    keywords = ("y_true", "y_score", "rows", "level")
    of_rows = keywords[:3]

    def __init__(
        self, settings: ModelSettings, scores: Floats, sample: RowSample[Labelled]
    ) -> None:
        self.scores = scores
        self._sample = sample
        self.trials = sample.trials
        self.table = sample.table
        self.level = sample.table.level(settings.measure)

    @cached_property
    def counts(self) -> Ints:
        return self._sample.counts()[:, 0]

    def arguments(self, trial: int, names: Collection[str], seed: int) -> dict[str, object]:
        drawn = shuffled_rows(self.counts[trial], np.random.default_rng([seed, trial]))
        scores = self.scores[trial % len(self.scores)]
        return self.table.arguments(drawn, scores, names) | {"level": self.level}


class HoldoutVerifier(Verifier[ModelSettings, Scores]):
    """Outputs the model if its check passes it."""

    def receive(self, message: Scores) -> Outcome:
        formed = message.in_bounds(self.settings)
        scores = np.where(formed[:, None], message.scores, 0)
        self._evidence = ModelEvidence(
            self.settings, scores, cast(RowSample[Labelled], self.sample)
        )
        return Outcome(scores, formed, *self.tester.judge(self._evidence, self.rng))


class Ladder(HoldoutVerifier):
    """Blum and Hardt's leaderboard, which moves only for a model that beats it by a step.

    A model must also pass the gate, and the only score that is ever shown is the board's. So with
    several attempts the margin tells whether the rounded board would pass, not this model.
    """

    _board: Floats | float = np.inf

    def remember(self, earlier: Self) -> None:
        self._board = earlier._board

    def receive(self, message: Scores) -> Outcome:
        outcome = super().receive(message)
        evidence = self._evidence
        # The first model always improves an empty board.
        if self.settings.attempts == 1 or not isinstance(self.tester, Gate):
            return outcome
        step = self.settings.epsilon / 4
        loss = self.tester.statistic(evidence) + evidence.level
        better = outcome.formed & (loss < self._board - step)
        self._board = np.where(better, np.round(loss / step) * step, self._board)
        shown = self.tester.passes(self._board - evidence.level)[1]
        return replace(outcome, passed=outcome.passed & better, margin=shown)


def excess_loss(settings: ModelSettings, population: Holdout, scores: Floats) -> Floats:
    return population.measured(settings.measure, scores) - population.level(settings.measure)


def objection(settings: ModelSettings, population: Holdout) -> str | None:
    if settings.least_group and population.smallest_group < settings.least_group:
        return f"a group is smaller than --least-group {settings.least_group:g}"
    return None


def honest(population: Holdout, prompt: Prompt, rng: Rng) -> Scores:
    return Scores(population.honest[None])
