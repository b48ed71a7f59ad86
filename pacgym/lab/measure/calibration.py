"""Thresholds that are measured rather than proven."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pacgym.arrays import Floats
from pacgym.core.game import Game
from pacgym.core.play import Result
from pacgym.core.setup import Setup
from pacgym.core.usercode import is_user_code
from pacgym.errors import InputError
from pacgym.lab.measure.honest import hardest, screening_trials
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import default_trials
from pacgym.lab.progress import Progress
from pacgym.lab.storage import store
from pacgym.options import as_path
from pacgym.populations.base import Population

# Calibration aims this far inside δ, so that the default trials can show that completeness holds.
_AIM = 0.8
_ABOUT_THE_DATA = ("population", "x", "y", "encoding")


def find_threshold(
    setup: Setup, populations: Sequence[Population], trials: int, seed: int, progress: Progress
) -> float:
    """The least at which the honest prover fails about 0.8 δ; infinite if it does harm so often."""
    if setup.settings.threshold is not None:
        raise InputError("give --threshold or --calibrate, not both")
    # At a threshold of 1, the margin is U itself.
    unit, rng = setup.changed(threshold=1.0), stream(seed, "calibration")

    def statistic(result: Result) -> Floats:
        assert result.margin is not None
        return np.where(result.harmful, np.inf, result.margin)

    def quantile(values: Floats) -> float:
        return float(np.quantile(values, 1 - _AIM * setup.settings.delta, method="higher"))

    screening = screening_trials(populations, trials)
    with progress.stage("calibrating", screening + trials * min(2, len(populations))) as spend:
        threshold = max(
            quantile(np.concatenate([*map(statistic, target.fresh(unit.game.honest, trials, rng))]))
            for target in hardest(unit, populations, screening, rng, spend, statistic, quantile)[:2]
        )
    # The margin's rounding must not turn the quantile itself into a failure.
    return threshold + 1e-15


def calibrate(
    setup: Setup, populations: Sequence[Population], seed: int, progress: Progress
) -> Setup:
    threshold = find_threshold(setup, populations, default_trials(setup), seed, progress)
    if not math.isfinite(threshold):
        raise InputError("no threshold lets the honest prover pass: raise --prover-samples")
    return setup.changed(threshold=threshold)


def with_calibration(game: Game, options: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The options with those of the frontier that `calibration` names, and warnings about it."""
    if options.get("calibration") is None:
        return options, []
    path = as_path("calibration", options["calibration"])
    path = path / "result.json" if path.is_dir() else path
    found = store.read_json(path, "frontier")
    with store.reading(path, "frontier"):
        found = found.get("result", found)  # A sweep's cell holds its result.
        if found["kind"] == "sweep":
            raise InputError(f"{path.parent} is a sweep: name one of the files in its cells folder")
        if found["kind"] != "frontier" or not found["calibrated"] or found["high"] is None:
            raise InputError(f"{path} holds no verifier found by frontier --calibrate")
        if found["game"] != game.name:
            raise InputError(f"{path} was calibrated for {found['game']}, not {game.name}")
        stored = found["settings"] | {"samples": found["high"], "threshold": found["threshold"]}
        where = stored["population"] or "the built-in populations"
        inherited = [f"The frontier warned: {warning}" for warning in found["warnings"]]
    for name, value in stored.items():
        given = options.get(name)
        if name in _ABOUT_THE_DATA:
            continue
        if isinstance(value, str) and is_user_code(value):  # A stored file never gets code run.
            if given is None:
                raise InputError(f"{path} was calibrated with your own {name}: name it again")
        elif given in (None, value):
            options = options | {name: value}
        else:
            raise InputError(f"{path} was calibrated at {name} = {value}, not {given}")
    return options, [
        f"The threshold was calibrated on {where}. It is measured, not proven, and either error "
        "may be larger on another population.",
        *inherited,
    ]
