"""Bounds on the tails of X = λ((N - a)² - N) for a Poisson N. docs/certified.md has the proofs.

Each is a finite formula, valid at any mean: no sum is cut short and no supremum is searched for.
"""

import numpy as np

from pacgym.arrays import Floats

LARGEST_WEIGHT = 0.25
"""The largest λ that `lower_tail` is proven for."""
SLACK = 1e-9
"""Every bound is moved outward by this share of its terms, which covers rounding in float64."""


def lower_tail(weight: Floats, a: Floats, tilt: Floats | float) -> Floats:
    """A bound on ln E exp(-X) + (1 - exp(-tilt)) (b - a), whatever the mean b of N (Lemma 2)."""
    v = -np.expm1(-weight)
    spread, wrap, price = 2 * v * a, np.exp(-5.5 / weight), -np.expm1(-tilt)
    e = v / (1 + spread) ** 2
    rate = e**2 / 2 + e**3 / 4 + (1 - e) * (weight + tilt) + wrap * v
    constant = a * (rate - price) - np.log1p(spread) / 2 + wrap
    linear = 2 * weight * a * e + rate - v / (1 + spread)
    square = weight * (1 - 2 * e) - v**2
    size = weight + np.abs(tilt) + np.abs(price)
    return constant + linear**2 / (4 * square) + SLACK * size * (a / 1000 + size / weight)


def moments(weight: Floats, b: Floats, gap: Floats, order: int) -> Floats:
    """Bounds on |E X^r| / r! for r = 1 to an even `order`, if |b - a| ≤ `gap` (Lemma 4).

    They are exact at b - a = `gap`. Arrays of shape (cells,) give (order, cells).
    """
    k = np.arange(order + 1.0)[:, None]
    # X in the basis of Charlier polynomials. No entry is negative, so nothing cancels.
    diagonal = weight * (k * (k - 1) + 2 * k * (b + gap) + gap**2)
    first = 2 * weight * (k + gap) * np.sqrt((k + 1) * b)
    second = weight * b * np.sqrt((k + 1) * (k + 2))
    found, power = np.empty((order, len(b))), (k == 0) * np.ones(len(b))
    for r in range(order):
        # `power` is the first column of J^r / r!.
        higher = diagonal * power
        for step, band in ((1, first[:-1]), (2, second[:-2])):
            higher[step:] += band * power[:-step]
            higher[:-step] += band * power[step:]
        power = higher / (r + 1)
        found[r] = power[0]
    return found * (1 + SLACK)


def envelope(values: Floats, starts: Floats) -> Floats:
    """A bound on the mean of a step function over any points whose own mean is 1 (Lemma 5).

    The steps lie along the last axis, and begin at `starts`, which rise from 0 to over 1.
    """
    x = starts - 1
    cut = np.searchsorted(x, 0, side="right")
    slope = np.zeros((*values.shape[:-1], 1))
    # Any slope gives a bound. These rounds lead to that of the highest chord across 1.
    for _ in range(5):
        left = (values[..., :cut] - slope * x[:cut]).argmax(axis=-1, keepdims=True)
        chords = (values[..., cut:] - np.take_along_axis(values, left, -1)) / (x[cut:] - x[left])
        slope = np.maximum(chords.max(axis=-1, keepdims=True), 0)
    height = (values - slope * x).max(axis=-1)
    return height + SLACK * (np.abs(height) + slope[..., 0])
