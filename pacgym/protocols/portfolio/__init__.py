"""The game `portfolio` (Example 2.5): choose n of 2n items; the loss is the mass left out."""

import math

import numpy as np

from pacgym.arrays import Floats
from pacgym.core.game import Game
from pacgym.core.settings import PairSettings
from pacgym.populations import families
from pacgym.populations.base import Family
from pacgym.populations.categorical import Categorical
from pacgym.populations.families import Shape
from pacgym.protocols.portfolio.delegation import PortfolioAdapter
from pacgym.protocols.portfolio.flawed import FullDistance
from pacgym.protocols.portfolio.lies import PortfolioLies
from pacgym.protocols.portfolio.protocol import PAPER, heaviest
from pacgym.protocols.shared import selection
from pacgym.protocols.shared.empirical import EmpiricalProver
from pacgym.protocols.shared.hardened import with_blend
from pacgym.protocols.shared.pools.verifiers import pools
from pacgym.protocols.shared.readers import read_categorical
from pacgym.protocols.shared.simplex import Masses
from pacgym.tables.source import Source
from pacgym.theory.learning import empirical_budget


def _read_population(source: Source, settings: PairSettings) -> Categorical:
    """Items of no mass make up the 2n, as they do in a claim."""
    read = read_categorical(source, settings)
    items = len(read.masses)
    spare = max(2 * (settings.n or 2) - items, items % 2)
    padded = Categorical(read.name, np.pad(read.masses, (0, spare)))
    padded.warnings = read.warnings
    return padded


def _two_level(name: str, n: int, epsilon: float, shape: Shape) -> Categorical:
    # The worst choice has excess η.
    return families.hidden_labels(name, np.ones(n), epsilon * (1.01 + shape[0] ** 2))


def _slopes(truth: Floats, estimate: Floats, samples: int) -> tuple[Floats, Floats, Floats]:
    """Regret is a step function. Its slope is that of a choice which is blurred near the border."""
    chosen = heaviest(estimate)
    border = np.where(chosen, estimate, np.inf).min(axis=-1, keepdims=True)
    width = 0.4 * np.sqrt((border + 1 / samples) / samples)
    near = (1 - np.tanh((estimate - border) / width) ** 2) / (2 * width)
    # An item that enters the choice pushes out one of the others near the border.
    pushed = (near * truth).sum(axis=-1, keepdims=True) / near.sum(axis=-1, keepdims=True)
    missed = 1.0 * heaviest(truth) - chosen
    return (missed * truth).sum(axis=-1), missed, near * (pushed - truth)


_PLAIN = Game(
    name="portfolio",
    summary="The prover claims a distribution on 2n items; the verifier takes the n heaviest.",
    settings=PairSettings,
    message=Masses,
    population=Categorical,
    families=(
        Family("two-level", "half the items are a little heavier", _two_level, (0.2,)),
        *map(families.doubled, families.CATEGORICAL),
    ),
    read_population=_read_population,
    party=PortfolioAdapter,
    verifiers=(
        *selection.sound_verifiers(PAPER),
        PAPER.with_flaw("full-distance", "tests at ε, not ε/2", tester=FullDistance),
        *pools(PAPER),
    ),
    honest=EmpiricalProver(),
    referee=lambda s, p, chosen: selection.regret(heaviest, p.masses, chosen),
    lies=PortfolioLies,
    scripts=selection.SCRIPTS,
    learn_alone=lambda s: empirical_budget(s.cells, s.epsilon / 2, s.delta),
    hard_to_learn=(
        Family(
            "faint",
            "half the items are heavier by 2ε to 8ε",
            lambda name, n, epsilon, shape: _two_level(name, n, (2 + 6 * shape[0]) * epsilon, (0,)),
            (0.3,),
        ),
    ),
    training_steps=240_000,
    training_samples=lambda s: round(8 * math.sqrt(s.cells) / s.epsilon**2),
    trial_cost=lambda s: 3,
)
GAME = with_blend(_PLAIN, _slopes, leeway=1.8)
