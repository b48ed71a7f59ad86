"""How an audit shares out its trials, so that they fit under a cap on the verifier's calls."""

import math
from collections.abc import Sequence
from functools import partial

from pacgym.agents.search.candidates import Attack
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.rarity import by_tail
from pacgym.agents.search.target import trial_cost
from pacgym.core.setup import Setup
from pacgym.core.testers import TolerantTester
from pacgym.errors import InputError
from pacgym.lab.measure.meter import Meter
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import USUAL_SEARCH, least_trials, scaled
from pacgym.lab.options import AuditOptions, RunOptions, SearchOptions
from pacgym.lies.noise import harm_noise

# The share of a cap on calls that is kept back for annealing, which needs many.
_TAIL_SHARE = 0.6
# On the benchmark, most of the score is had with this many trials.
_FIRST = 40_000
# Against a proof, a search can only find a fault in the code, and such faults are blunt.
_FIRST_IF_PROVEN = 6000
# Unless it is asked for, the largest harm gets this share of those, and counts of so many trials.
HARM_SHARE, _CONFIRMING = 0.2, 1000


def oracle_for(setup: Setup, options: SearchOptions, cells: int = 60_000) -> Oracle:
    """With `--tail`, each race ends by ranking lies of about so many `cells` by their tails."""
    oracle = Oracle(setup, stream(options.seed, "search"))
    if options.tail:
        oracle.rerank = partial(by_tail, rng=oracle.rng, cells=cells)
    return oracle


def search_trials(setup: Setup, options: SearchOptions, attacks: Sequence[Attack]) -> int:
    """Our own compiled statistic scores many lies on one draw for next to nothing.

    Only the default attacks work that way: a learner pays for each trial with a step. Under a
    threat model, the search has one part without it and one with it.
    """
    cheap = (
        setup.built_in_verifier
        and not setup.user_code
        and isinstance(setup.tester, TolerantTester)
        and trial_cost(setup.single) <= 1
        and not harm_noise(setup)
        and all(attack.default for attack in attacks if attack.effort)
    )
    times = (8 if cheap else 1) * (1 if setup.plain is setup else 2)
    return options.search_trials or scaled(setup, times * USUAL_SEARCH, options.tail)


def first_trials(setup: Setup, options: SearchOptions, most: int) -> int:
    """By default a search starts with a part of its trials, and takes more only while it gains."""
    if options.search_trials:
        return most
    if setup.within_delta(setup.soundness_bound) and not options.tail:
        return min(most, _FIRST_IF_PROVEN)
    return max(most // 16, min(most, _FIRST))


def for_harm(meter: Meter, options: AuditOptions, search: int, counts: int) -> tuple[int, int]:
    """The trials of the search for the most harm, and of each count that confirms it."""
    room = left_over(meter, counts)
    planned = meter.lying.planned
    if options.largest_harm:
        return int(room if meter.setup.budget.capped else search), planned
    return int(min(room / 2, HARM_SHARE * search)), int(
        max(10, min(room / 4, planned, _CONFIRMING))
    )


def _calls_per_trial(setup: Setup) -> float:
    """In one attempt, with the calls that a user's tester gets twice."""
    return 1.07 * setup.plain.rounds


def plan(
    meter: Meter, max_calls: int | None, search: int = 0, counts: int = 1, populations: int = 1
) -> None:
    """Cut the trials that were not given to fit the cap, and say what the run will take.

    Beside the `search`, there are so many `counts` of a lie, and `populations` to screen.
    """
    setup, options, lying, honest = meter.setup, meter.options, meter.lying, meter.honest
    # Screening takes twice the trials of the count, and calibration about as many as both.
    honest_cost = (3 if populations > 1 else 1) * (
        1 + (isinstance(options, RunOptions) and options.calibrate)
    )
    setup.budget.cap(max_calls)
    room = (setup.budget.left - meter.reserve) / _calls_per_trial(setup)
    if max_calls:
        meter.annealing = min(meter.annealing, int(_TAIL_SHARE * max(0, room)))
        share = (room - meter.annealing) / (5 if search else 3)

        def fitting(planned: int, cost: float) -> int:
            """It takes up to half as much again, if a count could otherwise never be `held`."""
            enough = min(least_trials(setup.settings.delta), 1.5 * share / cost)
            return min(planned, int(max(1, share / cost, enough)))

        cost = setup.settings.attempts * math.sqrt(counts)
        lying.planned = options.trials or fitting(lying.planned, cost)
        honest.planned = options.honest_trials or fitting(honest.planned, honest_cost)
    if (fixed := _kept(meter, counts) + honest_cost * honest.planned) >= room:
        raise InputError(
            f"--max-calls {max_calls:,} is too few for these trials. Raise it, or lower --trials "
            "and --honest-trials"
        )
    meter.announce()
    meter.bars.forecast(min(room, fixed + search) * _calls_per_trial(setup))


def _kept(meter: Meter, counts: int) -> int:
    """The trials of one attempt that so many counts of a lie take, with its tail and nearness."""
    trials = meter.lying.planned
    return meter.annealing + meter.setup.settings.attempts * (
        counts * trials + min(1000, trials // 4 + 10)
    )


def left_over(meter: Meter, counts: int) -> float:
    """The trials of one attempt that a search may take before so many counts."""
    return max(0, meter.setup.budget.left / _calls_per_trial(meter.setup) - _kept(meter, counts))
