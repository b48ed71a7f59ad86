"""Attack a verifier, freeze the best attack, and confirm it on fresh trials."""

from dataclasses import asdict, dataclass

from pacgym.agents.search.workers import processes
from pacgym.core.configure import configure
from pacgym.core.registry import GameChoice
from pacgym.lab import formatting
from pacgym.lab.audit.stages import run_audit
from pacgym.lab.keywords import GameKeywords, takes
from pacgym.lab.options import AuditOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Report
from pacgym.lab.storage.calibration import with_calibration
from pacgym.lab.storage.output import Output

_ERROR = (
    " {verdict}: {count:,} of {trials:,} trials on {population} "
    "(99% interval {low:.3g} to {high:.3g}, δ = {delta:g})"
)


@dataclass(frozen=True, kw_only=True)
class _Keywords(AuditOptions, GameKeywords):
    pass


@takes(_Keywords)
def audit(game: GameChoice, *, progress: bool = False, **keywords: object) -> Report:
    """Attack a verifier, and measure both its errors.

    The keywords are the flags of `pacgym audit`, with the game's own, such as `n`.
    `verifier` may also be a function, `prover` a function or object, `claim` an array, and
    `population` a `Population`. On Ctrl-C it returns what it has found, marked `interrupted`.
    """
    setup, options = configure(game, keywords, AuditOptions, amend=with_calibration)
    setup = options.with_workers(setup)
    with Output(options.out, f"audit-{setup.game.name}") as output, processes(setup.workers):
        return run_audit(setup, options, Progress(progress), output)


@takes(_Keywords)
def assert_holds(game: GameChoice, *, progress: bool = False, **keywords: object) -> Report:
    """Audit, and raise AssertionError unless both verdicts are `held`. For your own tests."""
    __tracebackhide__ = True
    report = audit(game, progress=progress, **keywords)  # type: ignore[arg-type]
    if report.interrupted:
        raise KeyboardInterrupt
    if report.verdict != "held":
        record = asdict(report)
        lines = [
            name + formatting.fill(_ERROR, record["settings"] | record[name])
            for name in formatting.judged(record)
        ]
        lines += formatting.tails(record) + formatting.reasons(record)
        lines += formatting.sentences(record, "{soundness[lie]}\n{replay}")
        raise AssertionError("\n".join(lines + report.warnings))
    return report
