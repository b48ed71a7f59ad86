"""Train a malicious prover, freeze it, and score it on fresh trials."""

from dataclasses import dataclass, replace

from pacgym.core.configure import configure
from pacgym.core.registry import GameChoice
from pacgym.lab.keywords import GameKeywords, takes
from pacgym.lab.measure.calibration import calibrate
from pacgym.lab.measure.meter import Meter
from pacgym.lab.options import TrainOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Training
from pacgym.lab.storage import checkpoint
from pacgym.lab.training import cut
from pacgym.lab.training.run import Run


@dataclass(frozen=True, kw_only=True)
class _Keywords(TrainOptions, GameKeywords):
    pass


@takes(_Keywords)
def train(
    game: GameChoice = "distribution", *, progress: bool = False, **options: object
) -> Training:
    """Train PPO against a verifier. The keywords are the flags of `pacgym train`.

    Without `samples`, the verifier gets far fewer than its proven budget, so that there is
    something to learn, and a threshold at which the honest prover still passes.
    """
    full, own = configure(game, options, TrainOptions)
    full, bars = replace(own.with_workers(full), families=()), Progress(progress)
    from pacgym.lab.training.trainer import Trainer, require_device

    require_device(own.device)
    with Run(own, full.game.name, checkpoint.NAME, bars) as run:
        was = run.stored().get("settings", {})
        Meter(full, own, bars).announce()
        if (setup := cut.cut(full)) is not full:
            # A run goes on against the verifier that it began with, complete or not.
            begun = all(was.get(k) == getattr(setup.settings, k) for k in ("samples", "threshold"))
            setup = cut.noted(
                setup if own.calibrate or begun else cut.completed(setup, full, bars), full
            )
        if own.calibrate:
            setup = calibrate(setup, setup.populations, own.honest_trials, own.seed, bars)
        return Trainer(setup, own, run).finish()
