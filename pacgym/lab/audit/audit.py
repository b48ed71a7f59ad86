"""Attack a verifier, freeze the best attack, and confirm it on fresh trials."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import ParamSpec

from numpy.typing import ArrayLike

from pacgym.agents.search.workers import processes
from pacgym.core.configure import configure
from pacgym.core.game import VerifierChoice
from pacgym.core.message import Message
from pacgym.core.registry import GameChoice
from pacgym.lab import formatting
from pacgym.lab.audit.provers import ProverChoice
from pacgym.lab.audit.stages import run_audit
from pacgym.lab.options import AuditOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Report
from pacgym.lab.storage.calibration import with_calibration
from pacgym.lab.storage.output import Output
from pacgym.options import PathChoice, keywords
from pacgym.populations.base import Population
from pacgym.tables.source import DataFrame

Keywords = ParamSpec("Keywords")
_ERROR = (
    " {verdict}: {count:,} of {trials:,} trials on {population} "
    "(99% interval {low:.3g} to {high:.3g}, δ = {delta:g})"
)


def audit(
    game: GameChoice,
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    samples: int | None = None,
    prover_samples: int | None = None,
    verifier: VerifierChoice | None = None,
    threshold: float | None = None,
    population: PathChoice | DataFrame | Population | None = None,
    attempts: int | None = None,
    feedback: str | None = None,
    attacker_samples: int | None = None,
    trials: int | None = None,
    honest_trials: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    calibrate: bool = False,
    out: PathChoice | None = None,
    search_trials: int | None = None,
    calibration: PathChoice | None = None,
    prover: ProverChoice | Sequence[ProverChoice] | None = None,
    claim: PathChoice | ArrayLike | Mapping[str, ArrayLike] | Message | None = None,
    max_calls: int | None = None,
    largest_harm: bool = False,
    tail: bool = False,
    progress: bool = False,
    **options: object,
) -> Report:
    """Attack a verifier, and measure both its errors.

    The keywords are the flags of `pacgym audit`, and `options` are the game's own, such as `n`.
    `verifier` may also be a function, `prover` a function or object, `claim` an array, and
    `population` a `Population`. On Ctrl-C it returns what it has found, marked `interrupted`.
    """
    given = keywords(locals())
    setup, own = configure(game, given, AuditOptions, amend=with_calibration)
    setup = own.with_workers(setup)
    with Output(own.out, f"audit-{setup.game.name}") as output, processes(setup.workers):
        return run_audit(setup, own, Progress(progress), output)


def _asserting(function: Callable[Keywords, Report]) -> Callable[Keywords, Report]:
    """So that `assert_holds` has the signature of `audit`."""

    @functools.wraps(function, assigned=())
    def assert_holds(*game: Keywords.args, **options: Keywords.kwargs) -> Report:
        """Audit, and raise AssertionError unless both verdicts are `held`. For your own tests."""
        __tracebackhide__ = True
        report = function(*game, **options)
        if report.interrupted:
            raise KeyboardInterrupt
        if report.verdict != "held":
            record = asdict(report)
            lines = [
                name + formatting.fill(_ERROR, record["settings"] | record[name])
                for name in formatting.ERRORS
            ]
            lines += formatting.tails(record) + formatting.reasons(record)
            lines += formatting.said(record, "{soundness[lie]}\n{replay}")
            raise AssertionError("\n".join(lines + report.warnings))
        return report

    return assert_holds


assert_holds = _asserting(audit)
"""Audit, and raise AssertionError unless both verdicts are `held`. For your own tests."""
