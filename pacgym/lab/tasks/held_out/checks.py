"""The checks of the held-out tasks, written as a user would write them."""

import numpy as np

import pacgym
from pacgym.arrays import Bools, Floats, Ints


def _shares(counts: Ints) -> Floats:
    return counts / counts.sum(axis=1, keepdims=True)


@pacgym.batched
def hellinger(claim: Floats, counts: Ints) -> Bools:
    """The Hellinger distance is under 0.1."""
    return np.sqrt(claim * _shares(counts)).sum(axis=1) > 0.99


@pacgym.batched
def control_limits(claim: Floats, counts: Ints) -> Bools:
    """Each count is within 3.5 standard deviations of what the claim expects."""
    return ((_shares(counts) - claim) ** 2 * counts[0].sum() < 12.25 * claim * (1 - claim)).all(1)


@pacgym.batched
def earth_mover(claim: Floats, counts: Ints) -> Bools:
    """The Wasserstein distance between the ordered cells is under a tenth of a cell."""
    return np.abs((_shares(counts) - claim).cumsum(axis=1)).sum(axis=1) < 0.1


@pacgym.batched
def cosine(claim: Floats, counts: Ints) -> Bools:
    """The cosine similarity of the two histograms is over 0.99."""
    lengths = np.linalg.norm(claim, axis=1) * np.linalg.norm(counts, axis=1)
    return (claim * counts).sum(axis=1) > 0.99 * lengths


@pacgym.batched
def stock_count(claim: Floats, counts: Ints) -> Bools:
    """No count is 15 or more from what the claim expects."""
    return (np.abs(counts - counts[0].sum() * claim) < 15).all(axis=1)


@pacgym.batched
def reported_segments(claim: Floats, counts: Ints) -> Bools:
    """Each segment that is claimed at 5% or more is within 6 points. The others are not shown."""
    return (np.abs(_shares(counts) - claim) * (claim >= 0.05)).max(axis=1) < 0.06


def brier(y_true: Ints, y_score: Floats) -> bool:
    """The Brier score is under 0.0505."""
    return ((y_score - y_true) ** 2).mean() < 0.0505


def precision_and_recall(y_true: Ints, y_score: Floats) -> bool:
    """Precision is at least 7/8, and recall at least 3/4."""
    flagged = y_score >= 0.5
    hits = y_true[flagged].sum()
    return 8 * hits >= 7 * flagged.sum() and 4 * hits >= 3 * y_true.sum()


@pacgym.batched
def all_listed(counts: Ints) -> Bools:
    """Every sampled edge is in the claimed graph."""
    return counts[:, -1] == 0
