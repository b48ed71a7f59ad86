"""The game `realizable`: some labelling of n points is promised to be always right.

The prover sends a labelling, and the verifier accepts it if it errs on no sample. The verifier's
budget does not depend on n, while learning grows with it: the unbounded gap.
"""

import math

import numpy as np

from pacgym.core.game import Game, Script, VerifierSpec
from pacgym.core.settings import PairSettings
from pacgym.populations.base import Family
from pacgym.populations.categorical import Categorical
from pacgym.populations.families import CATEGORICAL, Shape, hidden_labels
from pacgym.protocols.realizable.lies import FlipLies, barely, by_mass
from pacgym.protocols.realizable.protocol import (
    ConsistencyVerifier,
    Labels,
    MemorisingProver,
    errors,
    guarantee,
)
from pacgym.protocols.shared.readers import read_labelled
from pacgym.theory.learning import finite_class_budget


def _noiseless(family: Family[Categorical]) -> Family[Categorical]:
    def make(name: str, n: int, epsilon: float, shape: Shape) -> Categorical:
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
    read_population=read_labelled,
    verifiers=(
        VerifierSpec(
            "paper",
            "accepts a hypothesis that errs on none of ⌈ln(1/δ)/ε⌉ samples",
            ConsistencyVerifier,
            guarantee,
            objection=_noise,
            discreet=True,
        ),
    ),
    honest=MemorisingProver(),
    referee=lambda s, population, labels: errors(population.masses, labels),
    lies=FlipLies,
    scripts=(
        Script("barely", "flips a set of points whose mass is just over ε", barely),
        Script("by-mass", "flips the lightest points, or the heaviest", by_mass),
    ),
    learn_alone=lambda s: finite_class_budget(
        s.size * math.log(2), s.epsilon, s.delta, realizable=True
    ),
    training_steps=80_000,
    training_samples=lambda s: round(1.5 / s.epsilon),
)
