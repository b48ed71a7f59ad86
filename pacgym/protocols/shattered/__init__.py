"""The game `shattered` (Theorem 2.1): the class is every labelling of d points."""

import math

import numpy as np

from pacgym.core.game import Game
from pacgym.populations.base import Family
from pacgym.populations.categorical import Categorical
from pacgym.populations.families import Shape, hidden_labels
from pacgym.protocols.shared import selection
from pacgym.protocols.shared.empirical import EmpiricalProver
from pacgym.protocols.shared.fair_coins import fair_coins
from pacgym.protocols.shared.flawed_testers import LabelsUntested
from pacgym.protocols.shared.pools.verifiers import pools
from pacgym.protocols.shared.readers import read_labelled
from pacgym.protocols.shared.simplex import Masses
from pacgym.protocols.shattered.lies import ShatteredLies
from pacgym.protocols.shattered.protocol import PAPER, ShatteredSettings, majority
from pacgym.theory.floors import shattered_floor
from pacgym.theory.learning import finite_class_budget


def _family(name: str, summary: str, least: float, power: float) -> Family[Categorical]:
    """Point x has weight x^-power, and the bias η starts at `least` times ε."""

    def make(label: str, d: int, epsilon: float, shape: Shape) -> Categorical:
        eta = least * epsilon * (1.01 + shape[0] ** 2) if shape else 0
        return hidden_labels(label, np.arange(1.0, d + 1) ** -power, eta)

    return Family(name, summary, make, (0.2,) if least else ())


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
    read_population=read_labelled,
    verifiers=(
        *selection.sound_verifiers(PAPER),
        PAPER.with_flaw("labels-untested", "tests the points' masses only", tester=LabelsUntested),
        *pools(PAPER),
    ),
    honest=EmpiricalProver(),
    referee=lambda s, p, chosen: selection.regret(majority, p.masses, chosen),
    lies=ShatteredLies,
    scripts=(
        *selection.SCRIPTS,
        fair_coins(EmpiricalProver(), lambda lies: Categorical("fair", lies.fair)),
    ),
    learn_alone=lambda s: finite_class_budget(
        s.d * math.log(2), s.epsilon, s.delta, realizable=False
    ),
    floor=lambda s: (shattered_floor(s.d, s.epsilon, s.delta) or [None])[0],
    training_steps=80_000,
    training_samples=lambda s: round(8 * math.sqrt(s.cells) / s.epsilon**2),
)
