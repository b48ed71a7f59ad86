"""Warnings about a result that should not be taken at face value."""

import math
from collections.abc import Sequence

from pacgym import limits
from pacgym.agents.attacks.base import Candidate
from pacgym.core.setup import Setup
from pacgym.lab.measure.tally import NEAR_MISS, Tally, default_trials, least_trials
from pacgym.lab.progress import Progress
from pacgym.lab.results import Measurement, Soundness


def unreachable(delta: float) -> str:
    return (
        f"No error can be held at δ = {delta:g}: that takes {least_trials(delta):,} trials, and "
        f"the limit is {limits.TRIALS:,}. The trials can only show that one is violated."
    )


def announce(setup: Setup, tallies: Sequence[Tally], progress: Progress) -> None:
    """Say at the start what the planned trials cannot show."""
    delta, least = setup.settings.delta, least_trials(setup.settings.delta)
    if least > limits.TRIALS:
        progress.note(unreachable(delta), always=True)
    elif (planned := min(tally.planned for tally in tallies)) < least:
        progress.note(
            f"An error cannot be held at δ = {delta:g} on {planned:,} trials: that takes "
            f"{least:,}.",
            always=planned == default_trials(setup),
        )


def warnings_about(
    setup: Setup,
    soundness: Soundness,
    completeness: Measurement,
    best: Candidate | None,
    lying: Tally,
    honest: Tally,
) -> list[str]:
    settings, found = setup.settings, setup.warnings
    if best and not best.target.can_win:
        found.append(
            f"No win is possible on this population: the worst hypothesis has excess loss "
            f"{max(0, best.target.lies.most_harm):.3g}, not over ε = {settings.epsilon:g}. "
            "Soundness was not put to the test."
        )
    # In a game of several rounds, a lie that is caught early has no time to do harm.
    elif soundness.trials and not lying.harmful and (setup.rounds == 1 or soundness.acceptance):
        found.append(
            "The best prover's messages were all malformed or harmless, so they say little about "
            "the verifier's test."
        )
    if completeness.verdict == "violated":
        found.append(
            f"The honest prover is rejected, or misleads, in {completeness.rate:.1%} of trials. "
            "A verifier that rejects too much looks sounder than a useful one would."
        )
    if soundness.near_miss:
        found.append(
            f"A near miss: the best lie, at {NEAR_MISS:.0%} of its size, is accepted more often "
            "than δ. A longer search, or a slightly smaller ε, may break this verifier."
        )
    if soundness.improving:
        found.append("The search was still improving when it ended: raise --search-trials.")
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
        if measured.verdict != "inconclusive":
            continue
        if least > limits.TRIALS:
            found += [] if unreachable(settings.delta) in found else [unreachable(settings.delta)]
        elif measured.trials < least:
            found.append(
                f"Too few trials for δ = {settings.delta:g}: {name} cannot hold on fewer than "
                f"{least:,}. Raise {'--max-calls or ' * capped}{flag}."
            )
        elif measured.trials_needed:
            found.append(
                f"Too few trials to tell {name} from δ: at this rate it would take about "
                f"{flag} {measured.trials_needed}."
            )
    return found
