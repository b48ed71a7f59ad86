"""The shaped reward. It is for learning only: no reported rate depends on it."""

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.lies import LieSpace, ScalableLies
from pacgym.core.match import Result
from pacgym.core.setup import Setup
from pacgym.lies.noise import harm_noise, margin_to_win
from pacgym.populations.base import Sample
from pacgym.threats.play import reach

_LIMIT = 15.0
REACH_STEPS = 8


def rejected_early(done: float) -> float:
    """For a trial that ends after this share of the rounds: below any that gets to the last."""
    return -_LIMIT - 3 + done


def shaped(setup: Setup, lies: LieSpace, result: Result, sample: Sample, rng: Rng) -> Floats:
    """-asinh(statistic / threshold) for a harmful lie, and less than any of those otherwise.

    A yes-or-no tester has no statistic. If it accepts at most t times the lie, 1/t² stands in.
    """
    margin = result.margin
    if margin is None and isinstance(lies, ScalableLies):
        margin = reach(setup, lies, result.message, sample, rng, REACH_STEPS) ** -2.0
    plain = np.where(result.accepted, 0.0, np.inf)
    margin = plain if margin is None else np.where(np.isnan(margin), plain, margin)
    if harm_noise(setup):  # The best lie is then harmless on most samples.
        near = np.clip(-np.arcsinh(margin_to_win(setup, result, margin)), -_LIMIT, _LIMIT)
        return np.where(result.formed, near, rejected_early(0))
    missing = np.clip(1 - result.excess / setup.settings.epsilon, 0, 2)
    reward = np.where(
        result.harmful, np.clip(-np.arcsinh(margin), -_LIMIT, _LIMIT), -_LIMIT - missing
    )
    return np.where(result.formed, reward, rejected_early(result.prompt.round / setup.plain.rounds))
