"""The honest prover, on the population where it fails most."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.race import halve, halvings
from pacgym.agents.search.rarity import COUNTABLE
from pacgym.agents.search.target import Target
from pacgym.core.setup import Setup
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tails import hardest_by_tail, honest_tail
from pacgym.lab.measure.tally import Tally, least_trials
from pacgym.lab.progress import Progress
from pacgym.populations.base import Population


def screening_trials(setup: Setup, populations: int, trials: int, brief: bool = False) -> int:
    """Twice the counted trials, up to what lets even the first round tell each one from δ."""
    most = max(
        0 if brief else 60_000,
        halvings(populations) * populations * least_trials(setup.settings.delta),
    )
    return min(2 * trials, most) if populations > 1 else 0


def hardest(
    setup: Setup,
    populations: Sequence[Population],
    trials: int,
    error: Callable[[Target, int], float],
) -> dict[Target, float]:
    """The populations from the worst to the best, each with the `error` of its last trials."""
    errors = {Target(setup, population): 0.0 for population in populations}

    def play(alive: list[Target], each: int) -> None:
        errors.update((target, error(target, each)) for target in alive)

    if not trials:
        return errors
    order = halve([*errors], trials, play, lambda alive: sorted(alive, key=lambda t: -errors[t]))
    return {target: errors[target] for target in order}


def play_honest(
    setup: Setup, populations: Sequence[Population], tally: Tally, seed: int, bars: Progress
) -> Tally:
    """Find the population on which the honest prover fails most, then count afresh there."""
    if setup.game.rate:
        setup = setup.game.rate.for_completeness(replace(setup, populations=tuple(populations)))
        populations = setup.populations
    brief = bool(tally.until_held) or setup.within_delta(setup.completeness_bound)
    screening = screening_trials(setup, len(populations), tally.planned, brief)
    rng = stream(seed, "honest screening")
    honest = setup.game.honest

    def failures(target: Target, trials: int) -> int:
        tally.screened = tally.screened or trials
        return Tally(trials).count(Candidate("honest", target, honest), rng, counted=False).failed

    with bars.stage("honest prover", screening + tally.planned, setup):
        failed = hardest(setup, populations, screening, failures)
        worst, *others = failed
        rare = others and tally.tail_work and failed[worst] < COUNTABLE
        if rare and (found := hardest_by_tail([*failed], tally.tail_work, rng)):
            worst = found
            tally.screened = None
        tally.count(Candidate("honest", worst, honest), stream(seed, "completeness"))
        if tally.tail_work:
            tally.tail = honest_tail(worst, tally.tail_work, stream(seed, "completeness tail"))
    return tally
