"""Exact counts of samples, at a cost that depends on the cells and not on the sample's size."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.populations import kernels
from pacgym.theory.random_draws import alias_table, seeded

# Larger Poisson tables cost more to build and to keep than they save.
_SLOTS = 2**22
# The roots of Poisson means are rounded to this part of 1, which leaves √mean / 64 draws a cell.
_STEPS = 64

Sampler: TypeAlias = Callable[[int, Rng], Ints]
"""From a number of samples to their counts."""


def _draw(
    kernel: Callable[..., None], arguments: tuple[object, ...], n: int, repeats: int, rng: Rng
) -> Ints:
    # Unlike numba, numpy asks for huge pages, which make a large array far cheaper to fill.
    counts = np.empty((repeats, n), np.int64)
    kernel(seeded(rng), *arguments, counts)
    return counts


def multinomial(size: int, masses: Floats, repeats: int, rng: Rng) -> Ints:
    """(rows, cells) masses give (rows · repeats, cells) counts. For masses that are used once."""
    rows, n = masses.shape
    few = repeats == 1 and n > 100 and size < 6 * n  # Then single draws beat a binomial a cell.
    kernel = kernels.by_own_aliases if few else kernels.by_binomials
    return _draw(kernel, (size, np.array(masses, order="C")), n, rows * repeats, rng)


def sampler(size: int, masses: Floats) -> Sampler:
    """The fastest way to draw many multinomial samples."""
    n, support = len(masses), np.count_nonzero(masses)
    # With the mean 1.6 deviations short, one Poisson draw in 18 is too large and is made again.
    short = 1.6 * math.sqrt(size)
    means = masses * max(size - short, 0)
    # Means are rounded down, so that cells share their tables and those stay in the cache.
    rounded = (np.floor(np.sqrt(means) * _STEPS) / _STEPS) ** 2
    rest = (means - rounded).clip(0)
    distinct, kind = np.unique(np.append(rounded, rest.sum()), return_inverse=True)
    windows = kernels.poisson_windows(distinct)
    # In units of one alias draw, tables cost about 40 and 1 a cell, and a binomial 10.
    # A draw costs more once its table is out of the cache.
    aliases, binomials = size * (3 if n > 2**14 else 1), 10 * support + n
    poissons = 40 + n + short + rest.sum() if windows[:, 1].sum() < _SLOTS else math.inf
    if binomials < aliases and binomials <= poissons:
        return partial(_draw, kernels.by_binomials, (size, np.array([masses])), n)
    whole = alias_table(masses.copy())
    if aliases <= poissons:
        return partial(_draw, kernels.by_aliases, (size, whole), n)
    own, tables = windows[kind].astype(np.uint32), kernels.poisson_tables(distinct, windows)
    arguments = size, own, tables, alias_table(rest), whole
    return partial(_draw, kernels.by_poissons, arguments, n)


def shuffled_rows(counts: Ints, rng: Rng) -> Ints:
    """The cell of each sample of these counts, in random order."""
    seen = np.flatnonzero(counts > 0)  # Several times faster than on the counts themselves.
    return rng.permutation(np.repeat(seen, counts[seen]))


def drawn_rows(masses: Floats, size: int, rng: Rng) -> Ints:
    """The cells of independent draws. Under one seed, near masses give nearly the same rows."""
    ends = np.cumsum(masses)
    return rng.permutation(np.searchsorted(ends, np.sort(rng.random(size)) * ends[-1], "right"))


def rounded_rows(masses: Floats, size: int, rng: Rng) -> Ints:
    """Each cell as often as expected, rounded at random. Under one seed, a change in some masses
    changes the rows of those cells alone, but for the few that bring their number to `size`.
    """
    counts = (masses * size + rng.random(len(masses))).astype(np.int64)
    order = rng.permutation(len(masses))
    return np.resize(order.repeat(counts[order]), size)


def bridge(points: Floats, below: Ints, rng: Rng) -> Ints:
    """Complete the empirical distribution functions of uniform samples.

    `below` counts a row's sample at or below each of its `points`, and is -1 where that is not
    known yet. In a stable sort, both ends of a row are known. Between two known points the sample
    is uniform, so the count at the middle unknown is binomial.
    """
    order = np.broadcast_to(np.argsort(points, kind="stable"), below.shape)
    points = np.take_along_axis(points, order, -1).ravel()
    below = np.take_along_axis(below, order, -1).ravel()
    known = np.flatnonzero(below >= 0)
    left, right = known[:-1], known[1:]
    while (wide := right - left > 1).any():
        left, right = left[wide], right[wide]
        middle = (left + right) // 2
        share = (points[middle] - points[left]) / np.maximum(points[right] - points[left], 1e-300)
        below[middle] = below[left] + rng.binomial(below[right] - below[left], share)
        left, right = np.concatenate([left, middle]), np.concatenate([middle, right])
    filled = np.empty(order.shape, np.int64)
    np.put_along_axis(filled, order, below.reshape(order.shape), -1)
    return filled
