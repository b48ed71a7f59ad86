"""The algorithms that come with the game, each with its loss under the worst oracle.

The oracle may break a tie either way, so each baseline is exact unless two answers can be made
equal but not crossed; there it is an upper bound. In the last two, cell 2x + y is point x with
label y, and the features of x are its bits.
"""

from functools import lru_cache

import numpy as np

from pacgym.arrays import Bools, Floats, Rng
from pacgym.protocols.statistical_query.algorithm import Steps, algorithm

_SLACK = 1e-12
_RULES = 6
_MOST_STATES = 2_000


def worst_portfolio(masses: Floats, tau: float) -> float:
    """Around a level θ, items over θ + τ must be taken and those under θ - τ left. The oracle
    fills the rest with the lightest. It does best with θ + τ at the mass of an item that it drops.
    """
    ascending = np.sort(masses)
    half = len(masses) // 2
    totals = np.concatenate([[0], np.cumsum(ascending)])
    forced = len(ascending) - np.searchsorted(ascending, ascending, "right")
    first = np.searchsorted(ascending, ascending - 2 * tau - _SLACK)
    able = (forced <= half) & (first <= len(ascending) - half)
    first = first[able]
    forced = forced[able]
    kept = (
        totals[-1] - totals[len(ascending) - forced] + totals[first + half - forced] - totals[first]
    )
    return float(1 - kept.min())


@algorithm(batches=1, baseline=worst_portfolio)
def portfolio(n: int, rng: Rng) -> Steps:
    """Example 2.5: asks for each item's mass, and takes the heavier half."""
    masses = yield np.eye(n, dtype=np.bool_)
    losses = np.ones(n)
    losses[np.argsort(-masses, kind="stable")[: n // 2]] = 0
    return losses


def _features(n: int) -> Bools:
    bits = np.arange(max(1, ((n - 1) // 2).bit_length()))
    return (np.arange(n) // 2 >> bits[:, None]) % 2 == 1


@lru_cache(maxsize=8)
def _rules(n: int) -> tuple[Bools, Bools]:
    """The cells that each rule covers, and those that its label gets wrong. Rule 0 covers none."""
    literals = np.concatenate([_features(n), ~_features(n)])
    pairs = literals[:, None] & literals
    covers = np.unique(np.concatenate([np.zeros((1, n), np.bool_), pairs.reshape(-1, n)]), axis=0)
    odd = np.arange(n) % 2 == 1
    return np.repeat(covers, 2, axis=0)[1:], np.tile([odd, ~odd], (len(covers), 1))[1:]


def _extensions(errors: Bools) -> Bools:
    covers, wrong = _rules(len(errors))
    return (covers & wrong) | (errors & ~covers)


def worst_list(masses: Floats, tau: float) -> float:
    """Follows every list that some oracle can lead to. If they grow too many, it stops and adds
    2τ for each batch left, which is the most that a batch can lose against keeping the list.
    """
    states = (np.arange(len(masses)) % 2 == 1)[None]
    for left in range(_RULES, 0, -1):
        if len(states) > _MOST_STATES:
            return min(1.0, float((states @ masses).max()) + 2 * tau * left)
        reached = set()
        for options in map(_extensions, states):
            loss = options @ masses
            reached |= {each.tobytes() for each in options[loss <= loss.min() + 2 * tau + _SLACK]}
        states = np.frombuffer(b"".join(reached), np.bool_).reshape(len(reached), -1)
    return float((states @ masses).max())


@algorithm(batches=_RULES, baseline=worst_list)
def decision_list(n: int, rng: Rng) -> Steps:
    """Grows a decision list greedily. Each batch asks for the error of every way to put one more
    rule, on one or two features, in front of the list.
    """
    errors = np.arange(n) % 2 == 1
    for _ in range(_RULES):
        options = _extensions(errors)
        errors = options[(yield options).argmin()]
    return errors


@lru_cache(maxsize=8)
def _stumps(n: int) -> Bools:
    """For each feature, the errors of predicting it."""
    return _features(n) != (np.arange(n) % 2 == 1)


def worst_stump(masses: Floats, tau: float) -> float:
    error = _stumps(len(masses)) @ masses
    gap = np.abs(error - 0.5)
    return float(np.mean(0.5 + np.where(gap <= tau + _SLACK, gap, -gap)))


@algorithm(batches=1, atoms=2, baseline=worst_stump, randomised=True)
def random_stump(n: int, rng: Rng) -> Steps:
    """Picks a feature at random, and predicts it or its opposite, whichever errs less."""
    errors = _stumps(n)[int(rng.random() * len(_stumps(n)))]
    (error,) = yield errors[None]
    return errors if error <= 0.5 else ~errors


ALGORITHMS = {"decision-list": decision_list, "portfolio": portfolio, "random-stump": random_stump}
