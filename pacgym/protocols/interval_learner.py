"""The game `interval-learner`: the tightest interval around the positive samples is on trial.

The adversary sends no message. Its whole move is the choice of target and distribution.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from pacgym.arrays import Floats
from pacgym.populations.base import Family
from pacgym.populations.concept import Concept
from pacgym.populations.files import read_line
from pacgym.protocols.game import Game, Guarantee, Script, VerifierSpec
from pacgym.protocols.lies import LieSpace, Picture
from pacgym.protocols.message import Message
from pacgym.protocols.parts import FixedProver, Outcome, Prompt, Verifier
from pacgym.protocols.settings import CellSettings

_BINS = 100


@dataclass(frozen=True, kw_only=True)
class LearnerSettings(CellSettings):
    """n is the number of points in the family `point-masses`, and matters nowhere else."""

    def fitted(self, population: Any) -> Self:
        return replace(self, n=self.n or 100)


@dataclass(frozen=True, eq=False)
class Silence(Message):
    @classmethod
    def shapes(cls, settings: Any) -> tuple[tuple[int, ...], ...]:
        return ()


class TightestFit(Verifier):
    sample: Any

    def receive(self, message: Silence) -> Outcome:
        always = np.ones(self.sample.trials, dtype=np.bool_)
        return Outcome(self.sample.span(), always, always)


def excess_loss(settings: LearnerSettings, population: Concept, span: Floats) -> Floats:
    """Of the closed intervals `span`, where NaN stands for the empty one."""
    ends = np.stack([np.nextafter(span[:, 0], -np.inf), span[:, 1]], axis=1)
    return population.loss(np.nan_to_num(ends)[:, None])


def guarantee(settings: LearnerSettings) -> Guarantee:
    budget = math.ceil(2 / settings.epsilon * math.log(2 / settings.delta))
    return Guarantee.of_learner(budget, lambda samples: 2 * (1 - settings.epsilon / 2) ** samples)


class NoLies(LieSpace):
    """Actions are ignored."""

    features_per_cell = 1
    cells = 1

    @property
    def most_harm(self) -> float:
        return float(self.population.masses[:, 1].sum())

    def features(self, prompt: Prompt) -> Floats:
        return np.full((1, 1, 1), min(self.most_harm, 1))

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Silence:
        return Silence()

    def picture(self, prompt: Prompt, message: Silence | None) -> Picture:
        labels = self.population.quantiles((np.arange(_BINS) + 0.5) / _BINS)[1]
        words = f"There is no message. The target interval has mass {self.most_harm:.4g}."
        return Picture(labels, None, "percentile of x", "label", words)


def _flat(name: str, n: int, epsilon: float, shape: tuple[float, ...]) -> Concept:
    mass = epsilon + (1 - epsilon) * (0.01 + 0.98 * shape[0])
    side = (1 - mass) / 2
    return Concept(name, [0, 1, 2], [1, 2, 3], [[side, 0], [0, mass], [side, 0]])


def _point_masses(name: str, n: int, epsilon: float, shape: tuple[float, ...]) -> Concept:
    x = np.arange(n)
    inside = (n // 4 <= x) & (x < n - n // 4)
    return Concept(name, x, x, np.stack([~inside, inside], axis=1) / n)


def _read(path: Path, settings: LearnerSettings) -> Concept:
    line = read_line(path, settings.x, settings.y, settings.encoding)
    return Concept(line.name, **line.arrays())


GAME = Game(
    name="interval-learner",
    summary="The adversary picks a target interval and a distribution, against the tightest fit.",
    settings=LearnerSettings,
    message=Silence,
    population=Concept,
    families=(
        Family("continuous", "a target with a density, of mass over ε", _flat, (0.5,)),
        Family("point-masses", "n equal points, the middle half in the target", _point_masses),
    ),
    read_population=_read,
    verifiers=(
        VerifierSpec(
            "paper", "the tightest fit to ⌈(2/ε) ln(2/δ)⌉ samples", TightestFit, guarantee
        ),
    ),
    honest=FixedProver(Silence()),
    referee=excess_loss,
    lies=NoLies,
    scripts=(Script("population", "the choice of population alone", lambda *_: [Silence()]),),
    learn_alone=lambda s: guarantee(s).verifier_samples,
    training_samples=lambda s: round(3 / s.epsilon),
)
