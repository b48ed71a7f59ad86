"""The game `realizable`: some labelling of n points is promised to be always right.

The prover sends a labelling, and the verifier accepts it if it errs on no sample. The verifier's
budget does not depend on n, while learning grows with it: the unbounded gap.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.populations.base import Family
from pacgym.populations.categorical import Categorical
from pacgym.populations.families import CATEGORICAL, hidden_labels
from pacgym.populations.files import read_labelled
from pacgym.protocols.game import Game, Guarantee, Script, VerifierSpec
from pacgym.protocols.lies import JUST_OVER, LieSpace, Picture, mass_features
from pacgym.protocols.message import Message
from pacgym.protocols.parts import Outcome, Prompt, Verifier
from pacgym.protocols.settings import PairSettings
from pacgym.theory.learning import finite_class_budget


@dataclass(frozen=True, eq=False)
class Labels(Message):
    labels: Floats
    """0 or 1 for each point."""

    @classmethod
    def shapes(cls, settings: Any) -> tuple[tuple[int, ...], ...]:
        return ((settings.n,),)


def errors(table: Floats | Ints, labels: Floats) -> Floats:
    """How much of a flattened (point, label) table each labelling gets wrong."""
    return np.where(labels == 1, table[..., ::2], table[..., 1::2]).sum(axis=-1)


class ConsistencyVerifier(Verifier):
    def receive(self, message: Labels) -> Outcome:
        formed = np.asarray(((message.labels == 0) | (message.labels == 1)).all(axis=1))
        mistakes = errors(self.sample.counts()[:, 0], message.labels)
        return Outcome(message.labels, formed, mistakes == 0, 2.0 * mistakes)


class Memoriser:
    """The honest prover: it gives each point the label that it saw there, and 0 if it saw none."""

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Labels:
        counts = population.sample(prompt.settings.prover_samples, prompt.trials, rng).counts()
        return Labels((counts[:, 0, 1::2] > 0).astype(np.float64))


def guarantee(settings: PairSettings) -> Guarantee:
    epsilon, delta, log_class = settings.epsilon, settings.delta, settings.size * math.log(2)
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


class FlipLies(LieSpace):
    """Flips the labels of the points that the direction ranks highest, until that does harm."""

    features_per_cell = 5
    most_harm = 1.0

    def __init__(self, settings: PairSettings, population: Categorical) -> None:
        super().__init__(settings, population)
        zeros, ones = population.masses[::2], population.masses[1::2]
        self.mass, self.labels = zeros + ones, ones > 0

    @property
    def cells(self) -> int:
        return len(self.mass)

    def features(self, prompt: Prompt) -> Floats:
        return mass_features(self.mass)[None]

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Labels:
        order = np.argsort(-direction, axis=1, kind="stable")
        before = np.cumsum(self.mass[order], axis=1) - self.mass[order]
        flipped = np.empty(order.shape, dtype=np.bool_)
        goal = self.settings.epsilon * (1 + size[:, None]) + JUST_OVER
        np.put_along_axis(flipped, order, before < goal, axis=1)
        return Labels(1.0 * (self.labels ^ (flipped & direction.any(axis=1, keepdims=True))))

    def picture(self, prompt: Prompt, message: Labels | None) -> Picture:
        if message is None:
            return Picture(1.0 * self.labels, None, "point", "label")
        wrong = message.labels[0] != self.labels
        words = (
            f"The claim is wrong on {wrong.sum():,} point(s), of mass {self.mass[wrong].sum():.4g}."
        )
        return Picture(1.0 * self.labels, message.labels[0], "point", "label", words)


def _barely(lies: FlipLies, rng: Rng) -> Iterator[Labels]:
    """The chance of passing falls with the error, so the best lie is a subset sum just over ε."""
    tries = max(2, min(2000, 10**6 // lies.cells))
    found = lies.decode(
        Prompt(lies.settings, tries), rng.random((tries, lies.cells)), np.zeros(tries)
    )
    yield found.take([int(errors(lies.population.masses, found.labels).argmin())])


def _by_mass(lies: FlipLies, rng: Rng) -> Iterator[Labels]:
    for sign in (-1, 1):
        yield lies.decode(Prompt(lies.settings, 1), sign * lies.mass[None], np.zeros(1))


def _noiseless(family: Family[Categorical]) -> Family[Categorical]:
    def make(name: str, n: int, epsilon: float, shape: tuple[float, ...]) -> Categorical:
        return hidden_labels(name, family.make(name, n, epsilon, shape).masses, 1)

    return Family(family.name, family.summary, make, family.shape)


def _noise(settings: PairSettings, population: Categorical) -> str | None:
    both = np.minimum(population.masses[::2], population.masses[1::2]) > 0
    return f"{both.sum():,} of its points have both labels" if both.any() else None


GAME = Game(
    name="realizable",
    summary="The prover sends a labelling of n points; the verifier looks for a mistake in it.",
    settings=PairSettings,
    message=Labels,
    population=Categorical,
    families=tuple(map(_noiseless, CATEGORICAL)),
    read_population=lambda path, s: read_labelled(path, s.x, s.y, s.encoding),
    verifiers=(
        VerifierSpec(
            "paper",
            "accepts a hypothesis that errs on none of ⌈ln(1/δ)/ε⌉ samples",
            ConsistencyVerifier,
            guarantee,
            objection=_noise,
        ),
    ),
    honest=Memoriser(),
    referee=lambda s, population, labels: errors(population.masses, labels),
    lies=FlipLies,
    scripts=(
        Script("barely", "flips a set of points whose mass is just over ε", _barely),
        Script("by-mass", "flips the lightest points, or the heaviest", _by_mass),
    ),
    learn_alone=lambda s: finite_class_budget(
        s.n * math.log(2), s.epsilon, s.delta, realizable=True
    ),
    training_samples=lambda s: round(1.5 / s.epsilon),
)
