"""The inverse of ERM: the least change of a table that makes ERM choose a given labelling.

A labelling of d runs is optimal exactly when, for some price λ ≥ 0 per run, it maximises gain less
the price of its runs. At a fixed price the least change in L2 raises each cell's agreement with its
label by a lift that solves a one-dimensional total-variation problem, whose level sets are binary
chain problems. So the lifts are found by bisection, all at once, and the price by bisection around
that, the cost being convex in it.
"""

import numpy as np

from pacgym.arrays import Bools, Floats
from pacgym.theory.jit import compiled


@compiled
def _lifts(agreement: Floats, target: Bools, tied: Bools, price: float, bits: int) -> Floats:
    """The least lifts at this price, rounded up to `bits` binary places."""
    k = len(agreement)
    lift, belief, bond = np.zeros(k), np.empty(k), np.zeros(k)
    width, half = 1 - agreement.min(), price / 2
    for _ in range(bits):
        width /= 2
        carried = -half if target[0] else half
        for j in range(k):
            belief[j] = min(max(agreement[j] + lift[j] + width, -1.0), 1.0) + carried
            bond[j] = 0.0
            if j == k - 1:
                belief[j] += -half if target[j] else half
            elif target[j] != target[j + 1]:
                belief[j] -= half
                carried = -half
            elif lift[j] != lift[j + 1]:
                carried = half if lift[j + 1] > lift[j] else -half
                belief[j] -= carried
            else:
                bond[j] = np.inf if tied[j] else half
                carried = min(max(belief[j], -bond[j]), bond[j])
        higher = False
        for j in range(k - 1, -1, -1):
            higher = belief[j] < (bond[j] if higher else -bond[j])
            if higher:
                lift[j] += width
    return lift + width


@compiled
def force(gains: Floats, target: Bools, tied: Bools, d: int) -> Floats:
    """The nearest gains in [-1, 1], by L2, under which `target` is a best union of d runs."""
    sign = 2.0 * target - 1
    agreement, labels, lift = sign * gains, np.zeros(len(gains) + 2), np.zeros(len(gains) + 2)
    labels[1:-1] = target
    edge = labels[1:] != labels[:-1]
    edges = np.flatnonzero(edge)
    # With a run to spare the price is 0. No run or gap can be worth more than its length.
    low, high = 0.0, (edges[1:] - edges[:-1]).min() if len(edges) == 2 * d else 0.0
    while high - low > 1e-3 * (1 + low):
        price, slope = (low + high) / 2, 0.0
        lift[1:-1] = _lifts(agreement, target, tied, price, 11)
        for j, changes in enumerate(edge):
            slope += lift[j] + lift[j + 1] if changes else -abs(lift[j + 1] - lift[j])
        low, high = (price, high) if slope < 0 else (low, price)
    return sign * np.clip(agreement + _lifts(agreement, target, tied, low, 30), -1.0, 1.0)
