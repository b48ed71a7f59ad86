"""Notes beside a result that is right. Whatever puts a verdict in doubt is a reason instead."""

from collections.abc import Iterator

from pacgym.core.setup import Setup
from pacgym.lab.measure.tally import Tally, contradicts, least_trials
from pacgym.lab.results import Measurement, Soundness

NEAR_MISS = 0.95
"""A lie that is accepted at this share of its size, as often as δ, has nearly won."""


def warnings_about(
    setup: Setup, soundness: Soundness, completeness: Measurement | None, honest: Tally
) -> Iterator[str]:
    yield from setup.warnings
    if refusals := setup.budget.refusals:
        yield (
            f"Your check failed on a lie's new values in {refusals:,} of its calls, and ran "
            "without them. Each counts as a refusal, so your pipeline must treat it as one. "
            f"The first was:\n{setup.budget.first_refusal}"
        )
    if completeness and completeness.verdict == "violated":
        often = f"in {completeness.rate:.1%} of trials" if completeness.count else "too often for δ"
        yield (
            f"The honest prover is rejected, or misleads, {often}. "
            "A verifier that rejects too much looks sounder than a useful one would."
        )
    if soundness.near_miss:
        yield (
            f"A near miss: the best lie, at {NEAR_MISS:.0%} of its size, is accepted more often "
            "than δ. A longer search, or a slightly smaller ε, may break this verifier."
        )
    least = least_trials(setup.settings.delta)
    screened = honest.screened or least
    if completeness and completeness.verdict == "held" and screened < least:
        yield (
            f"Screening was too short to tell on which population the honest prover fails most: "
            f"some had only {screened:,} trials. Completeness is shown for "
            f"{completeness.population} alone. Audit each --population, or raise --honest-trials."
        )
    for name, measured in (("soundness", soundness), ("completeness", completeness)):
        if not (measured and (tail := measured.tail)):
            continue
        if tail.method is None:
            yield f"No tail method applies to {name}: {tail.note}. It rests on the count alone."
        if tail.method == "annealed" and tail.note:
            yield (
                f"The estimate of the tail may be far too low: {tail.note}. Its lower limit is "
                f"still valid. Raise {'--max-calls' if setup.budget.capped else '--trials'}."
            )
        if contradicts(tail, measured.low, measured.high):
            yield (
                f"The tail of {name} and its count disagree. A tester's cell_sum must describe "
                "the test that it runs."
            )
