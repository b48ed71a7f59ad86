"""Annealed importance sampling of the chance that a black box accepts. See docs/tails.md."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp, softmax

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.theory.confidence import CONFIDENCE, LogRate

LEAST_CALLS = 400
"""Fewer would leave the chains no steps."""
# The places that are tried as the start, and the share of moves that tuning aims to have kept.
_STARTS, _KEPT_MOVES = np.linspace(0, 1, 16), 0.3


def _path(claim: Floats, truth: Floats, size: int) -> Callable[[float], Floats]:
    """Populations from near the claim, at 0, to the truth, at 1, about evenly spaced."""
    start = np.nan_to_num(claim, posinf=0).clip(0, 1)
    start = start / start.sum() if start.any() else truth
    # A trace of the truth gives the start every cell that a real sample can fall in.
    root = np.sqrt(start + truth * 1e-3 / (size * len(truth)))

    def masses(place: float) -> Floats:
        weights = ((1 - place) * root + place * np.sqrt(truth)) ** 2
        return weights / weights.sum(axis=1, keepdims=True)

    return masses


def _log_ratios(counts: Ints, before: Floats, after: Floats) -> Floats:
    kept = after > 0
    ratios = counts[:, kept] @ np.log(after[kept] / before[kept])
    return np.where(counts[:, ~kept].any(axis=1), -np.inf, ratios)


def _moved(counts: Ints, masses: Floats, share: float, rng: Rng) -> Ints:
    """Each point is drawn again with about this chance."""
    shares = np.minimum(share * 2 ** rng.uniform(-1, 1, (len(counts), 1, 1)), 1)
    removed = rng.binomial(counts, shares)
    return counts - removed + rng.multinomial(removed.sum(axis=2), masses)


def log_weights(
    accepts: Callable[[Ints], Bools], claim: Floats, truth: Floats, size: int, calls: int, rng: Rng
) -> Floats:
    """A weight for each chain, whose mean is the chance that a sample of the truth is accepted.

    `truth` has a row for each block, and `accepts` answers counts of shape (samples, blocks,
    cells). It is asked about at most `calls` ≥ `LEAST_CALLS` samples.
    """
    path, each = _path(claim, truth, size), min(48, calls // (4 * len(_STARTS)))

    def accepted(place: float, samples: int) -> Ints:
        drawn = rng.multinomial(size, path(place), (samples, len(truth)))
        return drawn[accepts(drawn)]

    # The start is the place nearest the truth at which samples still often pass.
    passed = {place: accepted(place, each) for place in _STARTS}
    often = max(1, 0.6 * max(map(len, passed.values())))
    start = max((place for place in passed if len(passed[place]) >= often), default=0)
    calls -= each * len(_STARTS)
    chains = math.ceil(math.sqrt(calls) / 2)
    if start == 1:  # There is nowhere to go, so these are plain trials.
        batches = min(calls // chains, chains // 4 + 8)
        wins = sum(len(accepted(1, chains)) for _ in range(batches))
        return np.where(np.arange(batches * chains) < wins, 0.0, -np.inf)

    # Only the pilots tune the moves, and their weights are dropped: tuning must not bias a chain.
    pilots, alive = passed[start][: max(2, each // 4)], accepted(start, chains)
    weights = np.full(chains, -np.inf)
    if not len(alive):
        return weights
    counts, share = np.concatenate([alive, pilots]), 0.5 if len(pilots) else 0.05
    total, before = np.zeros(len(counts)), path(start)
    for place in np.linspace(start, 1, (calls - chains) // len(counts) + 2)[1:-1]:
        masses = path(place)
        total, before = total + _log_ratios(counts, before, masses), masses
        moved = _moved(counts, masses, share, rng)
        kept = accepts(moved)
        counts[kept] = moved[kept]
        if len(pilots):
            share *= math.exp((kept[len(alive) :].mean() - _KEPT_MOVES) / 2)
            share = min(1.0, max(share, 0.5 / (size * len(truth))))
    weights[: len(alive)] = (total + _log_ratios(counts, before, truth))[: len(alive)]
    return weights


def lower_limit(weights: Floats) -> float:
    """The log of a lower confidence limit for the mean of non-negative weights, from their logs.

    A mean is ruled out when betting on the weights against it multiplies the stake 200-fold.
    """
    from scipy.optimize import brentq

    if (top := weights.max()) == -np.inf:
        return -math.inf
    odds = np.geomspace(0.5 / math.sqrt(len(weights)), 20, 8)[:, None]
    needed = math.log(len(odds) * 2 / (1 - CONFIDENCE))

    def surplus(mean: float) -> float:
        gains = np.logaddexp(0, np.log(odds) + weights - mean) - np.log1p(odds)
        return logsumexp(gains.sum(axis=1)) - needed

    # No bet loses more than ln 21 < 4, so this far down the largest weight makes up for the rest.
    return brentq(surplus, top - needed - 4 * len(weights), top)


def annealed_tail(weights: Floats) -> LogRate:
    """A black box may accept where no chain went, so there is no upper limit."""
    estimate = float(logsumexp(weights)) - math.log(len(weights))
    return LogRate(min(estimate, 0.0), min(lower_limit(weights), 0.0), 0.0, len(weights))


def effective_chains(weights: Floats) -> float:
    """How many equal weights would be as steady as these."""
    return 1 / (softmax(weights) ** 2).sum() if np.isfinite(weights).any() else 0.0
