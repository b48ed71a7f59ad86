"""Thresholds that are measured rather than proven."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pacgym import limits
from pacgym.arrays import Floats
from pacgym.core.checks import Check
from pacgym.core.game import Game
from pacgym.core.match import Result
from pacgym.core.settings import ABOUT_THE_DATA, THREATS
from pacgym.core.setup import Setup
from pacgym.core.usercode import is_user_code
from pacgym.errors import InputError
from pacgym.lab.measure.honest import hardest, screening_trials
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import default_trials, least_trials
from pacgym.lab.progress import Progress
from pacgym.lab.storage import store
from pacgym.options import as_path
from pacgym.populations.base import Population
from pacgym.theory.confidence import verdict
from pacgym.theory.numerics import least

# Calibration aims this far inside δ, so that the default trials can show that completeness holds.
AIM = 0.8


class _UpperTail:
    """The largest statistics of the honest prover. Memory grows with δ times the trials."""

    def __init__(self, share: float, most: int) -> None:
        self._share, self._kept = share, math.floor(share * most) + 1
        self._values: list[Floats] = []
        self.trials = 0

    def add(self, result: Result) -> None:
        assert result.margin is not None
        self._values.append(np.where(result.harmful, np.inf, result.margin))
        self.trials += len(result.harmful)
        if sum(map(len, self._values)) > 2 * self._kept + 10**5:
            self._values = [np.sort(np.concatenate(self._values))[-self._kept :]]

    @property
    def badness(self) -> float:
        """The statistic that about this share of the trials pass."""
        above = math.floor(self._share * (self.trials - 1))
        return float(np.sort(np.concatenate(self._values))[-1 - above])


def find_threshold(
    setup: Setup,
    populations: Sequence[Population],
    trials: int,
    seed: int,
    progress: Progress,
    *,
    sure: bool = True,
    aim: float = AIM,
) -> float:
    """The least at which honesty fails about `aim` times δ; infinite if it does harm so often.

    If `sure`, it aims lower where these trials are too few to keep that apart from δ.
    """
    if setup.settings.threshold is not None:
        raise InputError("give --threshold or --calibrate, not both")
    check = setup.tester if isinstance(setup.tester, Check) and setup.tester.adjustable else None
    # At a threshold of 1, the margin is U itself. The honest prover needs one attempt.
    unit = setup.changed(threshold=None if check else 1.0, attempts=1)
    rng = stream(seed, "calibration")
    delta, screening = setup.settings.delta, screening_trials(setup, len(populations), trials)
    share = aim * delta
    if sure:
        too_many = least(lambda count: count >= trials or verdict(count, trials, delta) != "held")
        share = min(share, (too_many - 0.5) / trials)
    with progress.stage("calibrating", screening + trials * min(2, len(populations))) as spend:
        scores = {each: _UpperTail(share, screening + 100) for each in populations}
        threshold = -math.inf
        for target in hardest(unit, scores, screening, rng, spend)[:2]:
            tail = _UpperTail(share, trials)
            for result in target.fresh(unit.game.honest, trials, rng):
                tail.add(result)
            threshold = max(threshold, tail.badness)
    if check:
        return float(check.statistic_of(np.array(threshold)))
    # The margin's rounding must not turn the quantile itself into a failure.
    return threshold + 1e-15


def calibration_trials(setup: Setup, given: int | None) -> int:
    """The honest trials that were given, unless they are too few to say anything about δ."""
    fewest = least_trials(setup.settings.delta)
    if given and given >= fewest:
        return given
    if default_trials(setup) < fewest:
        raise InputError(
            f"calibrating at δ = {setup.settings.delta:g} takes at least {fewest:,} trials: "
            + ("give --honest-trials" if fewest <= limits.TRIALS else "that is over the limit")
        )
    return default_trials(setup)


def calibrate(
    setup: Setup,
    populations: Sequence[Population],
    given: int | None,
    seed: int,
    progress: Progress,
) -> Setup:
    trials = calibration_trials(setup, given)
    threshold = find_threshold(setup, populations, trials, seed, progress)
    if not math.isfinite(threshold):
        raise InputError("no threshold lets the honest prover pass: raise --prover-samples")
    if given not in (None, trials):
        note = f"--honest-trials is too few to calibrate on, so that took {trials:,} trials."
        setup = replace(setup, notes=(*setup.notes, note))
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
        if name in ABOUT_THE_DATA or name in THREATS:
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
