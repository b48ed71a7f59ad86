"""Notes beside a result that is right. Whatever puts a verdict in doubt is a reason instead."""

import math
from collections.abc import Sequence

from pacgym import limits
from pacgym.core.fixed_test import why_no_test
from pacgym.core.setup import Setup
from pacgym.lab.measure.tally import NEAR_MISS, USUAL_TRIALS, Tally, default_trials, least_trials
from pacgym.lab.progress import Progress
from pacgym.lab.results import Measurement, Soundness

_POINTER = "In audit, replay and frontier, --tail measures errors that are too rare to count."


def unreachable(delta: float) -> str:
    return (
        f"No error can be held at δ = {delta:g}: that takes {least_trials(delta):,} trials, and "
        f"the limit is {limits.TRIALS:,}. The trials can only show that one is violated. "
        + _POINTER
    )


def announce(setup: Setup, tallies: Sequence[Tally], progress: Progress) -> None:
    """Say at the start what the planned trials cannot show."""
    delta, least = setup.settings.delta, least_trials(setup.settings.delta)
    if any(tally.tail_effort for tally in tallies):
        if why := why_no_test(setup):
            progress.note(f"No tail method applies: {why}.", always=True)
    elif least > limits.TRIALS:
        progress.note(unreachable(delta), always=True)
    elif (planned := min(tally.planned for tally in tallies)) < least:
        progress.note(
            f"An error cannot be held at δ = {delta:g} on {planned:,} trials: that takes "
            f"{least:,}." + f" {_POINTER}" * (least > USUAL_TRIALS),
            always=planned == default_trials(setup),
        )


def _about_tail(name: str, flag: str, measured: Measurement) -> list[str]:
    if (tail := measured.tail) is None:
        return []
    if tail.method is None:
        return [f"No tail method applies to {name}: {tail.note}. It rests on the count alone."]
    found = []
    if tail.method == "annealed" and tail.note:
        found.append(
            f"The estimate of the tail may be far too low: {tail.note}. Its lower limit is still "
            f"valid. Raise {flag}."
        )
    # Two 99% intervals of one rate are apart now and then, but hardly ever by a factor of 2.
    low, high = (0.0 if x is None else 10**x for x in (tail.log10_low, tail.log10_high))
    if low > 2 * measured.high or (tail.method == "exact" and 2 * high < measured.low):
        found.append(
            f"The tail of {name} and its count disagree. A tester's cell_sum "
            "must describe the test that it runs."
        )
    return found


def warnings_about(
    setup: Setup, soundness: Soundness, completeness: Measurement, honest: Tally
) -> list[str]:
    settings, found = setup.settings, setup.warnings
    if completeness.verdict == "violated":
        often = f"in {completeness.rate:.1%} of trials" if completeness.count else "too often for δ"
        found.append(
            f"The honest prover is rejected, or misleads, {often}. "
            "A verifier that rejects too much looks sounder than a useful one would."
        )
    if soundness.near_miss:
        found.append(
            f"A near miss: the best lie, at {NEAR_MISS:.0%} of its size, is accepted more often "
            "than δ. A longer search, or a slightly smaller ε, may break this verifier."
        )
    least = least_trials(settings.delta)
    if completeness.verdict == "held" and (screened := honest.screened or least) < least:
        found.append(
            f"Screening was too short to tell on which population the honest prover fails most: "
            f"some had only {screened:,} trials. Completeness is shown for "
            f"{completeness.population} alone. Audit each --population, or raise --honest-trials "
            f"to {math.ceil(1.05 * honest.planned * least / screened):,}."
        )
    capped = getattr(setup.tester, "capped", False)
    for name, flag, measured in (
        ("soundness", "--trials", soundness),
        ("completeness", "--honest-trials", completeness),
    ):
        found += _about_tail(name, "--max-calls" if capped else flag, measured)
    return found
