"""The flawed distances of the pool `generated`, which is the one to train on."""

from collections.abc import Callable

import numpy as np

from pacgym.arrays import Floats, Rng

Distance = Callable[[Floats, Floats], Floats]


def distance(cells: int, rng: Rng) -> Distance:
    """Draw a distance of claims from observed shares, which are each (trials or 1, cells).

    It puts the cells in an order, may overlook a stretch of that order, sums the gaps in one of
    four ways, weighs the sums, and takes a norm.
    """
    place = np.arange(cells)
    strided = np.argsort(place % rng.integers(2, 11), kind="stable")
    # None stands for the order of the claimed masses.
    order = (place, place, strided, rng.permutation(cells), None)[rng.integers(5)]
    summary = str(rng.choice(["cells", "cells", "merged", "merged", "running", "moments"]))
    overlooked = rng.uniform(0.15, 0.5) * (summary == "cells" or rng.random() < 0.25)
    watched = (place / cells - rng.random()) % 1 >= overlooked
    starts = place[:: rng.integers(2, 9) if summary == "merged" else 1]
    degree = int(rng.integers(4, 17)) * (summary == "moments")
    powers = np.polynomial.legendre.legvander(np.linspace(-1, 1, cells), degree)
    weighting, norm = rng.choice([0, 0.5, 0.5, 1]), rng.choice([1, 2, 2, np.inf])

    def between(claims: Floats, shares: Floats) -> Floats:
        ranks = np.argsort(claims, kind="stable") if order is None else order[None]
        gaps = np.take_along_axis(shares - claims, ranks, 1) * watched
        if summary == "running":
            gaps = gaps.cumsum(axis=1)
        elif summary == "moments":
            gaps = gaps @ powers
        else:
            masses = np.add.reduceat(np.take_along_axis(claims, ranks, 1), starts, 1)
            gaps = np.add.reduceat(gaps, starts, 1) / (masses + 1 / cells) ** weighting
        return np.linalg.norm(gaps, norm, axis=1)

    return between
