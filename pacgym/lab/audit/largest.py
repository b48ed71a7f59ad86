"""Confirms the most harmful lie that is accepted, on fresh trials."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pacgym.agents.attacks.base import Attack, Candidate
from pacgym.agents.search.largest import (
    MOST_TUNING,
    Accepted,
    largest_harm,
    largest_under_threat,
    tuned,
)
from pacgym.agents.search.target import Spend
from pacgym.agents.search.threatened import search_cost
from pacgym.arrays import Rng
from pacgym.core.setup import Setup
from pacgym.lab.audit.effort import Effort, affordable, within
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import Tally, picture
from pacgym.lab.progress import Progress
from pacgym.lab.results import AttackRate, LargestHarm, rate_fields
from pacgym.theory.confidence import CONFIDENCE, clopper_pearson
from pacgym.theory.numerics import least

# The largest of three bounds is reported: from the lie that broke soundness, a safe one and a bold
# one. They share the chance of error of one count.
_CONFIDENCE = 1 - (1 - CONFIDENCE) / 3


class Confirmed(NamedTuple):
    harm: LargestHarm
    lie: Candidate
    wins: AttackRate


def confirm_largest(
    setup: Setup,
    known: Sequence[Candidate],
    attacks: Sequence[Attack],
    effort: Effort,
    seed: int,
    bars: Progress,
) -> Iterator[Confirmed]:
    """Each lie that is confirmed, with its wins; the last is the most harmful.

    A safe lie is counted first, and a bolder one only if that passed.
    """
    rng, trials = stream(seed, "largest harm"), effort.largest_trials
    if setup.budget.capped:  # A search that ended at a sure win has left calls over.
        left = affordable(setup, 2**62) - 2 * effort.trials
        left *= setup.settings.attempts
        trials = max(trials, int(left / search_cost(setup)))
    with bars.stage("searching for most harm", trials) as spend:
        found = most_harmful(setup, known, attacks, trials, effort.trials, rng, spend)
    with bars.stage("confirming it", effort.trials * len(found)) as spend:
        for number, candidate in enumerate(found):
            tally = Tally(affordable(setup, effort.trials), harms=[])
            tally.play(candidate.target, candidate.prover, stream(seed, f"largest {number}"), spend)
            if (passed := confirmed(candidate, tally, seed)) is None:
                return
            yield passed


def most_harmful(
    setup: Setup,
    known: Sequence[Candidate],
    attacks: Sequence[Attack],
    trials: int,
    counted: int,
    rng: Rng,
    spend: Spend,
) -> list[Candidate]:
    """A safe lie and a bolder one, sized so that a count of `counted` trials can confirm them."""
    delta, found, tuning = setup.settings.delta, list[Accepted](), trials * 3 // 10
    # A rate that the noise of the last scaling and that of the count both leave clear of δ.
    settling = np.clip(tuning, 1, MOST_TUNING)
    spread = math.sqrt(delta / counted) + math.sqrt(4 * delta / settling)
    rate = min(delta + 2.5 * spread, (1 + delta) / 2)
    if setup.plain is not setup:
        with within(setup, trials):
            for each in largest_under_threat(setup, attacks, rate, trials, rng, spend):
                found = [*found[-1:], each]
        return [each.candidate for each in found]
    with within(setup, trials * 7 // 10):
        for each in largest_harm(setup, known, attacks, rate, trials * 7 // 10, rng, spend):
            found = [each]
    # The search's own figure is the luckiest of many, so it is measured again.
    with within(setup, tuning):
        if found and found[0].candidate.target.space.moves.continuous:
            safe, bold = tuned(found[0].candidate, rate, tuning * 9 // 10, rng)
            # Where harm does not grow with a lie's size, scaling loses what was found.
            found = [safe, bold] if 0 <= safe.harm <= bold.harm else found
    return [each.candidate for each in found]


def confirmed_harm(tally: Tally, delta: float, confidence: float = CONFIDENCE) -> float | None:
    """The largest h for which the count shows "accepted with harm at least h" to be over δ.

    That is an order statistic of the tally's `harms`, so it is a confidence bound for a quantile,
    and choosing it after the count costs no confidence.
    """
    trials = tally.trials
    enough = least(lambda k: k > trials or clopper_pearson(k, trials, confidence)[0] > delta)
    if not tally.harms or tally.accepted < enough:
        return None
    return float(np.sort(np.concatenate(tally.harms))[-enough])


def confirmed(candidate: Candidate, tally: Tally, seed: int) -> Confirmed | None:
    """The lie with its harm and wins, if this count shows that it passes more often than δ."""
    if (harm := confirmed_harm(tally, candidate.target.setup.settings.delta, _CONFIDENCE)) is None:
        return None
    count = sum(int((each >= harm).sum()) for each in tally.harms or ())
    largest = LargestHarm(
        **rate_fields(count, tally.trials, tally.population),
        excess_loss=harm,
        attack=candidate.attack,
        lie=picture(candidate, stream(seed, "description")).words,
    )
    return Confirmed(largest, candidate, tally.wins(candidate.attack))
