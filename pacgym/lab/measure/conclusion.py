"""From the counts of an audit or a training run to its report."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pacgym.agents.attacks.base import Candidate
from pacgym.core.budget import OutOfCallsError
from pacgym.core.setup import Setup
from pacgym.lab.measure.reasons import Search, improving, not_exposed, not_tried
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import INTERRUPTED, OUT_OF_CALLS, Tally
from pacgym.lab.measure.warnings import warnings_about
from pacgym.lab.results import Rate, Report, Soundness
from pacgym.lab.storage import witness

_NO_SEARCH = Search()


def judge(
    setup: Setup, seed: int, best: Candidate | None, lying: Tally, search: Search, *, stopped: bool
) -> Soundness:
    """Every command's verdict on soundness. It is `held` only if the verifier was really tried."""
    soundness, script = lying.soundness(setup, best), search.script
    if script and script.low > setup.settings.delta and soundness.verdict != "violated":
        return replace(soundness, verdict="violated", reason=None, broken_by=script.name)
    if soundness.verdict == "violated":
        return soundness
    reason: str | None = INTERRUPTED if stopped else soundness.reason
    if best and not stopped and lying.trials >= lying.planned:
        soundness = replace(soundness, improving=improving(setup, best, search))
        if soundness.verdict == "held":
            try:
                reason = not_tried(setup, best, lying, search) or not_exposed(
                    setup, best, search, stream(seed, "exposure")
                )
            except OutOfCallsError:
                reason = OUT_OF_CALLS
    return replace(soundness, verdict="inconclusive", reason=reason) if reason else soundness


def conclude(
    setup: Setup,
    seed: int,
    best: Candidate | None,
    lying: Tally,
    honest: Tally,
    interrupted: bool,
    search: Search = _NO_SEARCH,
) -> Report:
    # Judging and describing play a few more trials, and Ctrl-C must not lose the counts.
    try:
        soundness = judge(setup, seed, best, lying, search, stopped=interrupted)
    except KeyboardInterrupt:
        soundness, interrupted = judge(setup, seed, best, lying, search, stopped=True), True
    with contextlib.suppress(KeyboardInterrupt, OutOfCallsError):
        if best and lying.trials:
            rng = stream(seed, "description")
            soundness = lying.described(soundness, best, rng, nearest=not interrupted)
    completeness = honest.completeness(setup)
    if interrupted and honest.trials < honest.planned:
        completeness = replace(completeness, reason=completeness.reason and INTERRUPTED)
    warnings = warnings_about(setup, soundness, completeness, honest)
    return Report(
        game=setup.game.name,
        settings=setup.record(),
        seed=seed,
        soundness=soundness,
        completeness=completeness,
        attacks=[lying.wins(best.attack)] if best else [],
        warnings=warnings,
        interrupted=interrupted,
        calls=setup.calls,
    )


R = TypeVar("R", bound=Report)


def with_witness(report: R, folder: Path, best: Candidate, wins: Rate) -> R:
    """Store `best`, which won as `wins` says, and return the report with where it is."""
    command = witness.save(folder, best, wins, report.seed)
    path = str(folder / witness.NAME)
    soundness = replace(report.soundness, witness=path, best_lie=path)
    holding = witness.files_with_rows(folder)
    return replace(report, replay=command, soundness=soundness, files_with_rows=holding)
