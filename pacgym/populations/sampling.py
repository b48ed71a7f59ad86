"""Exact counts of samples, at a cost that depends on the cells and not on the sample's size."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.populations import kernels

# Past these, Poisson tables are slower than binomials, or take too much memory.
_TABLE_MEAN, _TABLES = 64, 2**17


def _seed(rng: Rng) -> Any:
    return rng.bit_generator.random_raw(4) | np.uint64(1)


def multinomial(size: int, masses: Floats, repeats: int, rng: Rng) -> Ints:
    """(rows, cells) masses give (rows · repeats, cells) counts. For masses that are used once."""
    return kernels.by_binomials(_seed(rng), size, np.array(masses, order="C"), repeats)


def sampler(size: int, masses: Floats) -> Callable[[int, Rng], Ints]:
    """The fastest way to draw many multinomial samples: from their number to their counts."""
    n, support = len(masses), np.count_nonzero(masses)
    distinct, kind = np.unique(masses, return_inverse=True)
    if size > 2 * support and (size > _TABLE_MEAN * support or len(distinct) > _TABLES):
        return lambda repeats, rng: multinomial(size, masses[None], repeats, rng)
    alias = kernels.alias_table(masses.copy())
    if size <= support or len(distinct) > _TABLES:
        return lambda repeats, rng: kernels.by_aliases(_seed(rng), size, *alias, n, repeats)
    # With the mean 1.4 deviations short, one draw in twelve is too large and is made again.
    tables = kernels.poisson_tables(distinct * (size - 1.4 * math.sqrt(size)))
    kind = kind.astype(np.uint32)
    return lambda repeats, rng: kernels.by_poissons(_seed(rng), size, tables, kind, *alias, repeats)


def bridge(points: Floats, below: Ints, rng: Rng) -> Ints:
    """Complete the empirical distribution functions of uniform samples.

    Each row of `points` is sorted. `below` counts the sample at or below each point, and is -1
    where that is not known yet; both ends of a row are known. Between two known points the sample
    is uniform, so the count at the middle unknown is binomial.
    """
    shape, points, below = below.shape, points.ravel(), below.flatten()
    known = np.flatnonzero(below >= 0)
    left, right = known[:-1], known[1:]
    while (wide := right - left > 1).any():
        left, right = left[wide], right[wide]
        middle = (left + right) // 2
        share = (points[middle] - points[left]) / np.maximum(points[right] - points[left], 1e-300)
        below[middle] = below[left] + rng.binomial(below[right] - below[left], share)
        left, right = np.concatenate([left, middle]), np.concatenate([middle, right])
    return below.reshape(shape)
