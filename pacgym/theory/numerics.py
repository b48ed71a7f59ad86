"""Small numerical tools that the bounds and the referees share."""

from collections.abc import Callable

import numpy as np

from pacgym.arrays import Floats, Ints
from pacgym.theory.jit import compiled


def least(holds: Callable[[int], bool], start: int = 1) -> int:
    """The least integer from `start` on at which `holds`, which must stay true from there."""
    low, high = start - 1, start
    while not holds(high):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def cumulative(masses: Floats) -> Floats:
    """Running totals down the first axis, from 0, good to about 1e-16 at any length.

    A plain running sum of a million masses errs by more than the referee's margin. Multiples of
    2^-40 add without error, and what is left of each mass is too small for its errors to matter.
    """
    coarse = np.floor(masses * 2.0**40) / 2.0**40
    return np.cumulative_sum([coarse, masses - coarse], axis=1, include_initial=True).sum(axis=0)


@compiled
def aliases(keep: Floats) -> Ints:
    """Walker's method. Turns weights into the chance that each slot gives itself, and returns
    what it gives otherwise.
    """
    keep *= len(keep) / keep.sum()
    other, large = np.arange(len(keep)), 0
    for slot in range(len(keep)):
        # A slot that fell below 1 after its turn had passed is filled at once.
        small = slot
        while small <= slot and keep[small] < 1:
            while large < len(keep) and keep[large] < 1:
                large += 1
            if large == len(keep):
                return other
            other[small] = large
            keep[large] -= 1 - keep[small]
            small = large
    return other
