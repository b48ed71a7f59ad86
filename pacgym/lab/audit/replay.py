"""Play a stored lie again, on fresh trials."""

import os
from dataclasses import replace
from typing import Any

from pacgym.agents.search.target import Target
from pacgym.lab.measure.conclusion import conclude
from pacgym.lab.measure.honest import play_honest
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import tallies
from pacgym.lab.options import ReplayOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Report
from pacgym.lab.storage import witness
from pacgym.options import as_path, split
from pacgym.theory.confidence import clopper_pearson


def replay(path: str | os.PathLike[str], *, progress: bool = False, **options: Any) -> Report:
    """Play a witness on fresh trials. The keywords are the flags of `pacgym replay`."""
    (own,) = split(options, ReplayOptions)
    path = as_path("the witness", path)
    stored, bars = witness.load(path, own.code), Progress(progress)
    setup, best = own.with_workers(stored.setup), stored.candidate
    lying, honest = tallies(setup, own)
    with bars.stage("replaying the lie", lying.planned) as spend:
        lying.play(
            Target(setup, best.target.population), best.prover, stream(own.seed, "replay"), spend
        )
    play_honest(setup, setup.populations, honest, own.seed, bars)
    report = conclude(setup, own.seed, best, lying, honest, False)
    warnings = stored.changes + report.warnings
    low, high = clopper_pearson(stored.count, stored.trials)
    if not stored.changes and (report.soundness.high < low or high < report.soundness.low):
        warnings.append(f"When it was stored, the witness won {stored.count / stored.trials:.2%}.")
    if report.soundness.verdict == "held":
        warnings.append("A replay tries one lie only. Run an audit to try others.")
    soundness = replace(report.soundness, witness=str(path.resolve()))
    return replace(report, warnings=warnings, soundness=soundness)
