"""Exact counts of huge samples, at a cost that depends on the cells alone."""

import numpy as np

from pacgym.arrays import Floats, Ints, Rng


def _share(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)


def multinomial(size: int, masses: Floats, shape: tuple[int, ...], rng: Rng) -> Ints:
    """Multinomial counts of shape `shape + (cells,)`; `masses` broadcasts against it.

    The sample is halved down a tree of pairwise sums. numpy's own sampler subtracts the masses one
    by one, and at 10^12 samples its rounding puts some in a last cell of mass 0.
    """
    levels = [masses]
    while (cells := levels[-1].shape[-1]) > 1:
        sums = levels[-1][..., ::2].copy()
        sums[..., : cells // 2] += levels[-1][..., 1::2]
        levels.append(sums)
    counts = np.full((*shape, 1), size, dtype=np.int64)
    for level, sums in zip(levels[-2::-1], levels[:0:-1], strict=True):
        pairs = level.shape[-1] // 2
        right = rng.binomial(counts[..., :pairs], _share(level[..., 1::2], sums[..., :pairs]))
        counts[..., :pairs] -= right
        halves = np.empty((*shape, level.shape[-1]), dtype=np.int64)
        halves[..., ::2], halves[..., 1::2] = counts, right
        counts = halves
    return counts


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
        share = _share(points[middle] - points[left], points[right] - points[left])
        below[middle] = below[left] + rng.binomial(below[right] - below[left], share)
        left, right = np.concatenate([left, middle]), np.concatenate([middle, right])
    return below.reshape(shape)
