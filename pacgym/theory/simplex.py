"""Moves on the probability simplex."""

import numpy as np

from pacgym.arrays import Bools, Floats
from pacgym.theory.jit import vectorised


@vectorised
def shift(truth: Floats, directions: Floats, distances: Floats) -> Floats:
    """Project truth + s · direction onto the simplex, with s such that TV is the given distance.

    (n,), (rows, n) and (rows,) give (rows, n). Emptied cells are exactly 0. A direction that
    cannot reach its distance goes as far as it can, and a constant one stays at the truth.

    The projection adds s · (direction - level) to each cell and stops at 0. The level fixes s, as
    the gains must add up to the distance; the losses then grow with the level, so it is bisected.
    """
    rows, n = directions.shape
    claims = np.empty((rows, n))
    for row in range(rows):
        direction, claim = directions[row] - directions[row].max(), claims[row]
        claim[:] = truth
        low, high = direction.min(), 0.0
        if low > -1e-100:
            continue
        direction /= -low
        low, level, step = -1.0, 0.0, 0.0
        for attempt in range(51):
            level = high if attempt == 50 and high < 0 else (low + high) / 2
            level = direction.mean() if attempt == 0 else level
            above, lost = 0.0, 0.0
            for i in range(n):
                above += max(direction[i] - level, 0.0)
            step = distances[row] / above
            for i in range(n):
                lost += min(step * max(level - direction[i], 0.0), truth[i])
            if attempt == 0 and lost >= distances[row] * (1 - 1e-13):  # No cell is emptied.
                break
            low, high = (level, high) if lost < distances[row] else (low, level)
        for i in range(n):
            move = step * (direction[i] - level)
            claim[i] = max(truth[i] + move * (lost / distances[row] if move > 0 else 1.0), 0.0)
    return claims


def levelled(truth: Floats, chosen: Bools) -> Floats:
    """For each row, the nearest vector in which no chosen item is lighter than another item.

    It is the isotonic regression on the others and then the chosen ones, each by weight.
    """
    from scipy.optimize import isotonic_regression

    found = np.empty(chosen.shape)
    for row, picked in zip(found, chosen, strict=True):
        order = np.lexsort((truth, picked))
        row[order] = isotonic_regression(truth[order]).x
    return found
