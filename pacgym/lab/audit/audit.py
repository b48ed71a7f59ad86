"""Attack a verifier, freeze the best attack, and confirm it on fresh trials."""

import time
from dataclasses import asdict, replace
from typing import Any

from pacgym.agents.search.populations import PopulationPool
from pacgym.agents.search.suite import Suite
from pacgym.agents.search.target import Target
from pacgym.core.game import Game
from pacgym.core.registry import find
from pacgym.core.setup import Setup, prepare
from pacgym.lab.audit import provers
from pacgym.lab.measure.calibration import calibrate, with_calibration
from pacgym.lab.measure.conclusion import conclude, saved
from pacgym.lab.measure.honest import play_honest
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import scaled, tallies
from pacgym.lab.options import AuditOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import AttackRate, Report, rate_fields
from pacgym.lab.storage import store
from pacgym.options import split


def audit(game: str | Game, *, progress: bool = False, **options: Any) -> Report:
    """Measure both errors of a verifier. The keywords are the flags of `pacgym audit`.

    `verifier` may also be a function, `prover` a function or object, `claim` an array, and
    `population` a `Population`. On Ctrl-C it returns what it has found, marked `interrupted`.
    """
    game = find(game)
    options, notes = with_calibration(game, options)
    settings, own = split(options, game.settings, AuditOptions)
    setup, bars, seed = own.with_workers(prepare(game, settings)), Progress(progress), own.seed
    attacks = provers.choose(setup, own.provers, own.claim)
    store.check_free(own.out)
    # One fixed message is about a known population: varying that would prove nothing.
    fixed = own.claim is not None
    pool = PopulationPool(
        replace(setup, families=()) if fixed else setup, stream(seed, "populations")
    )
    search_trials = own.search_trials or scaled(setup, 800_000)
    lying, honest = tallies(setup, own)
    suite, interrupted = None, False
    try:
        _estimate_time(setup, search_trials + lying.planned + 3 * honest.planned, bars)
        if own.calibrate:
            setup = calibrate(setup, pool.populations, seed, bars)
        play_honest(setup, pool.populations, honest, seed, bars)
        with bars.stage("searching for an attack", search_trials) as spend:
            suite = Suite(setup, pool, attacks, search_trials, stream(seed, "search"), spend)
            suite.run(stop_at_sure_win=not own.provers)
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
    calibrated = (own.calibrate or own.calibration is not None) and not setup.proven
    report = replace(report, attacks=shown, calibrated=calibrated, warnings=notes + report.warnings)
    keep = found is not None and (interrupted or report.soundness.verdict == "violated")
    if keep or own.out is not None:
        folder = store.new_folder(own.out, f"audit-{game.name}")
        report = replace(report, **saved(folder, report, found if keep else None))
        store.write_json(folder / "result.json", asdict(report))
    return report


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


def assert_holds(game: str | Game, **options: Any) -> Report:
    """Audit, and raise AssertionError unless both verdicts are `held`. For your own tests."""
    __tracebackhide__ = True
    report = audit(game, **options)
    if report.interrupted:
        raise KeyboardInterrupt
    if report.verdict != "held":
        lines = [
            f"{name} {m.verdict}: {m.count:,} of {m.trials:,} trials on {m.population} "
            f"(99% interval {m.low:.3g} to {m.high:.3g}, δ = {report.settings['delta']:g})"
            for name, m in (("soundness", report.soundness), ("completeness", report.completeness))
        ]
        details = [report.soundness.lie, report.replay] if report.replay else []
        raise AssertionError("\n".join([*lines, *filter(None, details), *report.warnings]))
    return report
