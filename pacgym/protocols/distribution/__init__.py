"""The game `distribution`: verifying a learned distribution (Example 2.6)."""

import math

import numpy as np

from pacgym.arrays import Floats
from pacgym.core.game import Game
from pacgym.core.settings import CellSettings
from pacgym.populations import families
from pacgym.populations.categorical import Categorical
from pacgym.protocols.distribution import flawed, protocol
from pacgym.protocols.distribution.floor import simulated_floor
from pacgym.protocols.shared.categories import CategoryAdapter
from pacgym.protocols.shared.empirical import EmpiricalProver
from pacgym.protocols.shared.hardened import with_blend
from pacgym.protocols.shared.pools.verifiers import pools
from pacgym.protocols.shared.readers import read_categorical
from pacgym.protocols.shared.simplex import Masses, SimplexLies
from pacgym.protocols.shared.simplex_scripts import SIMPLEX_SCRIPTS
from pacgym.theory.learning import empirical_budget


def _slopes(truth: Floats, estimate: Floats, samples: int) -> tuple[Floats, Floats, Floats]:
    gap = estimate - truth
    slope = np.sign(gap) / 2
    return (slope * gap).sum(axis=-1), -slope, slope


_PLAIN = Game(
    name="distribution",
    summary="The prover claims a distribution on n cells; the loss is its TV from the truth.",
    settings=CellSettings,
    message=Masses,
    population=Categorical,
    families=families.CATEGORICAL,
    read_population=read_categorical,
    party=CategoryAdapter,
    verifiers=(*protocol.SOUND, *flawed.FLAWED, *pools(protocol.PAPER)),
    honest=EmpiricalProver(),
    referee=protocol.excess_loss,
    lies=SimplexLies,
    scripts=SIMPLEX_SCRIPTS,
    learn_alone=lambda settings: empirical_budget(settings.size, settings.epsilon, settings.delta),
    simulated_floor=simulated_floor,
    training_steps=300_000,
    training_samples=lambda settings: round(2 * math.sqrt(settings.size) / settings.epsilon**2),
)
GAME = with_blend(_PLAIN, _slopes)
