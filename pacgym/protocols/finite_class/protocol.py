"""The rules of `finite-class`."""

import math
from dataclasses import dataclass

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.game import Guarantee
from pacgym.core.message import Message, bounded
from pacgym.core.roles import Outcome, Prompt, Verifier
from pacgym.populations.base import Sample
from pacgym.populations.categorical import Categorical
from pacgym.protocols.finite_class.settings import ClassSettings
from pacgym.theory.learning import finite_class_budget


@dataclass(frozen=True, eq=False)
class Pick(Message):
    index: Floats = bounded(0, lambda s: s.count - 1, whole=True)


class ConsistentVerifier(Verifier[ClassSettings, Pick]):
    """Shows its sample, and accepts a hypothesis that errs on none of it."""

    def mistakes(self, counts: Ints) -> Floats:
        return self.settings.losses(counts)

    def start(self, sample: Sample, rng: Rng) -> Prompt:
        super().start(sample, rng)
        return Prompt(self.settings, sample.trials, data={"counts": sample.counts()[:, 0]})

    def receive(self, message: Pick) -> Outcome:
        formed = message.in_bounds(self.settings)
        index = np.where(formed, message.index, 0).astype(np.int64)
        mistakes = self.mistakes(self.sample.counts()[:, 0])[np.arange(self.sample.trials), index]
        return Outcome(index, formed, mistakes == 0, 2 * mistakes)


class AgnosticVerifier(ConsistentVerifier):
    """Accepts a hypothesis that errs on the sample no more than any other."""

    def mistakes(self, counts: Ints) -> Floats:
        return self.settings.excess(counts)


class FirstMinimiser:
    """The honest prover: plain ERM on the sample that it is shown."""

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Pick:
        return Pick(1.0 * prompt.settings.losses(prompt.data["counts"]).argmin(axis=1))


def budget(settings: ClassSettings, *, agnostic: bool) -> int:
    log_class = math.log(settings.count)
    return finite_class_budget(log_class, settings.epsilon, settings.delta, realizable=not agnostic)


def consistent_guarantee(s: ClassSettings) -> Guarantee:
    return Guarantee.of_learner(budget(s, agnostic=False), lambda m: s.count * (1 - s.epsilon) ** m)


def agnostic_guarantee(s: ClassSettings) -> Guarantee:
    return Guarantee.of_learner(
        budget(s, agnostic=True), lambda m: 2 * s.count * math.exp(-m * s.epsilon**2 / 2)
    )
