"""The inverse of ERM: the least change of a table that makes ERM choose a given labelling.

A labelling of d runs is optimal exactly when, for some price λ ≥ 0 per run, it maximises gain less
the price of its runs. At a fixed price the least change in L2 raises each cell's agreement with its
label by a lift that solves a one-dimensional total-variation problem, whose level sets are binary
chain problems. So a block of cells is cut at the level set of its mean lift, until no block splits.
The cost is convex in the price, whose best value is found by the Illinois form of regula falsi.
"""

import numpy as np

from pacgym.arrays import Bools, Floats
from pacgym.theory.jit import compiled, vectorised

_ROUNDING = 1e-12
# At this slope the cost is within about 10⁻⁴ of its least.
_FLAT = 3e-3


@vectorised
def _level(agreement: Floats, push: float) -> float:
    """The least lift at which these agreements, each capped at 1, make up for the push."""
    level = 0.0
    while True:
        total, free = push, 0
        for each in agreement:
            total, free = total + min(each + level, 1.0), free + (each + level < 1)
        if total > -_ROUNDING * len(agreement) or not free:
            return level
        level -= total / free


@compiled
def _lifts(agreement: Floats, ends: Bools, bond: Floats, price: float) -> tuple[Floats, float]:
    """The least lifts at this price, and half the slope of their cost in it.

    `ends[j]` says that a run begins or ends just before cell j.
    """
    k, half, low = len(agreement), price / 2, 0
    # The border before cell j adds `push[j]` to the block after it, and `pull[j]` to the other.
    lift, belief, push = np.zeros(k + 2), np.empty(k), half - price * ends
    pull, border = push.copy(), ends.copy()
    while low < k:
        high = low + 1
        while high < k and not border[high]:
            high += 1
        level, carried = _level(agreement[low:high], push[low] + pull[high]), push[low]
        for j in range(low, high):
            belief[j] = min(agreement[j] + level, 1.0) + carried
            carried = min(max(belief[j], -half - bond[j]), half + bond[j])
        higher, whole = belief[high - 1] + pull[high] < -_ROUNDING, True
        for j in range(high - 1, low, -1):
            limit = half + bond[j - 1]
            if (belief[j - 1] + _ROUNDING < (limit if higher else -limit)) != higher:
                push[j] = half if higher else -half
                pull[j], border[j], higher, whole = -push[j], True, not higher, False
        if whole:
            lift[low + 1 : high + 1], low = level, high
    return lift[1:-1], (ends * (lift[1:] + lift[:-1]) - ~ends * np.abs(lift[1:] - lift[:-1])).sum()


@compiled
def force(gains: Floats, target: Bools, tied: Bools, d: int) -> Floats:
    """The nearest gains in [-1, 1], by L2, under which `target` is a best union of d runs."""
    sign, bond, labels = 2.0 * target - 1, np.zeros(len(gains)), np.zeros(len(gains) + 2)
    agreement, bond[: len(tied)], labels[1:-1] = sign * gains, np.where(tied, np.inf, 0.0), target
    ends = labels[1:] != labels[:-1]
    edges = np.flatnonzero(ends)
    lift, slope = _lifts(agreement, ends, bond, 0.0)
    # With a run to spare the price is 0. No run or gap can be worth more than its length.
    if len(edges) == 2 * d and slope < -_FLAT:
        far, far_slope, price = 0.0, slope, 1.0 * np.diff(edges).min()
        lift, slope = _lifts(agreement, ends, bond, price)
        while slope * far_slope < 0 and abs(slope) > _FLAT and abs(price - far) > 1e-3:
            tried = (far * slope - price * far_slope) / (slope - far_slope)
            lift, found = _lifts(agreement, ends, bond, tried)
            far, far_slope = (price, slope) if found * slope < 0 else (far, far_slope / 2)
            price, slope = tried, found
    return sign * np.clip(agreement + lift, -1.0, 1.0)
