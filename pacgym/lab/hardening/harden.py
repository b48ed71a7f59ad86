"""Attack, harden and attack again. The verdict is that of an audit which hardening never saw."""

from dataclasses import dataclass, replace

from pacgym import limits
from pacgym.agents.search.workers import processes
from pacgym.core.configure import configure
from pacgym.core.registry import GameChoice, find, hardenable
from pacgym.core.settings import THREATS
from pacgym.core.setup import Setup
from pacgym.errors import InputError
from pacgym.lab.audit.stages import run_audit
from pacgym.lab.hardening.rounds import CHECKPOINT, Hardening
from pacgym.lab.keywords import GameKeywords, takes
from pacgym.lab.options import AuditOptions, HardenOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Report
from pacgym.lab.training.run import Run
from pacgym.options import changed_fields, refuse

# Past these, a batch of trials holds too few errors to learn from.
_MOST_CELLS, _LEAST_DELTA = 10_000, 0.005


@dataclass(frozen=True, kw_only=True)
class _Keywords(HardenOptions, GameKeywords):
    pass


@takes(_Keywords)
def harden(game: GameChoice, *, progress: bool = False, **keywords: object) -> Report:
    """Train a verifier that has `samples` samples. The keywords are the flags of `pacgym harden`.

    It returns a fresh audit, whose `folder` then serves as the `verifier` of any command.
    """
    if not (found := find(game)).hardened:
        raise InputError(
            f"{found.name} has no verifier blend to harden: choose {' or '.join(hardenable())}, "
            "or a game made by parts.with_blend"
        )
    unused = [name for name in ("verifier", "threshold") if name in keywords]
    refuse(unused, "harden starts from the verifier blend")
    if "samples" not in keywords:
        raise InputError("give the verifier's sample size with --samples")
    setup, options = configure(
        game, keywords | {"verifier": "blend"}, HardenOptions, complete=False
    )
    setup = options.with_workers(setup)
    bars = Progress(progress)
    _check(setup)
    with (
        Run(options, f"harden-{setup.game.name}", CHECKPOINT, bars) as run,
        processes(setup.workers),
    ):
        hardening = Hardening(setup, options, run)
        hardened = replace(hardening.finish(), notes=setup.notes)
        counts = {
            name: getattr(options, name) for name in ("trials", "honest_trials", "search_trials")
        }
        fresh = AuditOptions(**counts, seed=(options.seed + 1) % 2**63, out=run.folder)
        with run.new_result():
            report = run_audit(hardened, fresh, bars, run)
            if not report.interrupted:
                hardening.log_audit(report)
            elif run.has_result:
                bars.note(f"The earlier result stays in {run.folder}.")
                raise KeyboardInterrupt
        return report


def _check(setup: Setup) -> None:
    refuse(changed_fields(setup.settings, *THREATS), "harden, and then audit under that threat")
    if setup.hides_population:
        raise InputError("--population random does not apply: harden tries every family by default")
    limits.whole("for harden, the number of cells", setup.settings.cells, 2, _MOST_CELLS)  # type: ignore[attr-defined]
    if setup.settings.delta < _LEAST_DELTA:
        raise InputError(
            f"harden needs a δ of at least {_LEAST_DELTA:g}, to see errors to learn from"
        )
