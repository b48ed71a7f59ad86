"""Play a stored lie again, on fresh trials."""

from dataclasses import dataclass, replace

from pacgym.agents.search.target import Target
from pacgym.agents.search.workers import processes
from pacgym.errors import Interrupted
from pacgym.lab.audit.effort import plan
from pacgym.lab.keywords import Keywords, takes
from pacgym.lab.measure.meter import Meter
from pacgym.lab.measure.streams import seeds
from pacgym.lab.options import ReplayOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Report
from pacgym.lab.storage.output import Output
from pacgym.lab.witnesses import witness
from pacgym.options import PathChoice, as_path, from_keywords
from pacgym.theory.confidence import clopper_pearson


@dataclass(frozen=True, kw_only=True)
class _Keywords(ReplayOptions, Keywords):
    pass


@takes(_Keywords)
def replay(path: PathChoice, *, progress: bool = False, **keywords: object) -> Report:
    """Play a witness on fresh trials. The keywords are the flags of `pacgym replay`.

    A witness never runs your code by itself: name again the game, verifier, prover, algorithm,
    metric or loss of your own that it was made with. If that code takes `rows`, the table is read
    again: give `population` if it has moved or was a DataFrame.
    """
    path = as_path("the witness", path)
    bars = Progress(progress)
    options = from_keywords(ReplayOptions, keywords)
    stored = witness.load(path, options.code, options.population)
    setup = options.with_workers(stored.candidate.target.setup)
    meter = Meter(setup, options, bars)
    # The command that stored the lie may have had this seed, and its trials would come again.
    meter.seed = next(seeds(options.seed, "replay"))
    plan(meter, options.max_calls)
    with Output(None, f"replay-{setup.game.name}"), processes(setup.workers):
        report = meter.measure(stored.candidate.entered(Target(setup, setup.populations[0])))
    warnings = stored.changes + report.warnings
    soundness = report.soundness
    low, high = clopper_pearson(stored.count, stored.trials)
    now = (stored.error == "completeness" and report.completeness) or soundness
    if not stored.changes and (now.high < low or high < now.low):
        warnings.append(
            f"When it was stored, its {stored.error} error was {stored.count / stored.trials:.2%}."
        )
    if soundness.verdict == "held":
        warnings.append("A replay tries one lie only. Run an audit to try others.")
    soundness = replace(soundness, witness=str(path))
    report = replace(report, warnings=warnings, soundness=soundness)
    if report.interrupted:
        raise Interrupted(report)
    return report
