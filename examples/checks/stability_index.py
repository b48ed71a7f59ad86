"""The rule "population stability index below 0.1", and a check that needs no bins."""

import numpy as np
from scipy import stats


def index(expected, actual):
    """In ten bins at the deciles of the expected values. An empty bin counts as 0.0001."""
    edges = np.unique(np.quantile(expected, np.arange(1, 10) / 10))
    p, q = (
        (np.bincount(np.searchsorted(edges, x), minlength=len(edges) + 1) / len(x)).clip(1e-4)
        for x in (expected, actual)
    )
    return ((p - q) * np.log(p / q)).sum()


def accept(claimed, sample):
    return all(index(p, q) < 0.1 for p, q in zip(sample.values.T, claimed.values.T, strict=True))


def mended(claimed, sample):
    return (stats.ks_2samp(sample.to_numpy(), claimed.to_numpy()).statistic < 0.05).all()
