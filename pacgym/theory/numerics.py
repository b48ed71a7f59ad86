"""Small numerical tools that the bounds and the referees share."""

from collections.abc import Callable

import numpy as np

from pacgym.arrays import Floats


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
