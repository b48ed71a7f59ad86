"""Attack, harden and attack again. The verdict is that of an audit which hardening never saw."""

import shlex
from dataclasses import dataclass, replace

from pacgym import limits
from pacgym.agents.search.workers import processes
from pacgym.core.configure import configure
from pacgym.core.registry import GameChoice, find, hardenable
from pacgym.core.settings import THREATS
from pacgym.core.setup import Setup
from pacgym.errors import InputError
from pacgym.lab.audit.stages import Audit
from pacgym.lab.hardening.rounds import Hardening
from pacgym.lab.options import AuditOptions, TrialOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Report
from pacgym.lab.storage import store, witness
from pacgym.lab.storage.output import Output
from pacgym.lab.training.run import SETTINGS
from pacgym.options import PathChoice, changed_fields, keywords, option
from pacgym.populations.base import Population
from pacgym.tables.source import DataFrame

# Past these, a batch of trials holds too few errors to learn from.
_MOST_CELLS, _LEAST_DELTA = 10_000, 0.005


@dataclass(frozen=True, kw_only=True)
class HardenOptions(TrialOptions):
    out: PathChoice | None = option(
        None, "the folder for the verifier (default: a new one under runs/)", "DIR"
    )
    rounds: int = option(5, "times to search for best responses, and to train against them")
    steps: int = option(400, "gradient steps in each round")
    search_trials: int | None = option(
        None, "trials for the last audit's search; each round's has a tenth (default: as in audit)"
    )
    resume: bool = option(False, "go on with the run in --out, given the same options")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "rounds", limits.whole("rounds", self.rounds, 1, 1000))


def harden(
    game: GameChoice,
    *,
    samples: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    prover_samples: int | None = None,
    population: PathChoice | DataFrame | Population | None = None,
    rounds: int | None = None,
    steps: int | None = None,
    search_trials: int | None = None,
    trials: int | None = None,
    honest_trials: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    out: PathChoice | None = None,
    resume: bool = False,
    progress: bool = False,
    **options: object,
) -> Report:
    """Train a verifier that has `samples` samples. The keywords are the flags of `pacgym harden`.

    It returns a fresh audit, whose `folder` then serves as the `verifier` of any command.
    """
    given = keywords(locals())
    if not (found := find(game)).hardened:
        raise InputError(f"{found.name} cannot be hardened: choose {' or '.join(hardenable())}")
    if unused := [name for name in ("verifier", "threshold") if given.get(name) is not None]:
        raise InputError(f"--{unused[0]} does not apply: harden starts from the verifier blend")
    if samples is None:
        raise InputError("give the verifier's sample size with --samples")
    setup, own = configure(game, given | {"verifier": "blend"}, HardenOptions)
    setup, bars = own.with_workers(setup), Progress(progress)
    _check(setup, own)
    stem = f"harden-{setup.game.name}"
    with Output(own.out, stem, resumed_by=SETTINGS) as output, processes(setup.workers):
        folder = output.folder
        resuming = (folder / SETTINGS).exists()
        if resuming and not own.resume:
            raise InputError(f"{own.out} holds a run: go on with --resume, or choose another --out")
        if own.resume and not resuming:
            bars.note(f"There is no run to resume in {own.out}, so one is started.")
        run = Hardening(setup, folder, own.seed, own.rounds, own.steps, own.search_trials, bars)
        quoted = shlex.quote(str(folder))
        bars.note(
            f"Hardening in {folder}; watch with: tensorboard --logdir {quoted}\n"
            f"If it stops, run this again with: --resume --out {quoted}"
        )
        hardened = run.finish()
        with store.explained("write to", folder):  # An audit that was cut short may have left some.
            for path in (folder / name for name in witness.NAMES):
                path.unlink(missing_ok=True)
                path.with_suffix(".png").unlink(missing_ok=True)
        fresh = AuditOptions(
            trials=own.trials,
            honest_trials=own.honest_trials,
            search_trials=own.search_trials,
            seed=(own.seed + 1) % 2**63,
            out=folder,
        )
        report = Audit(replace(hardened, notes=setup.notes), fresh, bars).run(output)
        if not report.interrupted:
            run.log_audit(report)
        return report


def _check(setup: Setup, own: HardenOptions) -> None:
    if threats := changed_fields(setup.settings, *THREATS):
        flag = threats[0].replace("_", "-")
        raise InputError(f"--{flag} does not apply to harden: audit its verifier under that threat")
    if setup.veiled:
        raise InputError("--population random does not apply: harden tries every family by default")
    limits.whole("for harden, the number of cells", setup.settings.cells, 2, _MOST_CELLS)  # type: ignore[attr-defined]
    if setup.settings.delta < _LEAST_DELTA:
        raise InputError(
            f"harden needs a δ of at least {_LEAST_DELTA:g}, to see errors to learn from"
        )
    if own.resume and own.out is None:
        raise InputError("--resume needs the run's folder: give --out")
