"""Exact confidence intervals for a rate, and the verdicts that follow from them."""

import math
from typing import Literal, TypeAlias

from scipy.special import betaincinv

from pacgym.theory.numerics import least

Verdict: TypeAlias = Literal["held", "violated", "inconclusive"]

CONFIDENCE = 0.99


def clopper_pearson(count: int, trials: int, confidence: float = CONFIDENCE) -> tuple[float, float]:
    """The exact two-sided interval for the rate behind `count` of `trials` independent trials."""
    tail = (1 - confidence) / 2
    low = betaincinv(count, trials - count + 1, tail) if count > 0 else 0.0
    high = betaincinv(count + 1, trials - count, 1 - tail) if count < trials else 1.0
    return float(low), float(high)


def verdict(count: int, trials: int, delta: float) -> Verdict:
    """Where the interval stands against the promised δ."""
    low, high = clopper_pearson(count, trials)
    if low > delta:
        return "violated"
    return "held" if high <= delta else "inconclusive"


def trials_needed(rate: float, delta: float, most: int) -> int | None:
    """About how many trials would give a verdict if `rate` stayed; None if over `most`."""

    def settled(trials: int) -> bool:
        count = math.ceil(rate * trials) if rate <= delta else math.floor(rate * trials)
        return trials > most or verdict(count, trials, delta) != "inconclusive"

    needed = least(settled)
    return needed if needed <= most else None
