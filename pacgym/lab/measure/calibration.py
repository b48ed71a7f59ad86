"""Thresholds that are measured rather than proven."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from pacgym.agents.search.target import Target
from pacgym.core.setup import Setup
from pacgym.errors import InputError
from pacgym.lab.measure.honest import hardest, screening_trials
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import default_trials, least_trials, too_few
from pacgym.lab.progress import Progress
from pacgym.options import refuse
from pacgym.populations.base import Population
from pacgym.theory.confidence import verdict
from pacgym.theory.numerics import least

# Calibration aims this far inside δ, so that the default trials can show that completeness holds.
AIM = 0.8


def find_threshold(
    setup: Setup,
    populations: Sequence[Population],
    trials: int,
    seed: int,
    bars: Progress,
    *,
    sure: bool = True,
) -> float:
    """The least at which honesty fails about `AIM` times δ; infinite if it does harm so often.

    If `sure`, it aims lower where these trials are too few to keep that apart from δ.
    """
    if setup.game.rate:
        refuse(["calibrate"], "a stated rate fixes the cut, which --threshold can move")
    if setup.settings.threshold is not None:
        raise InputError("give --threshold or --calibrate, not both")
    # `changed` refuses a threshold if the tester has none. The honest prover needs one attempt.
    test = setup.tester
    unit = setup.changed(
        threshold=test.calibrated_at if test and test.adjustable else 1.0, attempts=1
    )
    assert unit.tester
    rng = stream(seed, "calibration")
    delta = setup.settings.delta
    share = AIM * delta
    screening = screening_trials(setup, len(populations), trials)
    if sure:
        too_many = least(lambda count: count >= trials or verdict(count, trials, delta) != "held")
        share = min(share, (too_many - 0.5) / trials)

    def quantile(target: Target, size: int, counted: bool = False) -> float:
        """The margin that about this share of the trials pass."""
        results = target.fresh(unit.game.honest, size, rng, counted=counted)
        margins = (np.where(r.harmful, np.inf, np.asarray(r.margin)).tolist() for r in results)
        return heapq.nlargest(int(share * (size - 1)) + 1, chain.from_iterable(margins))[-1]

    with bars.stage("calibrating", screening + trials * min(2, len(populations)), unit):
        worst = [*hardest(unit, populations, screening, quantile)][:2]
        threshold = max(quantile(target, trials, counted=True) for target in worst)
    return unit.tester.passing(threshold)


def calibrate(
    setup: Setup, populations: Sequence[Population], given: int | None, seed: int, bars: Progress
) -> Setup:
    """On the honest trials that were `given`, unless they are too few to say anything about δ."""
    trials = (
        given if given and given >= least_trials(setup.settings.delta) else default_trials(setup)
    )
    if why := too_few(setup, trials, "--honest-trials"):
        raise InputError(f"calibrating at δ = {setup.settings.delta:g} needs a count. {why}")
    threshold = find_threshold(setup, populations, trials, seed, bars)
    if not math.isfinite(threshold):
        raise InputError("no threshold lets the honest prover pass: raise --prover-samples")
    if given not in (None, trials):
        note = f"--honest-trials is too few to calibrate on, so that took {trials:,} trials."
        setup = replace(setup, notes=(*setup.notes, note))
    return setup.changed(threshold=threshold)
