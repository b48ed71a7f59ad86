"""Warnings about a result that should not be taken at face value."""

import math

from pacgym.agents.attacks.base import Candidate
from pacgym.core.setup import Setup
from pacgym.lab.results import Measurement, Soundness
from pacgym.theory.confidence import CONFIDENCE


def least_trials(delta: float) -> int:
    """With fewer, an error cannot hold even if it never occurs."""
    return math.ceil(math.log((1 - CONFIDENCE) / 2) / math.log1p(-delta))


def warnings_about(
    setup: Setup,
    soundness: Soundness,
    completeness: Measurement,
    best: Candidate | None,
    harmful: bool,
) -> list[str]:
    settings, found = setup.settings, [doubt for each in setup.populations for doubt in each.doubts]
    if best and not best.target.can_win:
        found.append(
            f"No win is possible on this population: the worst hypothesis has excess loss "
            f"{max(0, best.target.lies.most_harm):.3g}, not over ε = {settings.epsilon:g}. "
            "Soundness was not put to the test."
        )
    # In a game of several rounds, a lie that is caught early has no time to do harm.
    elif soundness.trials and not harmful and (setup.rounds == 1 or soundness.acceptance):
        found.append(
            "The best prover's messages were all malformed or harmless, so they say little about "
            "the verifier's test."
        )
    if completeness.verdict == "violated":
        found.append(
            f"The honest prover is rejected, or misleads, in {completeness.rate:.1%} of trials. "
            "A verifier that rejects too much looks sounder than a useful one would."
        )
    if best and best.improving and soundness.verdict != "violated":
        found.append("The search was still improving when it ended: raise --search-trials.")
    least = least_trials(settings.delta)
    for name, flag, measured in (
        ("soundness", "--trials", soundness),
        ("completeness", "--honest-trials", completeness),
    ):
        if measured.verdict != "inconclusive":
            continue
        if measured.trials < least:
            found.append(
                f"Too few trials for δ = {settings.delta:g}: {name} cannot hold on fewer than "
                f"{least:,}. Raise {flag}."
            )
        elif measured.trials_needed:
            found.append(
                f"Too few trials to tell {name} from δ: at this rate it would take about "
                f"{flag} {measured.trials_needed}."
            )
    return found
