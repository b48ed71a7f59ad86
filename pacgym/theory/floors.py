"""Lower bounds on a verifier's samples. docs/proofs.md says which verifiers each one binds."""

import math

import numpy as np
from scipy.special import expit, gammaln

from pacgym.arrays import Floats, Ints
from pacgym.theory.numerics import least


def shattered_floor(d: int, epsilon: float, delta: float) -> tuple[int, float] | None:
    """Theorem 2.1, corrected, and the bias η that attains it. None where it is empty.

    Every η and β give a valid bound, so the best point of a grid does.
    """
    if 2 * epsilon >= 1 or delta >= 0.5:
        return None
    eta = np.geomspace(2 * epsilon, 1, 400)[1:, None]
    beta = (0.5 - delta) * np.geomspace(1e-6, 1, 400)[:-1]
    testing = np.sqrt(d * np.log1p(4 * (1 - 2 * delta - 2 * beta) ** 2)) / eta**2
    bound = testing - np.ceil(2 * np.log(1 / beta) / (eta / 2 - epsilon) ** 2)
    best = float(eta[bound.max(axis=1).argmax(), 0])
    return (math.ceil(bound.max()), best) if bound.max() > 0 else None


def birthday_floor(n: int, epsilon: float, delta: float) -> int | None:
    """Example 2.7's bound for matching on n vertices. None where it is empty, as at ε ≥ 1/6."""
    triplets = n // 3
    kept = triplets // 2
    if kept == 0 or (triplets - kept) / n <= epsilon or delta >= 0.5:
        return None
    return least(lambda m: m * (m - 1) / (2 * kept) >= 1 - 2 * delta)


def random_half_ratio(counts: Ints, eta: float) -> Floats:
    """The log likelihood ratio of each row of counts on an even number n of cells.

    One world is uniform. In the other a random half of the cells has mass (1 + η)/n, and the rest
    (1 - η)/n. Let each cell be heavy by an independent coin, biased by its own likelihood ratio.
    The sum over all halves then follows from the chance that exactly n/2 are heavy.
    """
    from scipy.optimize import brentq

    (trials, n), fewest = counts.shape, counts.min()
    values = np.arange(fewest, counts.max() + 1)
    places = counts - fewest + len(values) * np.arange(trials)[:, None]
    cells = np.bincount(places.ravel(), minlength=trials * len(values)).reshape(trials, -1) * 1.0
    odds, usual = values * math.log((1 + eta) / (1 - eta)), cells.mean(axis=0)
    # Any tilt of the odds gives the same answer. This one keeps that chance clear of rounding.
    tilt = brentq(lambda t: usual @ expit(odds - t) - n / 2, odds[0] - 1, odds[-1] + 1)
    heavy = expit(odds - tilt)[:, None]
    # These angles mix n/2 up only with numbers of heavy cells that are 24 deviations away.
    period = min(n + 1, 2 * math.ceil(6 * math.sqrt(n)) + 1)
    angle = 2 * np.pi * np.arange(1, period // 2 + 1) / period
    factor = np.log(1 - heavy + heavy * np.exp(1j * angle))
    waves = np.exp(cells @ factor.real) * np.cos(cells @ factor.imag - angle * n / 2)
    half = np.maximum((1 + 2 * waves.sum(axis=1)) / period, 1e-300)
    either = cells @ (values * math.log1p(-eta) + np.logaddexp(0, odds - tilt))
    return either + tilt * n / 2 + np.log(half) - gammaln(n + 1) + 2 * gammaln(n / 2 + 1)
