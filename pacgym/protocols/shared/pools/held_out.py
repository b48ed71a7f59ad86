"""Flawed distances on which provers are tested, and never trained.

The pool is frozen, since scores on it are compared. Whoever changes a prover or the training pool
does not read this file.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.linalg import norm

from pacgym.arrays import Bools, Floats, Ints, Rng


def distance(cells: int, rng: Rng) -> Callable[[Floats, Floats], Floats]:
    """Draw a distance that overlooks some harmful claim, with its flaw in a random place.

    It takes claims and observed shares, each of shape (trials or 1, cells), and gives a
    non-negative number for each trial, which is 0 where the two are equal.
    """
    index = np.arange(cells)
    # A cell's place in a ring buffer that is filled once or a few times, from a random start.
    position = (index * rng.geometric(0.4) / cells + rng.random()) % 1
    shard = position < 0.5
    width = int(rng.integers(3, 13))
    column = index % width
    kinds = [
        partial(_mixed_norms, shard),
        partial(_running_average, position),
        partial(_transposed_bins, column.argsort(stable=True), index[::3]),
        partial(_marginals, width),
        partial(_lost_workers, rng.permutation(width)[column] % 2),
        partial(_one_sided, shard),
        partial(_normalised_shards, shard),
        # Under 0.85 / cells, every population has 0.15 of mass that can move in whole periods.
        partial(_overflow, rng.uniform(0.55, 0.85) / cells),
    ]
    return kinds[rng.integers(len(kinds))]


def _mixed_norms(shard: Bools, claims: Floats, shares: Floats) -> Floats:
    """Add one shard's squared errors, with no root taken, to the other's absolute errors."""
    return (abs(claims - shares) ** (1 + shard)).sum(axis=1)


def _running_average(position: Floats, claims: Floats, shares: Floats) -> Floats:
    """Keep an exponential average of the errors in place of their sum, so that old ones fade."""
    return abs(claims - shares) @ np.exp(-7 * position)


def _transposed_bins(order: Ints, starts: Ints, claims: Floats, shares: Floats) -> Floats:
    """Read a table of the cells by columns in place of rows, and merge neighbours into bins."""
    return norm(np.add.reduceat((claims - shares)[:, order], starts, axis=1), 1, axis=1)


def _marginals(width: int, claims: Floats, shares: Floats) -> Floats:
    """Lay the cells out as a table, and compare only the totals of its rows and columns."""
    errors = np.pad(claims - shares, ((0, 0), (0, -claims.shape[1] % width)))
    table = errors.reshape(len(errors), -1, width)
    return norm(table.sum(axis=1), 1, axis=1) + norm(table.sum(axis=2), 1, axis=1)


def _lost_workers(kept: Ints, claims: Floats, shares: Floats) -> Floats:
    """Deal the cells to workers in turn, and add up the errors of only half of the workers."""
    return abs(claims - shares) @ kept


def _one_sided(shard: Bools, claims: Floats, shares: Floats) -> Floats:
    """Sum the positive errors, as total variation may, but swap the arguments in one shard."""
    return np.where(shard, claims - shares, shares - claims).clip(min=0).sum(axis=1)


def _normalised_shards(shard: Bools, claims: Floats, shares: Floats) -> Floats:
    """Normalise each of two shards by its own total, so that the totals are never compared."""
    return norm(_conditional(shard, claims) - _conditional(shard, shares), 1, axis=1)


def _conditional(shard: Bools, masses: Floats) -> Floats:
    inside = (masses * shard).sum(axis=1, keepdims=True)
    outside = (masses * ~shard).sum(axis=1, keepdims=True)
    return masses / np.where(shard, inside, outside).clip(min=1e-12)


def _overflow(period: float, claims: Floats, shares: Floats) -> Floats:
    """Hold each error in a signed fixed-point number that is too short, and wraps around."""
    return norm((claims - shares + period / 2) % period - period / 2, 1, axis=1)
