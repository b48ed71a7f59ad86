"""Annealed importance sampling of the chance that a black box accepts. See docs/tails.md."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import logsumexp

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.theory.confidence import CONFIDENCE
from pacgym.theory.log_rate import LogRate

Accepts: TypeAlias = Callable[[Ints], Bools]
"""An answer for each of some samples, given as counts of shape (samples, blocks, cells)."""

LEAST_CALLS = 400
_LEVELS = 16
_KEPT_MOVES = 0.3


class _Path:
    """Populations from near the claim, at 0, to the truth, at 1, about evenly spaced."""

    def __init__(self, claim: Floats, truth: Floats, size: int) -> None:
        start = np.nan_to_num(claim, posinf=0).clip(0, 1)
        start = start / start.sum() if start.any() else truth
        # A trace of the truth gives the start every cell that a real sample can fall in.
        self._start = np.sqrt(start + truth * 1e-3 / (size * len(truth)))
        self._truth, self._size = truth, size

    def masses(self, place: float) -> Floats:
        if place == 1:
            return self._truth
        masses = ((1 - place) * self._start + place * np.sqrt(self._truth)) ** 2
        return masses / masses.sum(axis=1, keepdims=True)

    def draw(self, place: float, samples: int, rng: Rng) -> Ints:
        return rng.multinomial(self._size, self.masses(place), (samples, len(self._truth)))


def _start(accepts: Accepts, path: _Path, each: int, rng: Rng) -> tuple[float, Ints]:
    """The place nearest the truth at which samples still often pass, and some that did."""
    places = np.linspace(0, 1, _LEVELS)
    passed = [(drawn := path.draw(place, each, rng))[accepts(drawn)] for place in places]
    most = max(map(len, passed))
    level = max(i for i, found in enumerate(passed) if len(found) >= 0.6 * most) if most else 0
    return float(places[level]), passed[level]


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
    accepts: Accepts, claim: Floats, truth: Floats, size: int, calls: int, rng: Rng
) -> Floats:
    """A weight for each chain, whose mean is the chance that a sample of the truth is accepted.

    `truth` has a row for each block. It asks about at most `calls` ≥ `LEAST_CALLS` samples.
    """
    path, each = _Path(claim, truth, size), min(48, calls // (4 * _LEVELS))
    place, scouts = _start(accepts, path, each, rng)
    calls, scouts = calls - each * _LEVELS, scouts[: max(2, each // 4)]
    chains = math.ceil(math.sqrt(calls) / 2)
    if place == 1:  # There is nowhere to go, so these are plain trials.
        batches = range(min(calls // chains, chains // 4 + 8))
        passed = np.concatenate([accepts(path.draw(1, chains, rng)) for _ in batches])
        return np.where(passed, 0.0, -np.inf)
    drawn = path.draw(place, chains, rng)
    alive = accepts(drawn)
    weights = np.full(chains, -np.inf)
    if not alive.any():
        return weights
    # Only the scouts tune the moves, and their weights are dropped: tuning must not bias a chain.
    counts, share, scouting = np.concatenate([scouts, drawn[alive]]), 0.5, len(scouts)
    steps = (calls - chains) // len(counts)
    total, before = np.zeros(len(counts)), path.masses(place)
    for step in np.linspace(place, 1, steps + 2)[1:-1]:
        masses = path.masses(step)
        total, before = total + _log_ratios(counts, before, masses), masses
        moved = _moved(counts, masses, share if scouting else 0.05, rng)
        kept = accepts(moved)
        counts[kept] = moved[kept]
        if scouting:
            share *= math.exp((kept[:scouting].mean() - _KEPT_MOVES) / 2)
            share = min(1.0, max(share, 0.5 / (size * len(truth))))
    weights[alive] = (total + _log_ratios(counts, before, truth))[scouting:]
    return weights


def lower_limit(weights: Floats) -> float:
    """The log of a lower confidence limit for the mean of non-negative weights, from their logs.

    A mean is ruled out when betting on the weights against it multiplies the stake 200-fold.
    """
    values, repeats = np.unique(weights, return_counts=True)
    if values[-1] == -np.inf:
        return -math.inf
    odds = np.geomspace(0.5 / math.sqrt(len(weights)), 20, 8)[:, None]
    needed = math.log(len(odds) * 2 / (1 - CONFIDENCE))

    def ruled_out(mean: float) -> bool:
        gains = np.logaddexp(0, np.log(odds) + values - mean) - np.log1p(odds)
        return bool(np.logaddexp.reduce(gains @ repeats) >= needed)

    low, high = values[-1] - 1, values[-1]
    while not ruled_out(low):
        low -= high - low
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if ruled_out(middle) else (low, middle)
    return float(low)


def annealed_tail(weights: Floats) -> LogRate:
    """A black box may accept where no chain went, so there is no upper limit."""
    estimate = float(logsumexp(weights)) - math.log(len(weights))
    return LogRate(min(estimate, 0.0), min(lower_limit(weights), 0.0), 0.0, len(weights))


def effective_chains(weights: Floats) -> float:
    """How many equal weights would be as steady as these."""
    if not np.isfinite(weights).any():
        return 0.0
    return math.exp(2 * logsumexp(weights) - logsumexp(2 * weights))
