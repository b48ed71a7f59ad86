"""The honest prover, on the population where it fails most."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from pacgym.agents.search.race import halve, halvings
from pacgym.agents.search.rarity import COUNTABLE
from pacgym.agents.search.target import Spend, Target
from pacgym.arrays import Rng
from pacgym.core.match import Result
from pacgym.core.setup import Setup
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tails import hardest_by_tail
from pacgym.lab.measure.tally import Tally, least_trials
from pacgym.lab.progress import Progress
from pacgym.populations.base import Population


class Score(Protocol):
    """What screening keeps of the honest prover's trials on one population."""

    trials: int

    def add(self, result: Result) -> None: ...

    @property
    def badness(self) -> float: ...


def hardest(
    setup: Setup, scores: Mapping[Population, Score], trials: int, rng: Rng, spend: Spend
) -> list[Target]:
    """The populations, from the worst for the honest prover to the best."""

    def measure(alive: list[Target], each: int) -> None:
        for target in alive:
            for result in target.fresh(setup.game.honest, each, rng, counted=False):
                scores[target.population].add(result)

    def rank(alive: list[Target]) -> list[Target]:
        return sorted(alive, key=lambda target: -scores[target.population].badness)

    targets = [Target(setup, population, spend) for population in scores]
    return halve(targets, trials, measure, rank) if len(targets) > 1 else targets


def screening_trials(setup: Setup, populations: int, trials: int) -> int:
    """Twice the counted trials, up to what lets even the first round tell each one from δ."""
    most = max(60_000, halvings(populations) * populations * least_trials(setup.settings.delta))
    return min(2 * trials, most) if populations > 1 else 0


def play_honest(
    setup: Setup, populations: Sequence[Population], tally: Tally, seed: int, progress: Progress
) -> Tally:
    """Find the population on which the honest prover fails most, then count afresh there."""
    screening = screening_trials(setup, len(populations), tally.planned)
    with progress.stage("honest prover", screening + tally.planned) as spend:
        scores = {population: Tally(0) for population in populations}
        rng = stream(seed, "honest screening")
        worst, *others = hardest(setup, scores, screening, rng, spend)
        tally.screened = min(each.trials for each in scores.values()) if screening else None
        rare = others and scores[worst.population].failed < COUNTABLE and tally.tail_effort
        if rare and (found := hardest_by_tail([worst, *others], rare.work, rng)):
            worst, tally.screened = found, None
        tally.play(worst, setup.game.honest, stream(seed, "completeness"), spend)
        tally.measure_failures(worst, stream(seed, "completeness tail"))
        return tally
