"""Moves on the probability simplex."""

import numpy as np

from pacgym.arrays import Bools, Floats
from pacgym.theory.jit import vectorised


@vectorised
def shift(truth: Floats, directions: Floats, distances: Floats) -> Floats:
    """Project truth + s · direction onto the simplex, with s such that TV is the given distance.

    (n,), (rows, n) and (rows,) give (rows, n). Cells that run dry are exactly 0. A direction that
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
            if attempt == 0 and lost >= distances[row] * (1 - 1e-13):  # No cell runs dry.
                break
            low, high = (level, high) if lost < distances[row] else (low, level)
        for i in range(n):
            move = step * (direction[i] - level)
            claim[i] = max(truth[i] + move * (lost / distances[row] if move > 0 else 1.0), 0.0)
    return claims


def levelled(truth: Floats, chosen: Bools) -> Floats:
    """Chosen items rise to a common level and the others fall to it, keeping the sum."""
    ladder = np.sort(truth)
    picked = chosen[:, np.argsort(truth, kind="stable")]
    # With the level just above item j, the items on its wrong side are the ones that move.
    count = np.cumsum(picked, axis=1) + (~picked).sum(axis=1, keepdims=True) - np.cumsum(~picked, 1)
    mass = np.cumsum(ladder * (2 * picked - 1), axis=1) + (ladder * ~picked).sum(1, keepdims=True)
    rung = np.maximum((count * ladder <= mass).sum(axis=1, keepdims=True) - 1, 0)
    moved, total = (np.take_along_axis(each, rung, 1) for each in (count, mass))
    level = np.where(moved > 0, total / np.maximum(moved, 1), ladder[rung])
    return np.where(chosen, np.maximum(truth, level), np.minimum(truth, level))


@vectorised
def sum_to_one(rows: Floats, tolerance: float) -> Bools:
    """Whether each row is non-negative and adds up to 1. One with a NaN does not."""
    found = np.empty(len(rows), np.bool_)
    for row in range(len(rows)):
        total, negative = 0.0, 0
        for mass in rows[row]:
            total += mass
            negative += mass < 0
        found[row] = negative == 0 and abs(total - 1) <= tolerance
    return found
