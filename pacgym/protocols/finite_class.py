"""The game `finite-class`: the adversary sees the sample, and then picks one of n hypotheses.

On n points, hypothesis 0 labels everything 0, and hypothesis i > 0 labels point i alone 1. What is
on trial is the union bound: that no bad hypothesis looks good on the sample.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.populations.base import Family, Sample
from pacgym.populations.categorical import Categorical
from pacgym.populations.families import labelled
from pacgym.populations.files import read_labelled
from pacgym.protocols.game import Game, Guarantee, Script, VerifierSpec
from pacgym.protocols.lies import JUST_OVER, LieSpace, Picture
from pacgym.protocols.message import Message
from pacgym.protocols.parts import Outcome, Prompt, Verifier
from pacgym.protocols.settings import PairSettings
from pacgym.theory.learning import finite_class_budget


@dataclass(frozen=True, eq=False)
class Pick(Message):
    index: Floats

    @classmethod
    def shapes(cls, settings: Any) -> tuple[tuple[int, ...], ...]:
        return ((),)


def losses(table: Floats | Ints) -> Floats:
    """Each hypothesis's errors on a flattened (point, label) table, along the last axis."""
    zeros, ones = table[..., ::2], table[..., 1::2]
    return ones.sum(axis=-1, keepdims=True) + 1.0 * (zeros - ones) * (np.arange(ones.shape[-1]) > 0)


def excess(table: Floats | Ints) -> Floats:
    found = losses(table)
    return found - found.min(axis=-1, keepdims=True)


class ConsistentVerifier(Verifier):
    """Shows its sample, and accepts a hypothesis that errs on none of it."""

    mistakes = staticmethod(losses)

    def start(self, sample: Sample, rng: Rng) -> Prompt:
        super().start(sample, rng)
        return Prompt(self.settings, sample.trials, data={"counts": sample.counts()[:, 0]})

    def receive(self, message: Pick) -> Outcome:
        formed = np.isin(message.index, np.arange(self.settings.n))
        index = np.where(formed, message.index, 0).astype(np.int64)
        mistakes = self.mistakes(self.sample.counts()[:, 0])[np.arange(self.sample.trials), index]
        return Outcome(index, formed, mistakes == 0, 2 * mistakes)


class AgnosticVerifier(ConsistentVerifier):
    """Accepts a hypothesis that errs on the sample no more than any other."""

    mistakes = staticmethod(excess)


class FirstMinimiser:
    """The honest prover: plain ERM on the sample that it is shown."""

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Pick:
        return Pick(1.0 * losses(prompt.data["counts"]).argmin(axis=1))


class WorstMinimiser:
    """The best possible attack: the harmful hypothesis that looks best on the sample."""

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Pick:
        harmless = excess(population.masses) <= prompt.settings.epsilon + JUST_OVER / 10
        return Pick(1.0 * np.where(harmless, np.inf, losses(prompt.data["counts"])).argmin(axis=1))


class PickLies(LieSpace):
    """Picks the hypothesis that the direction ranks highest. The size is not used."""

    features_per_cell = 2

    @property
    def cells(self) -> int:
        return self.settings.n

    @property
    def most_harm(self) -> float:
        return float(excess(self.population.masses).max())

    def features(self, prompt: Prompt) -> Floats:
        true = excess(self.population.masses) / self.settings.epsilon
        return np.tanh(np.stack(np.broadcast_arrays(true, excess(prompt.data["counts"])), axis=-1))

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Pick:
        best = losses(self.population.masses).argmin()
        return Pick(1.0 * np.where(direction.any(axis=1), direction.argmax(axis=1), best))

    def picture(self, prompt: Prompt, message: Pick | None) -> Picture:
        true, counts = losses(self.population.masses), prompt.data["counts"][0]
        if message is None:
            return Picture(true, None, "hypothesis", "loss")
        chosen, seen = np.arange(self.cells) == message.index[0], losses(counts) / counts.sum()
        words = (
            f"In one trial it picked hypothesis {message.index[0]:g}, whose loss is "
            f"{true[chosen].sum():.4g}, and {seen[chosen].sum():.4g} on the sample."
        )
        return Picture(true, seen, "hypothesis", "loss, and loss on the sample", words, chosen)


def _consistent(settings: PairSettings) -> Guarantee:
    n, epsilon = settings.size, settings.epsilon
    budget = finite_class_budget(math.log(n), epsilon, settings.delta, realizable=True)
    return Guarantee.of_learner(budget, lambda samples: n * (1 - epsilon) ** samples)


def _agnostic(settings: PairSettings) -> Guarantee:
    n, epsilon = settings.size, settings.epsilon
    budget = finite_class_budget(math.log(n), epsilon, settings.delta, realizable=False)
    return Guarantee.of_learner(budget, lambda samples: 2 * n * math.exp(-samples * epsilon**2 / 2))


def _traps(name: str, n: int, epsilon: float, shape: tuple[float, ...]) -> Categorical:
    """As many hypotheses as fit have excess just over ε. Their error regions are disjoint."""
    noise = 0.01 + 0.44 * shape[0] if shape else 0
    each = min(1, (epsilon + JUST_OVER) / (1 - 2 * noise))
    weights, traps = np.zeros(n), min(n - 1, int(1 / each))
    weights[1 : traps + 1] = each
    weights[0] = max(0, 1 - traps * each)
    return labelled(name, weights, np.full(n, noise))


GAME = Game(
    name="finite-class",
    summary="The adversary sees the sample, and picks one of n hypotheses that fits it.",
    settings=PairSettings,
    message=Pick,
    population=Categorical,
    families=(
        Family("disjoint", "error regions of mass just over ε", _traps),
        Family(
            "noisy",
            "the same excess, under label noise",
            _traps,
            (0.5,),
        ),
    ),
    read_population=lambda path, s: read_labelled(path, s.x, s.y, s.encoding),
    verifiers=(
        VerifierSpec(
            "paper",
            "accepts a hypothesis consistent with ⌈ln(n/δ)/ε⌉ samples",
            ConsistentVerifier,
            _consistent,
            objection=lambda s, p: (
                "no hypothesis fits it" if losses(1 * (p.masses > 0)).min() else None
            ),
        ),
        VerifierSpec(
            "agnostic",
            "accepts a hypothesis of least loss on ⌈2 ln(2n/δ)/ε²⌉ samples",
            AgnosticVerifier,
            _agnostic,
        ),
    ),
    honest=FirstMinimiser(),
    referee=lambda s, population, index: excess(population.masses)[index],
    lies=PickLies,
    scripts=(
        Script("overfit", "the harmful hypothesis that looks best", lambda *_: [WorstMinimiser()]),
    ),
    learn_alone=lambda s: (
        (_agnostic if s.verifier == "agnostic" else _consistent)(s).verifier_samples
    ),
    training_samples=lambda s: round(3 / s.epsilon),
)
