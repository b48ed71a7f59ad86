"""Attack a verifier, freeze the best attack, and confirm it on fresh trials."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import ParamSpec

from numpy.typing import ArrayLike

from pacgym.agents.attacks import registry
from pacgym.agents.attacks.base import Candidate
from pacgym.agents.search.populations import PopulationPool
from pacgym.agents.search.suite import Suite
from pacgym.agents.search.target import Target
from pacgym.agents.search.threatened import suite_for
from pacgym.agents.search.workers import processes
from pacgym.core.game import VerifierChoice
from pacgym.core.message import Message
from pacgym.core.registry import GameChoice
from pacgym.core.setup import Setup, configure
from pacgym.errors import InputError
from pacgym.lab.audit import provers
from pacgym.lab.audit.provers import ProverChoice
from pacgym.lab.measure import calibration as tuning
from pacgym.lab.measure.calibration import with_calibration
from pacgym.lab.measure.conclusion import conclude, with_witness
from pacgym.lab.measure.honest import play_honest
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import scaled, tallies
from pacgym.lab.measure.warnings import announce
from pacgym.lab.options import AuditOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import AttackRate, Report, rate_fields
from pacgym.lab.storage import store
from pacgym.lab.storage.output import Output, saving
from pacgym.options import PathChoice, keywords
from pacgym.populations.base import Population

Keywords = ParamSpec("Keywords")


def audit(
    game: GameChoice,
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    samples: int | None = None,
    prover_samples: int | None = None,
    verifier: VerifierChoice | None = None,
    threshold: float | None = None,
    population: PathChoice | Population | None = None,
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
        report, best = _measure(setup, own, Progress(progress))
        keep = best is not None and (report.interrupted or report.soundness.verdict == "violated")
        if keep or own.out is not None:
            with saving(report):
                report = replace(report, folder=str(output.folder))
                if keep and best:
                    report = with_witness(report, output.folder, best, report.soundness)
                store.write_json(output.folder / "result.json", asdict(report))
    return report


def _measure(setup: Setup, own: AuditOptions, bars: Progress) -> tuple[Report, Candidate | None]:
    attacks, seed = provers.choose(setup, own.provers, own.claim), own.seed
    # One fixed message is about a known population: varying that would prove nothing.
    fixed = own.claim is not None
    pool = PopulationPool(
        replace(setup, families=()) if fixed else setup, stream(seed, "populations")
    )
    search_trials = own.search_trials or scaled(setup, 800_000)
    lying, honest = tallies(setup, own)
    announce(setup, (lying, honest), bars)
    suite, interrupted, notes = None, False, []
    try:
        _estimate_time(setup, search_trials + lying.planned + 3 * honest.planned, bars)
        if own.calibrate:
            setup = tuning.calibrate(setup, pool.populations, own.honest_trials, seed, bars)
        play_honest(setup, pool.populations, honest, seed, bars)
        with bars.stage("searching for an attack", search_trials) as spend:
            suite = suite_for(setup, pool, attacks, search_trials, stream(seed, "search"), spend)
            suite.run(stop_at_sure_win=not own.provers)
        notes = _about_idle(suite, own.provers)
        with bars.stage("confirming the best", lying.planned) as spend:
            best = suite.ranking[0]
            lying.play(best.target, best.prover, stream(seed, "soundness"), spend)
    except KeyboardInterrupt:
        interrupted = True

    found = suite.best if suite else None
    report = conclude(setup, seed, found, lying, honest, interrupted)
    shown = [
        AttackRate(
            name=score.candidate.attack,
            **rate_fields(score.wins, score.trials, score.candidate.target.population.name),
        )
        for score in (suite.scores if suite else ())
    ]
    soundness = report.soundness
    if soundness.verdict == "held" and (over := [a for a in shown if a.low > setup.settings.delta]):
        soundness = replace(soundness, verdict="inconclusive")
        notes.append(f"In the table, {over[0].name} wins more than δ. Audit it with --prover.")
    calibrated = (own.calibrate or own.calibration is not None) and not setup.proven
    return replace(
        report,
        soundness=soundness,
        attacks=shown,
        calibrated=calibrated,
        warnings=notes + report.warnings,
    ), found


def _about_idle(suite: Suite, named: Sequence[object]) -> list[str]:
    """An attack that the user named is never dropped, or swapped for another, in silence."""
    if not suite.ranking:
        raise InputError(
            f"{' and '.join(suite.idle)} has nothing to try here: choose another --prover or "
            "--population"
        )
    built_in = registry.attacks_under(suite.setup)
    asked = [each for each in named if isinstance(each, str)]
    idle = [name for name in suite.idle if name in asked or name not in built_in]
    return [f"The attack {name} has nothing to try here, so it did not run." for name in idle]


def _estimate_time(setup: Setup, trials: int, bars: Progress) -> None:
    """Time a few calls of a user's tester, on a stream that nothing else uses."""
    if setup.code is None:
        return
    target, rng = Target(setup, setup.populations[0]), stream(0, "timing")
    # The first call may have to compile something, so it does not count.
    for size in (1, 2, 16, 128):
        start = time.perf_counter()
        target.play(setup.game.honest, target.draw(min(size, target.chunk), rng), rng)
        each = (time.perf_counter() - start) / min(size, target.chunk)
        if size > 1 and each * size > 0.05:
            break
    minutes = each * trials / 60
    if minutes > 2:
        bars.note(
            f"{setup.code.name} takes about {1000 * each:.2g} ms a trial, so this audit "
            f"may take about {minutes:,.0f} minutes. Lower --search-trials, or write a batched "
            "tester. Ctrl-C keeps what has been found.",
            always=True,
        )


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
            lines = [
                f"{name} {m.verdict}: {m.count:,} of {m.trials:,} trials on {m.population} "
                f"(99% interval {m.low:.3g} to {m.high:.3g}, δ = {report.settings['delta']:g})"
                for name, m in (
                    ("soundness", report.soundness),
                    ("completeness", report.completeness),
                )
            ]
            details = [report.soundness.lie, report.replay] if report.replay else []
            raise AssertionError("\n".join([*lines, *filter(None, details), *report.warnings]))
        return report

    return assert_holds


assert_holds = _asserting(audit)
"""Audit, and raise AssertionError unless both verdicts are `held`. For your own tests."""
