"""The game `interval-learner`: the tightest interval around the positive samples is on trial.

The adversary sends no message. Its whole move is the choice of target and distribution.
"""

import numpy as np

from pacgym.core.game import Game, Script, VerifierSpec
from pacgym.core.roles import FixedProver
from pacgym.populations.base import Family
from pacgym.populations.concept import Concept
from pacgym.populations.families import Shape
from pacgym.protocols.interval_learner.lies import NoLies
from pacgym.protocols.interval_learner.protocol import (
    EmptyMessage,
    LearnerSettings,
    TightestFit,
    excess_loss,
    guarantee,
)
from pacgym.protocols.shared.readers import read_line
from pacgym.tables.source import Source


def _flat(name: str, n: int, epsilon: float, shape: Shape) -> Concept:
    mass = epsilon + (1 - epsilon) * (0.01 + 0.98 * shape[0])
    side = (1 - mass) / 2
    return Concept(name, [0, 1, 2], [1, 2, 3], [[side, 0], [0, mass], [side, 0]])


def _point_masses(name: str, n: int, epsilon: float, shape: Shape) -> Concept:
    x = np.arange(n)
    inside = (n // 4 <= x) & (x < n - n // 4)
    return Concept(name, x, x, np.stack([~inside, inside], axis=1) / n)


def _read(source: Source, settings: LearnerSettings) -> Concept:
    line = read_line(source, settings)
    concept = Concept(line.name, **line.arrays())
    concept.warnings = line.warnings
    return concept


GAME = Game(
    name="interval-learner",
    summary="The adversary picks a target interval and a distribution, against the tightest fit.",
    settings=LearnerSettings,
    message=EmptyMessage,
    population=Concept,
    families=(
        Family("continuous", "a target with a density, of mass over ε", _flat, (0.5,)),
        Family("point-masses", "n equal points, the middle half in the target", _point_masses),
    ),
    read_population=_read,
    verifiers=(
        VerifierSpec(
            "paper",
            "the tightest fit to ⌈(2/ε) ln(2/δ)⌉ samples",
            TightestFit,
            guarantee,
            discreet=True,
        ),
    ),
    honest=FixedProver(EmptyMessage()),
    referee=excess_loss,
    lies=NoLies,
    scripts=(Script("population", "the choice of population alone", lambda *_: [EmptyMessage()]),),
    learn_alone=lambda s: guarantee(s).verifier_samples,
    training_steps=10_000,
    training_samples=lambda s: round(3 / s.epsilon),
)
