"""The honest prover, on the population where it fails most."""

from collections.abc import Callable, Sequence

import numpy as np

from pacgym.agents.search.race import halve
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.play import Result
from pacgym.core.setup import Setup
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import Tally
from pacgym.lab.progress import Progress
from pacgym.populations.base import Population


def hardest(
    setup: Setup,
    populations: Sequence[Population],
    trials: int,
    rng: Rng,
    spend: Callable[[int], None],
    observe: Callable[[Result], Floats],
    badness: Callable[[Floats], float],
) -> list[Target]:
    """The populations, from the worst for the honest prover to the best."""
    seen: dict[Target, list[Floats]] = {Target(setup, each, spend): [] for each in populations}

    def measure(alive: list[Target], each: int) -> None:
        for target in alive:
            seen[target] += map(observe, target.fresh(setup.game.honest, each, rng))

    def rank(alive: list[Target]) -> list[Target]:
        return sorted(alive, key=lambda target: -badness(np.concatenate(seen[target])))

    return halve(list(seen), trials, measure, rank) if len(seen) > 1 else list(seen)


def screening_trials(populations: Sequence[Population], trials: int) -> int:
    return min(2 * trials, 60_000) if len(populations) > 1 else 0


def play_honest(
    setup: Setup, populations: Sequence[Population], tally: Tally, seed: int, progress: Progress
) -> Tally:
    """Find the population on which the honest prover fails most, then count afresh there."""
    screening = screening_trials(populations, tally.planned)
    with progress.stage("honest prover", screening + tally.planned) as spend:
        rng = stream(seed, "honest screening")
        targets = hardest(
            setup, populations, screening, rng, spend, lambda r: 1.0 * r.failed, np.mean
        )
        return tally.play(targets[0], setup.game.honest, stream(seed, "completeness"), spend)
