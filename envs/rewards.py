"""The shaped reward. It is for learning only: no reported rate depends on it."""

import numpy as np

from pacgym.arrays import Bools, Floats, Rng
from pacgym.core.lies import LieSpace, ScalableLies
from pacgym.core.match import Result
from pacgym.core.message import Message
from pacgym.core.roles import FixedProver
from pacgym.core.setup import Setup
from pacgym.lies.noise import harm_noise, margin_to_win
from pacgym.populations.base import Sample
from pacgym.theory.line_search import bisect
from pacgym.threats.play import play

_LIMIT = 15.0
REACH_STEPS = 8


def rejected_early(done: float) -> float:
    """For a trial that ends after this share of the rounds: below any that gets to the last."""
    return -_LIMIT - 3 + done


def _reach(setup: Setup, lies: ScalableLies, message: Message, sample: Sample, rng: Rng) -> Floats:
    """For each trial, the largest multiple of the lie, from 0 to 4, that its sample accepts.

    The lie itself is tried first, so the answer is over 1 exactly when that is accepted.
    """
    coins = rng.integers(2**63)

    def rejected(root: Floats) -> Bools:
        prover = FixedProver(lies.scale(message, root**2))
        return ~play(setup, lies.population, prover, sample, np.random.default_rng(coins)).accepted

    return (bisect(rejected, np.zeros(sample.trials), 2, REACH_STEPS) - 0.5**REACH_STEPS) ** 2


def shaped(setup: Setup, lies: LieSpace, result: Result, sample: Sample, rng: Rng) -> Floats:
    """-asinh(statistic / threshold) for a harmful lie, and less than any of those otherwise.

    A yes-or-no tester has no statistic. If it accepts at most t times the lie, 1/t² stands in.
    """
    margin = result.margin
    if margin is None and isinstance(lies, ScalableLies):
        margin = _reach(setup, lies, result.message, sample, rng) ** -2.0
    plain = np.where(result.accepted, 0.0, np.inf)
    margin = plain if margin is None else np.where(np.isnan(margin), plain, margin)
    reward = np.clip(-np.arcsinh(margin_to_win(setup, result, margin)), -_LIMIT, _LIMIT)
    if not harm_noise(setup):  # With noise, even the best lie is harmless on most samples.
        missing = np.clip(1 - result.excess / setup.settings.epsilon, 0, 2)
        reward = np.where(result.harmful, reward, -_LIMIT - missing)
    return np.where(result.formed, reward, rejected_early(result.prompt.round / setup.plain.rounds))
