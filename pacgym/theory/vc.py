"""Shattering, growth functions and VC dimension.

A finite class is a matrix of 0/1 or ±1, with a row for each hypothesis and a column for each point.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pacgym.arrays import Bools
from pacgym.theory.numerics import least


def _patterns(hypotheses: ArrayLike, points: Sequence[int]) -> int:
    return len({row.tobytes() for row in np.asarray(hypotheses)[:, list(points)] > 0})


def shatters(hypotheses: ArrayLike, points: Sequence[int]) -> bool:
    """Whether the class gives these points every labelling."""
    return _patterns(hypotheses, points) == 2 ** len(points)


def growth(hypotheses: ArrayLike, m: int) -> int:
    """The most labellings that the class gives any m points. It tries every set."""
    n = np.shape(hypotheses)[1]
    return max(_patterns(hypotheses, each) for each in itertools.combinations(range(n), min(m, n)))


def vc_dimension(hypotheses: ArrayLike) -> int:
    """The size of the largest shattered set, found by growing the shattered sets."""
    n, dimension = np.shape(hypotheses)[1], 0
    shattered: list[tuple[int, ...]] = [()]
    while True:
        grown = ((*each, x) for each in shattered for x in range(max(each, default=-1) + 1, n))
        if not (shattered := [each for each in grown if shatters(hypotheses, each)]):
            return dimension
        dimension += 1


def interval_labellings(m: int, d: int) -> Bools:
    """The class of unions of at most d intervals, on m points of a line. Its dimension is 2d."""
    ends = (each for j in range(d + 1) for each in itertools.combinations(range(m + 1), 2 * j))
    return np.array([np.searchsorted(each, np.arange(m), "right") % 2 == 1 for each in ends])


def interval_growth(m: int, d: int) -> int:
    return sum(math.comb(m + 1, 2 * j) for j in range(d + 1))


def halfspace_labellings(points: ArrayLike) -> Bools:
    """The class of affine halfspaces on these (m, D) points, by one linear program a labelling."""
    from scipy.optimize import linprog

    lifted = np.pad(np.asarray(points, dtype=np.float64), ((0, 0), (0, 1)), constant_values=1)
    m, width = lifted.shape
    signs = np.array(list(itertools.product([-1.0, 1.0], repeat=m)))
    separable = [
        linprog(np.zeros(width), -each[:, None] * lifted, -np.ones(m), bounds=(None, None)).success
        for each in signs
    ]
    return signs[separable] > 0


def halfspace_growth(m: int, dimension: int) -> int:
    """Cover's count for affine halfspaces in R^dimension, whose VC dimension is one more."""
    return 2 * sum(math.comb(m - 1, j) for j in range(dimension + 1)) if m else 1


def sauer_bound(m: int, dimension: int) -> int:
    """The largest growth of any class of this VC dimension."""
    return sum(math.comb(m, j) for j in range(dimension + 1))


def epsilon_sample_size(dimension: int, epsilon: float, delta: float) -> int:
    """Theorem 4.3: with chance 1 - δ, this many samples get the mass of every set within ε."""

    def enough(m: int) -> bool:
        log_growth = dimension * math.log(2 * math.e * m / dimension)
        return m * epsilon**2 / 8 >= log_growth + math.log(4 / delta)

    return least(enough, dimension)
