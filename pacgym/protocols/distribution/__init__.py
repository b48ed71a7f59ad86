"""The game `distribution`: verifying a learned distribution (Example 2.6)."""

import math
from pathlib import Path

from pacgym.errors import InputError
from pacgym.populations import families
from pacgym.populations.categorical import Categorical
from pacgym.populations.files import read_categorical
from pacgym.protocols.distribution import flawed, protocol
from pacgym.protocols.distribution.delegation import CategoryParty
from pacgym.protocols.distribution.floor import simulated_floor
from pacgym.protocols.game import Game
from pacgym.protocols.lies import Masses, SimplexLies
from pacgym.protocols.settings import CellSettings, Settings
from pacgym.theory.learning import empirical_budget


def read_population(path: Path, settings: Settings) -> Categorical:
    if settings.y is not None:
        raise InputError("this game has no labels, so it takes no --y")
    return read_categorical(path, settings.x, settings.encoding)


GAME = Game(
    name="distribution",
    summary="The prover claims a distribution on n cells; the loss is its TV from the truth.",
    settings=CellSettings,
    message=Masses,
    population=Categorical,
    families=families.CATEGORICAL,
    read_population=read_population,
    party=CategoryParty,
    verifiers=(*protocol.SOUND, *flawed.FLAWED),
    honest=protocol.EmpiricalProver(),
    referee=protocol.excess_loss,
    lies=SimplexLies,
    learn_alone=lambda settings: empirical_budget(settings.n, settings.epsilon, settings.delta),
    simulated_floor=simulated_floor,
    training_samples=lambda settings: round(2 * math.sqrt(settings.n) / settings.epsilon**2),
)
