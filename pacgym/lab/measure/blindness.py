"""Whether a user's verifier looks at its sample at all."""

import contextlib
from typing import cast

import numpy as np

from pacgym.arrays import Rng
from pacgym.core.play import draw, play
from pacgym.core.setup import Setup
from pacgym.core.threats.mixture import Mixture
from pacgym.errors import InputError
from pacgym.populations.base import Population
from pacgym.populations.categorical import Categorical
from pacgym.populations.records import Records

_TRIALS = 4

BLIND = (
    "The verifier's answers do not depend on its sample: they were the same on samples of other "
    "populations. It cannot be sound where the truth is not known beforehand."
)


def ignores_its_sample(setup: Setup, population: Population, rng: Rng) -> bool:
    """Play the honest prover of one population against samples of others, with the same coins.

    A verifier that passes only claims near a guess of its own holds where that guess is right.
    """
    if setup.built_in_verifier and not setup.code:
        return False
    setup = setup.plain
    population = population.usual[0] if isinstance(population, Mixture) else population
    settings, others = setup.settings, list[Population]()
    for family in setup.game.families:
        for shape in dict.fromkeys([family.shape, *((x,) * len(family.shape) for x in (0.0, 1.0))]):
            with contextlib.suppress(InputError):
                others.append(family.member(settings.size, settings.epsilon, shape))
    others = [each for each in others if setup.admits(each) and _like(each, population)]
    coins, seen = rng.integers(2**63), set()
    for source in [population, *others]:
        sample = draw(setup, source, _TRIALS, rng)
        result = play(setup, population, setup.game.honest, sample, np.random.default_rng(coins))
        seen.add((result.accepted.tobytes(), result.excess.tobytes()))
        if len(seen) > 1:
            return False
    return bool(others)


def _like(one: Population, other: Population) -> bool:
    """Whether a sample of one can stand for a sample of the other, and would differ from it."""
    if isinstance(one, Records) and one.rows.columns != cast(Records, other).rows.columns:
        return False
    pairs = list(zip(one.arrays().values(), other.arrays().values(), strict=True))
    by_cell = isinstance(one, Categorical | Records)
    fits = not by_cell or all(a.shape == b.shape for a, b in pairs)
    return fits and not all(np.array_equal(a, b) for a, b in pairs)
