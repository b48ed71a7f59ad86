"""Train a malicious prover, freeze it, and score it on fresh trials."""

from dataclasses import dataclass, fields, replace
from typing import cast

from pacgym.arrays import Json
from pacgym.core.configure import configure
from pacgym.core.registry import GameChoice
from pacgym.core.settings import CUT
from pacgym.core.setup import Setup
from pacgym.lab.keywords import GameKeywords, takes
from pacgym.lab.measure.calibration import calibrate
from pacgym.lab.measure.meter import Meter
from pacgym.lab.options import TrainOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Training
from pacgym.lab.storage import checkpoint
from pacgym.lab.tasks.catalogue import tasks
from pacgym.lab.trained import Trained
from pacgym.lab.training.run import Run
from pacgym.options import PathChoice


@dataclass(frozen=True, kw_only=True)
class _Keywords(TrainOptions, GameKeywords):
    pass


@takes(_Keywords)
def train(
    game: GameChoice = "distribution", *, progress: bool = False, **keywords: object
) -> Training:
    """Train PPO against a verifier. The keywords are the flags of `pacgym train`.

    `samples` is "cut" by default: far fewer than the proven budget, so that there is something to
    learn, with a threshold at which the honest prover still passes. The keyword of `--from` is
    `from_`.
    """
    start = None
    if "from_" in keywords:
        start = Trained(cast(PathChoice, keywords["from_"]), network=keywords.get("network"))
        keywords.setdefault("action", start.action)
    (setup, options) = _configured(game, keywords)
    bars = Progress(progress)
    from pacgym.lab.training.trainer import Trainer, require_device

    require_device(options.device)
    with Run(options, setup.game.name, checkpoint.NAME, bars) as run:
        was = run.stored().get("settings", {})
        if was.get("values") == "known" and keywords.get("values") is None:
            # That was the default for a user's check when the run began.
            setup, options = _configured(game, keywords | {"values": "known"})
        Meter(setup, options, bars).announce()
        if options.calibrate:
            setup = calibrate(setup, setup.populations, options.honest_trials, options.seed, bars)
        elif setup.cut and was.get("samples") == setup.samples:
            # An earlier release may have set another threshold, and a run keeps its verifier.
            setup = setup.changed(threshold=keywords.get("threshold", was.get("threshold")))
        return Trainer(setup, options, run, _optimum(game, keywords), start).finish()


def _configured(game: GameChoice, keywords: Json) -> tuple[Setup, TrainOptions]:
    setup, options = configure(game, {"samples": CUT} | keywords, TrainOptions)
    if "action" not in keywords and setup.by_rule and setup.settings.attempts > 1:
        setup = setup.changed(action="library")
    return replace(options.with_workers(setup), families=()), options


def _optimum(game: GameChoice, options: Json) -> float | None:
    """The most that any prover wins, if these are the game and the options of an exact task."""
    own = {field.name for field in fields(TrainOptions)} - {"calibrate"}
    asked = {name: str(options[name]) for name in options.keys() - own}
    for task in tasks():
        given = {name: str(value) for name, value in task.options.items()}
        if task.exact and task.game == game and given == asked:
            return task.best_rate
    return None
