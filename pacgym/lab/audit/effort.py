"""How an audit shares out its trials, so that they fit under a cap on the verifier's calls."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from pacgym.agents.attacks.base import Attack
from pacgym.agents.search.suite import SCRIPTS_SHARE, calls_for
from pacgym.agents.search.target import trial_cost
from pacgym.agents.search.threatened import search_cost
from pacgym.core.fixed_test import why_no_test
from pacgym.core.noise import harm_noise
from pacgym.core.setup import Setup
from pacgym.core.testers import TolerantTester
from pacgym.errors import InputError
from pacgym.lab.measure.calibration import calibration_trials
from pacgym.lab.measure.honest import screening_trials
from pacgym.lab.measure.tally import USUAL_SEARCH, Tally, least_trials, per_block, scaled, tallies
from pacgym.lab.measure.warnings import announce
from pacgym.lab.options import AuditOptions, ReplayOptions
from pacgym.lab.progress import Progress

# Trials that look for a verifier that ignores its sample, and for one that reveals it.
_SPARE, _SPARE_WITH_PROMPTS = 60, 120
# The most of a cap on calls that annealing takes.
_TAIL_SHARE = 0.6


@dataclass(frozen=True)
class Effort:
    """In trials."""

    trials: int
    honest_trials: int
    search_trials: int = 0
    largest_trials: int = 0
    """For the search of `--largest-harm`."""
    others: int = 0
    """Of one attempt: for screening populations, counting named provers and describing the lie."""
    tail_calls: int = 0
    """For annealing, with the runs that rank the best lies."""
    whole_suite: bool = False
    """Whether any attack searches, beyond the scripts."""


def default_search(setup: Setup, attacks: Sequence[Attack]) -> int:
    """Our own compiled statistic scores many lies on one draw for next to nothing.

    Only the default attacks work that way: a learner pays for each trial with a step.
    """
    cheap = (
        setup.built_in_verifier
        and not setup.user_code
        and isinstance(setup.tester, TolerantTester)
        and trial_cost(setup.single) <= 1
        and not harm_noise(setup)
        and all(attack.default for attack in attacks if attack.effort)
    )
    return scaled(setup, USUAL_SEARCH * (8 if cheap else 1))


def calls_per_trial(setup: Setup) -> float:
    return calls_for(setup, 1000) / 1000


def _spare(setup: Setup) -> int:
    spare = _SPARE if setup.plain.rounds == 1 else _SPARE_WITH_PROMPTS
    return spare + 2 * (setup.settings.attempts - 1)


def _room(setup: Setup, max_calls: int, tail: int) -> tuple[float, int]:
    """The trials of one attempt that a cap leaves for counts and search, and those for a tail."""
    room = max_calls / calls_per_trial(setup.single) - _spare(setup)
    tail = min(tail, int(_TAIL_SHARE * room))
    return room - tail, tail


def _describing(trials: int) -> int:
    return min(1000, trials // 4 + 10)


def plan_replay(setup: Setup, own: ReplayOptions, lying: Tally, honest: Tally) -> Effort:
    tail = lying.tail_effort.calls if lying.tail_effort and not why_no_test(setup) else 0
    trials, honest_trials, attempts = lying.planned, honest.planned, setup.settings.attempts
    if own.max_calls is not None:
        room, tail = _room(setup, own.max_calls, tail)
        honest_trials = own.honest_trials or min(honest_trials, max(1, int(0.3 * room)))
        left = (room - honest_trials) / attempts
        trials = own.trials or min(trials, max(1, int(0.8 * (left - 10))))
        if trials + _describing(trials) > left:
            raise InputError(
                f"--max-calls {own.max_calls:,} is too few for these trials. Raise it, or lower "
                "--trials and --honest-trials"
            )
    return Effort(trials, honest_trials, tail_calls=tail)


def plan(
    setup: Setup, own: AuditOptions, attacks: Sequence[Attack], populations: int, named: int
) -> Effort:
    lying, honest_tally = tallies(setup, own)
    trials, honest = lying.planned, honest_tally.planned
    search = own.search_trials or per_block(setup, default_search(setup, attacks), own.tail)
    tail = lying.tail_effort.calls * 4 // 3 if lying.tail_effort and not why_no_test(setup) else 0
    attempts, cost = setup.settings.attempts, search_cost(setup) * (1 + own.largest_harm)
    counts = 1 + named * (named > 1) + 2 * own.largest_harm
    if own.max_calls is not None:
        room, tail = _room(setup, own.max_calls, tail)
        least = least_trials(setup.settings.delta)

        def share(part: float) -> int:
            return max(1, int(max(part * room, min(least, 1.5 * part * room))))

        trials = own.trials or min(
            trials, share((0.2 if counts == 1 else 0.33) / counts / attempts)
        )
        honest = own.honest_trials or min(
            honest, share((0.07 if populations > 1 else 0.15) / (1 + own.calibrate))
        )
    others = screening_trials(setup, populations, honest) + attempts * (
        (counts - 1) * trials + _describing(trials)
    )
    if own.max_calls is not None:
        if own.calibrate:
            tuning = calibration_trials(setup, honest)
            others += screening_trials(setup, populations, tuning) + tuning * min(2, populations)
        fixed = attempts * trials + honest + others
        left = int((room - fixed) / cost)
        if left < 1:
            short = (fixed + cost - room) * calls_per_trial(setup.single)
            needed = math.ceil(own.max_calls + short / (1 - _TAIL_SHARE * own.tail))
            raise InputError(
                f"--max-calls {own.max_calls:,} leaves no call for the search: these trials take "
                f"about {needed:,}. Raise it, or lower --trials and --honest-trials"
            )
        search = min(search, left)
    whole_suite = any(attack.effort for attack in attacks)
    return Effort(trials, honest, search, search * own.largest_harm, others, tail, whole_suite)


def sparing(setup: Setup) -> AbstractContextManager[None]:
    """A block that ends while the cap still has the calls that judging a verdict takes."""
    return setup.budget.allowed(setup.budget.most - _spare(setup) * setup.plain.rounds)


def within(setup: Setup, trials: int) -> AbstractContextManager[None]:
    """A block that ends, under a cap, when it has made the calls of a search of so many trials."""
    calls = trials * search_cost(setup) * calls_per_trial(setup.single)
    return setup.budget.allowed(calls if setup.budget.capped else math.inf)


def affordable(setup: Setup, trials: int) -> int:
    """These trials, or as many as the calls that are left allow."""
    return max(1, int(min(trials, (setup.budget.left - setup.rounds) / calls_per_trial(setup))))


def begin(
    setup: Setup, effort: Effort, lying: Tally, honest: Tally, max_calls: int | None, bars: Progress
) -> None:
    """Put a plan into effect, and say what it cannot show and how long it will take."""
    lying.planned, honest.planned = effort.trials, effort.honest_trials
    announce(setup, (lying, honest), bars)
    setup.budget.cap(max_calls)
    bars.on_work = _Estimate(setup, effort, bars)


class _Estimate:
    """Says once how long an audit will take, from the calls that its tester has had so far."""

    def __init__(self, setup: Setup, effort: Effort, bars: Progress) -> None:
        self._setup, self._effort, self._bars = setup, effort, bars
        self._said = False

    def __call__(self) -> None:
        setup, effort, code = self._setup, self._effort, self._setup.code
        if self._said or code is None or setup.budget.seconds < 0.2:
            return
        self._said, each = True, setup.budget.seconds / max(setup.budget.spent - 1, 1)
        fixed = (
            setup.settings.attempts * effort.trials
            + effort.honest_trials
            + effort.others
            + effort.tail_calls
            + 0.7 * effort.largest_trials
        )
        seconds = calls_per_trial(setup.single) * each / setup.workers
        least, most = (
            seconds * (fixed + share * search_cost(setup) * effort.search_trials)
            for share in (SCRIPTS_SHARE, 0.8 if effort.whole_suite else SCRIPTS_SHARE)
        )
        if most < 30:
            return
        fewer = "--max-calls" if effort.search_trials else "fewer --trials and --honest-trials,"
        sooner = f", or {_duration(least)} if a script always wins" if least < most / 1.3 else ""
        self._bars.note(
            f"{code.name} takes about {1000 * each:.2g} ms a call, so this run takes about "
            f"{_duration(most)}{sooner}. To shorten it, give {fewer} or --workers, or write a "
            "batched tester. Ctrl-C keeps what has been found.",
            always=True,
        )


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:,.0f} minutes"
