"""The counts that are reported: a frozen prover on fresh, independent trials."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pacgym.agents.arena import Arena, Entrant
from pacgym.agents.race import halve
from pacgym.arrays import Floats, Rng
from pacgym.lab.options import TrialOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import AttackRate, Measurement, Soundness, rate_fields, verdict_fields
from pacgym.populations.base import Population
from pacgym.protocols.lies import Picture, ScalableLies
from pacgym.protocols.parts import Prover
from pacgym.protocols.play import Result
from pacgym.protocols.setup import Setup


def stream(seed: int, purpose: str) -> Rng:
    """Each purpose has a stream of its own, so confirmation never meets what search has seen."""
    key = zlib.crc32(purpose.encode())
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(key,)))


def seeds(seed: int, purpose: str) -> Iterator[int]:
    """A seed for each of many measurements."""
    rng = stream(seed, purpose)
    while True:
        yield int(rng.integers(2**63))


def first_look(trials: int) -> int:
    """Enough of these trials to show a large error."""
    return min(trials, max(400, trials // 20))


def default_trials(setup: Setup) -> int:
    """20,000 at δ = 0.05, more for a smaller δ, and fewer in a game whose trials are very slow."""
    delta, cells = setup.settings.delta, setup.lies(setup.populations[0]).cells
    cost = max(setup.game.trial_cost(setup.settings), cells / 100)
    usual = 20_000 * math.sqrt(0.05 / min(delta, 0.05)) * min(1, 40 / cost)
    return min(10**7, math.ceil(max(usual, 10 / delta)))


def scaled(setup: Setup, effort: int) -> int:
    """A default effort, cut where trials are slow so that the time stays about the same."""
    cells = setup.lies(setup.populations[0]).cells
    return max(
        10, int(effort / setup.game.trial_cost(setup.settings) * min(1, max(0.01, 400 / cells)))
    )


@dataclass
class Tally:
    """Counts that grow as trials are played, and stay if they are interrupted."""

    planned: int
    population: str | None = None
    trials: int = 0
    won: int = 0
    failed: int = 0
    accepted: int = 0
    harmful: int = 0
    formed: int = 0
    excess: float = 0.0

    def add(self, result: Result) -> None:
        self.harmful += int(result.harmful.sum())
        self.formed += int(result.formed.sum())
        # One assignment, so that Ctrl-C cannot fall between the counts.
        self.trials, self.won, self.failed, self.accepted, self.excess = (
            self.trials + len(result.won),
            self.won + int(result.won.sum()),
            self.failed + int(result.failed.sum()),
            self.accepted + int(result.accepted.sum()),
            self.excess + float(result.excess.sum()),
        )

    def play(self, arena: Arena, prover: Prover, rng: Rng, spend: Callable[[int], None]) -> "Tally":
        self.population = arena.population.name
        for result in arena.spending(spend).fresh(prover, self.planned, rng):
            self.add(result)
        return self

    def completeness(self, setup: Setup) -> Measurement:
        return Measurement(
            **rate_fields(self.failed, self.trials, self.population),
            **verdict_fields(self.failed, self.trials, self.planned, setup.settings.delta),
            proven_bound=setup.completeness_bound,
        )

    def soundness(self, setup: Setup, entrant: Entrant | None, rng: Rng) -> Soundness:
        measured = Soundness(
            **rate_fields(self.won, self.trials, self.population),
            **verdict_fields(self.won, self.trials, self.planned, setup.settings.delta),
            proven_bound=setup.soundness_bound,
            attack=entrant.attack if entrant else None,
        )
        if entrant is None or not self.trials:
            return measured
        return replace(
            measured,
            excess_loss=self.excess / max(self.formed, 1),
            acceptance=self.accepted / self.trials,
            nearest=None if self.won else _nearest(entrant, rng),
            lie=picture(entrant, rng).words,
        )

    def wins(self, name: str) -> AttackRate:
        return AttackRate(name=name, **rate_fields(self.won, self.trials, self.population))


def tallies(setup: Setup, options: TrialOptions) -> tuple[Tally, Tally]:
    """Empty counts for the attack and for the honest prover."""
    default = default_trials(setup)
    return Tally(options.trials or default), Tally(options.honest_trials or default)


def picture(entrant: Entrant, rng: Rng) -> Picture:
    """The prover's last message in one trial."""
    result = next(entrant.arena.fresh(entrant.prover, 1, rng))
    return entrant.arena.lies.picture(result.prompt, result.message)


def _nearest(entrant: Entrant, rng: Rng) -> float | None:
    arena = entrant.arena
    if not isinstance(arena.lies, ScalableLies):
        return None
    sample = arena.draw(min(100, arena.chunk), rng)
    result = arena.play(entrant.prover, sample, rng)
    if not result.harmful.any():
        return None
    return float(np.median(arena.reach(result.message, sample, rng, 10)[result.harmful]))


def hardest(
    setup: Setup,
    populations: Sequence[Population],
    trials: int,
    rng: Rng,
    spend: Callable[[int], None],
    observe: Callable[[Result], Floats],
    badness: Callable[[Floats], float],
) -> list[Arena]:
    """The populations, from the worst for the honest prover to the best."""
    seen: dict[Arena, list[Floats]] = {Arena(setup, each, spend): [] for each in populations}

    def measure(alive: list[Arena], each: int) -> None:
        for arena in alive:
            seen[arena] += map(observe, arena.fresh(setup.game.honest, each, rng))

    def rank(alive: list[Arena]) -> list[Arena]:
        return sorted(alive, key=lambda arena: -badness(np.concatenate(seen[arena])))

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
        arenas = hardest(
            setup, populations, screening, rng, spend, lambda r: 1.0 * r.failed, np.mean
        )
        return tally.play(arenas[0], setup.game.honest, stream(seed, "completeness"), spend)
