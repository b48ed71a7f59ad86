"""Lower bounds on a verifier's samples. docs/proofs.md says which verifiers each one binds."""

import math

import numpy as np

from pacgym.theory.numerics import least


def shattered_floor(d: int, epsilon: float, delta: float) -> tuple[int, float] | None:
    """Theorem 2.1, corrected, and the bias η that attains it. None where it is empty.

    Every η and β give a valid bound, so the best point of a grid does.
    """
    if 2 * epsilon >= 1 or delta >= 0.5:
        return None
    eta = np.geomspace(2 * epsilon, 1, 400)[1:, None]
    beta = (0.5 - delta) * np.geomspace(1e-6, 1, 400)[:-1]
    testing = np.sqrt(d * np.log1p(4 * (1 - 2 * delta - 2 * beta) ** 2)) / eta**2
    bound = testing - np.ceil(2 * np.log(1 / beta) / (eta / 2 - epsilon) ** 2)
    best = float(eta[bound.max(axis=1).argmax(), 0])
    return (math.ceil(bound.max()), best) if bound.max() > 0 else None


def birthday_floor(n: int, epsilon: float, delta: float) -> int | None:
    """Example 2.7's bound for matching on n vertices. None where it is empty, as at ε ≥ 1/6."""
    triplets = n // 3
    kept = triplets // 2
    if kept == 0 or (triplets - kept) / n <= epsilon or delta >= 0.5:
        return None
    return least(lambda m: m * (m - 1) / (2 * kept) >= 1 - 2 * delta)
