"""The game `shattered` (Theorem 2.1): the class is every labelling of d points."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from pacgym import limits
from pacgym.arrays import Bools, Floats, Rng
from pacgym.options import option
from pacgym.populations.base import Family
from pacgym.populations.categorical import Categorical
from pacgym.populations.families import hidden_labels
from pacgym.populations.files import read_labelled
from pacgym.protocols import selection
from pacgym.protocols.distribution.protocol import DistributionVerifier, EmpiricalProver
from pacgym.protocols.game import Game, Script, VerifierSpec
from pacgym.protocols.lies import Masses
from pacgym.protocols.parts import Prompt
from pacgym.protocols.settings import Settings, pairs_of, sized
from pacgym.protocols.testers import TolerantTester
from pacgym.theory.floors import shattered_floor
from pacgym.theory.learning import finite_class_budget


@dataclass(frozen=True, kw_only=True)
class ShatteredSettings(Settings):
    size_name: ClassVar[str] = "d"

    d: int | None = option(None, "the number of points (default: 2, or the file's)")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_given("d", limits.whole, 1, limits.CELLS // 2)

    @property
    def cells(self) -> int:
        """Cell 2x + y is point x with label y."""
        return 2 * self.size

    def fitted(self, population: Any) -> Self:
        return replace(self, d=sized("d", self.d, 2, population, pairs_of))


def majority(claim: Floats) -> Bools:
    """The cell of each point's claimed majority label. A tie gives label 0."""
    ones = claim[:, 1::2] > claim[:, ::2]
    return np.stack([~ones, ones], axis=2).reshape(claim.shape)


def evened(masses: Floats) -> Floats:
    """The same points, with labels that are fair coins."""
    return np.repeat((masses[::2] + masses[1::2]) / 2, 2)


class ShatteredVerifier(DistributionVerifier):
    def solve(self, claim: Floats) -> Bools:
        return majority(claim)


class LabelsUntested(TolerantTester):
    def statistic(self, claim: Floats, counts: Any) -> Floats:
        return super().statistic(*(each[..., ::2] + each[..., 1::2] for each in (claim, counts)))


class ShatteredLies(selection.SelectionLies):
    choose = staticmethod(majority)

    def level(self, chosen: Bools) -> Floats:
        return np.where(chosen == majority(self.truth[None]), self.truth, evened(self.truth))

    def mildest(self) -> Iterator[Bools]:
        gap = np.abs(self.truth[1::2] - self.truth[::2])
        for order in (np.argsort(gap), np.argsort(-gap)):
            turned = order[: np.searchsorted(np.cumsum(gap[order]), self.goal) + 1]
            yield majority(self.truth[None])[0] ^ np.isin(np.arange(self.cells) // 2, turned)


@dataclass(frozen=True)
class FairCoins:
    """The lower bound's attack: the honest prover, run as if every label were a fair coin.

    A verifier that is complete on fair coins must accept it unless its sample tells the two apart.
    """

    fair: Categorical

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Masses:
        return EmpiricalProver().respond(self.fair, prompt, rng)


def _family(name: str, summary: str, least: float, power: float) -> Family[Categorical]:
    """Point x has weight x^-power, and the bias η starts at `least` times ε."""

    def make(label: str, d: int, epsilon: float, shape: tuple[float, ...]) -> Categorical:
        eta = least * epsilon * (1.01 + shape[0] ** 2) if shape else 0
        return hidden_labels(label, np.arange(1.0, d + 1) ** -power, eta)

    return Family(name, summary, make, (0.2,) if least else ())


PAPER = VerifierSpec(
    "paper",
    "tests the d × 2 table at distance ε/2, and outputs each point's claimed majority",
    ShatteredVerifier,
    selection.guarantee,
)

GAME = Game(
    name="shattered",
    summary="The prover claims the labels of d points; the verifier takes each one's majority.",
    settings=ShatteredSettings,
    message=Masses,
    population=Categorical,
    families=(
        _family("near-fair", "bias 1.05ε: only the worst labellings do harm", 1, 0),
        _family("hidden", "the lower bound's, with bias about 4ε", 4, 0),
        _family("zipf", "the same bias, on points of Zipf mass", 4, 1),
        _family("fair", "every label is a fair coin", 0, 0),
    ),
    read_population=lambda path, s: read_labelled(path, s.x, s.y, s.encoding),
    verifiers=(
        *selection.sound_verifiers(PAPER),
        PAPER.slip("labels-untested", "tests the points' masses only", tester=LabelsUntested),
    ),
    honest=EmpiricalProver(),
    referee=lambda s, p, chosen: selection.regret(p.masses, majority(p.masses[None]), chosen),
    lies=ShatteredLies,
    scripts=(
        *selection.SCRIPTS,
        Script(
            "fair-coins",
            "the honest prover, on labels that are fair coins",
            lambda lies, rng: [FairCoins(Categorical("fair", evened(lies.truth)))],
        ),
    ),
    learn_alone=lambda s: finite_class_budget(
        s.d * math.log(2), s.epsilon, s.delta, realizable=False
    ),
    floor=lambda s: (shattered_floor(s.d, s.epsilon, s.delta) or [None])[0],
    training_samples=lambda s: round(8 * math.sqrt(s.cells) / s.epsilon**2),
)
