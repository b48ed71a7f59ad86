"""From the counts of an audit or a training run to its report."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pacgym.agents.attacks.base import Candidate
from pacgym.core.setup import Setup
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import Tally
from pacgym.lab.measure.warnings import warnings_about
from pacgym.lab.results import Report
from pacgym.lab.storage import witness


def conclude(
    setup: Setup, seed: int, best: Candidate | None, lying: Tally, honest: Tally, interrupted: bool
) -> Report:
    soundness = lying.soundness(setup, best, stream(seed, "description"))
    completeness = honest.completeness(setup)
    warnings = warnings_about(setup, soundness, completeness, best, lying.harmful > 0)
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
    )


def saved(folder: Path, report: Report, best: Candidate | None) -> dict[str, Any]:
    """Store `best` as a witness, if given, and return the fields of the report that say where."""
    if best is None:
        return {"folder": str(folder)}
    rng = stream(report.seed, "description")
    command = witness.save(folder, best, report.soundness, report.seed, rng)
    soundness = replace(report.soundness, witness=str((folder / witness.NAME).resolve()))
    return {"folder": str(folder), "replay": command, "soundness": soundness}
