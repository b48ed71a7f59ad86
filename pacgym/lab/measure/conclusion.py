"""From the counts of an audit or a training run to its report."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pacgym.agents.attacks.base import Candidate
from pacgym.core.setup import Setup
from pacgym.core.user_tester import UserTester
from pacgym.core.usercode import OutOfCallsError
from pacgym.lab.measure.blindness import BLIND, ignores_its_sample
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import Tally
from pacgym.lab.measure.warnings import warnings_about
from pacgym.lab.results import Rate, Report
from pacgym.lab.storage import witness


def conclude(
    setup: Setup, seed: int, best: Candidate | None, lying: Tally, honest: Tally, interrupted: bool
) -> Report:
    completeness, blind = honest.completeness(setup), False
    soundness = lying.soundness(setup, best, None)
    # These play a few more trials, and Ctrl-C must not lose the counts.
    with contextlib.suppress(KeyboardInterrupt, OutOfCallsError):
        soundness = lying.soundness(
            setup, best, stream(seed, "description"), nearest=not interrupted
        )
        if best and not interrupted and "violated" not in (soundness.verdict, completeness.verdict):
            blind = ignores_its_sample(setup, best.target.population, stream(seed, "blindness"))
    warnings = [BLIND] * blind + warnings_about(setup, soundness, completeness, best, lying, honest)
    if interrupted:
        warnings.insert(0, "Interrupted: a count that was cut short gives no verdict.")
    return Report(
        game=setup.game.name,
        settings=setup.record(),
        seed=seed,
        soundness=soundness,
        completeness=completeness,
        attacks=[lying.wins(best.attack)] if best else [],
        warnings=warnings,
        interrupted=interrupted,
        calls=setup.tester.code.calls if isinstance(setup.tester, UserTester) else None,
    )


R = TypeVar("R", bound=Report)


def with_witness(report: R, folder: Path, best: Candidate, wins: Rate) -> R:
    """Store `best`, which won as `wins` says, and return the report with where it is."""
    command = witness.save(folder, best, wins, report.seed)
    path = str((folder / witness.NAME).resolve())
    soundness = replace(report.soundness, witness=path, best_lie=path)
    return replace(report, replay=command, soundness=soundness)
