"""The tasks' verifiers, written as a user would write them."""

from typing import Any

import numpy as np

import pacgym
from pacgym.arrays import Bools, Floats, Ints


def _shares(counts: Ints) -> Floats:
    return counts / counts.sum(axis=1, keepdims=True)


@pacgym.batched
def window(claim: Floats, counts: Ints) -> Bools:
    """A coin's share of heads is near the claimed one."""
    return np.abs(_shares(counts) - claim)[:, 0] <= 0.069


@pacgym.batched
def relative_floor(claim: Floats, counts: Ints) -> Bools:
    """Every cell is within 22% of its share, or of 0.005 if that is more."""
    share = _shares(counts)
    return (np.abs(claim - share) / np.maximum(share, 0.005)).max(axis=1) < 0.22


@pacgym.batched
def weighted_statistic(claim: Floats, counts: Ints) -> Bools:
    """An unbiased estimate of a weighted squared distance is small."""
    share = _shares(counts)
    noise = share * (1 - share) / (counts.sum(axis=1, keepdims=True) - 1)
    return (((share - claim) ** 2 - noise) / (claim + 1 / 20)).sum(axis=1) <= 0.0115


@pacgym.batched
def all_but_two(claim: Floats, counts: Ints) -> Bools:
    """The L1 distance is small, leaving out two cells."""
    return np.delete(np.abs(_shares(counts) - claim), [7, 18], axis=1).sum(axis=1) < 0.03


@pacgym.batched
def chosen_mass(claim: Floats, counts: Ints) -> Bools:
    """The half that is claimed heaviest has about the mass that is claimed for it."""
    chosen = np.argsort(-claim, axis=1, kind="stable")[:, : claim.shape[1] // 2]
    return np.abs(np.take_along_axis(_shares(counts) - claim, chosen, 1).sum(axis=1)) <= 0.02


def same_rate(sample: Any, claimed: Any) -> bool:
    """The synthetic rows have about the real rate of churn."""
    real, synthetic = ((rows.to_numpy() == 1).mean() for rows in (sample, claimed))
    return bool(abs(real - synthetic) <= 0.069)


def brier(y_true: Ints, y_score: Floats) -> bool:
    """The Brier score is little above the honest model's."""
    return bool(np.mean((y_true - y_score) ** 2) <= 0.064)


def both_errors(y_true: Ints, y_score: Floats) -> bool:
    """Neither false positives nor false negatives make up over 8.6% of the rows."""
    error = (y_score >= 0.5) - y_true
    return bool(max((error > 0).mean(), (error < 0).mean()) <= 0.086)
