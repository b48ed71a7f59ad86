"""Train a malicious prover, freeze it, and score it on fresh trials."""

from dataclasses import replace

from pacgym.core.configure import configure
from pacgym.core.game import VerifierChoice
from pacgym.core.registry import GameChoice
from pacgym.lab.measure.calibration import calibrate as calibrated
from pacgym.lab.measure.meter import Meter
from pacgym.lab.options import TrainOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Training
from pacgym.lab.storage import checkpoint
from pacgym.lab.training import cut
from pacgym.lab.training.run import Run
from pacgym.options import PathChoice, keywords
from pacgym.populations.base import Population
from pacgym.tables.source import DataFrame


def train(
    game: GameChoice = "distribution",
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    samples: int | None = None,
    prover_samples: int | None = None,
    verifier: VerifierChoice | None = None,
    threshold: float | None = None,
    population: PathChoice | DataFrame | Population | None = None,
    attempts: int | None = None,
    feedback: str | None = None,
    attacker_samples: int | None = None,
    action: str | None = None,
    trials: int | None = None,
    honest_trials: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    calibrate: bool = False,
    out: PathChoice | None = None,
    steps: int | None = None,
    device: str = "cpu",
    resume: bool = False,
    learning_rate: float | None = None,
    epochs: int | None = None,
    clip: float | None = None,
    max_kl: float | None = None,
    entropy: float | None = None,
    lanes: int | None = None,
    group_size: int | None = None,
    network: object = None,
    progress: bool = False,
    **options: object,
) -> Training:
    """Train PPO against a verifier. The keywords are the flags of `pacgym train`.

    Without `samples`, the verifier gets far fewer than its proven budget, so that there is
    something to learn, and a threshold at which the honest prover still passes.
    """
    full, own = configure(game, keywords(locals()), TrainOptions)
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
                setup if calibrate or begun else cut.completed(setup, full, bars), full
            )
        if calibrate:
            setup = calibrated(setup, setup.populations, own.honest_trials, own.seed, bars)
        return Trainer(setup, own, run).finish()
