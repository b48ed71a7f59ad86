"""The one search for a size: of a lie that just does harm, or of one that just passes."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from pacgym.arrays import Floats


def bisect(
    reached: Callable[[Floats], ArrayLike], low: ArrayLike, high: ArrayLike, steps: int
) -> Floats:
    """For each row, the least size that was found to be `reached`, or `high` if none was.

    `reached` must stay true above a size at which it holds. Search a logarithm for a wide range.
    """
    below, above = np.asarray(low, np.float64), np.asarray(high, np.float64)
    for _ in range(steps):
        middle = (below + above) / 2
        over = np.asarray(reached(middle))
        below, above = np.where(over, below, middle), np.where(over, middle, above)
    return above
