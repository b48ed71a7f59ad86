"""The checks of the held-out tasks, written as a user would write them."""

from typing import Any

import numpy as np
from scipy.special import xlogy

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


@pacgym.batched
def perplexity(claim: Floats, counts: Ints) -> Bools:
    """The claim's perplexity on the sample is under 7.7."""
    return xlogy(_shares(counts), claim).sum(axis=1) > -np.log(7.7)


@pacgym.batched
def funnel(claim: Floats, counts: Ints) -> Bools:
    """Of those who reach each step, the share that leaves there is within 6 points."""
    leaving = np.stack([claim, counts])[..., ::-1] + 1e-12
    return np.ptp(leaving / leaving.cumsum(axis=2), axis=0).max(axis=1) < 0.06


def rule_of_thirty(sample: Floats) -> tuple[float, float]:
    """Hoeffding's interval under 30 rows, and the normal one from there on."""
    half = (1.36 if len(sample) < 30 else 1.96 * sample.std()) / len(sample) ** 0.5
    return sample.mean() - half, sample.mean() + half


def clear_lead(a: Floats, b: Floats) -> bool:
    """The groups are over two standard errors apart, with the variance of a fair coin."""
    return (a - b).sum() ** 2 > 2 * len(a)


def same_profile(sample: Any, claimed: Any) -> bool:
    """There are as many categories, and their counts, from the largest down, are within 100."""
    real, synthetic = sample.group.value_counts().values, claimed.group.value_counts().values
    return len(real) == len(synthetic) and abs(real - synthetic).max() < 100
