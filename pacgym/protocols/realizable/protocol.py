"""The rules of `realizable`."""

import math
from dataclasses import dataclass

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.game import Guarantee
from pacgym.core.message import Message, bounded
from pacgym.core.roles import Outcome, Prompt, Verifier
from pacgym.core.settings import PairSettings
from pacgym.populations.categorical import Categorical
from pacgym.theory.learning import finite_class_budget


@dataclass(frozen=True, eq=False)
class Labels(Message):
    labels: Floats = bounded(0, 1, lambda s: (s.n,), whole=True)
    """0 or 1 for each point."""


def errors(table: Floats | Ints, labels: Floats) -> Floats:
    """How much of a flattened (point, label) table each labelling gets wrong."""
    return np.where(labels == 1, table[..., ::2], table[..., 1::2]).sum(axis=-1)


class ConsistencyVerifier(Verifier):
    def receive(self, message: Labels) -> Outcome:
        formed = message.in_bounds(self.settings)
        mistakes = errors(self.sample.counts()[:, 0], message.labels)
        return Outcome(message.labels, formed, mistakes == 0, 2.0 * mistakes)


class MemorisingProver:
    """The honest prover: it gives each point the label that it saw there, and 0 if it saw none."""

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Labels:
        counts = population.sample(prompt.settings.prover_samples, prompt.trials, rng).counts()
        return Labels((counts[:, 0, 1::2] > 0).astype(np.float64))


def guarantee(settings: PairSettings) -> Guarantee:
    epsilon = settings.epsilon
    delta = settings.delta
    log_class = settings.size * math.log(2)
    budget = max(2, math.ceil(math.log(1 / delta) / epsilon))

    def accuracy(samples: int) -> float:
        return min(epsilon, delta / (2 * samples))

    def completeness(samples: int, own: int) -> float:
        poor = math.exp(min(0, log_class - accuracy(samples) * own))
        return min(1.0, samples * accuracy(samples) + poor)

    own = finite_class_budget(
        log_class, accuracy(settings.samples or budget), delta / 2, realizable=True
    )
    return Guarantee(budget, own, lambda samples: (1 - epsilon) ** samples, completeness)
