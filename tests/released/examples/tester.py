"""An identity tester with a slip in it, and the same tester mended."""

import numpy as np


def accept(claim, counts, epsilon, delta, rng):
    m = counts.sum()
    seen = counts > 0  # The slip: cells that no sample fell in are skipped.
    distance = np.abs(counts / m - claim)[seen].sum() / 2
    return distance <= 0.7 * epsilon


def mended(claim, counts, epsilon, delta, rng):
    m = counts.sum()
    distance = np.abs(counts / m - claim).sum() / 2
    return distance <= 0.7 * epsilon
