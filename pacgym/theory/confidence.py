"""Exact confidence intervals for a rate, and the verdicts that follow from them."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from numpy.typing import ArrayLike
from scipy.special import betainc, betaincc, betaincinv

from pacgym.theory.line_search import bisect
from pacgym.theory.numerics import least

Verdict: TypeAlias = Literal["held", "violated", "inconclusive"]

CONFIDENCE = 0.99
_TOLERANCE = 1e-12


class LogRate(NamedTuple):
    """A chance that may be too small for a float, with its 99% limits, as natural logarithms."""

    estimate: float
    low: float
    high: float
    draws: int = 0


def log(chance: float) -> float:
    return math.log(chance) if chance > 0 else -math.inf


def clopper_pearson(count: int, trials: int, confidence: float = CONFIDENCE) -> tuple[float, float]:
    """The exact two-sided interval for the rate behind `count` of `trials` independent trials."""
    tail = (1 - confidence) / 2
    low, high, rest = 0.0, 1.0, trials - count
    if count > 0:
        guess = betaincinv(count, rest + 1, tail)
        low = _crossing(lambda rate: betainc(count, rest + 1, rate) >= tail, float(guess))
    if rest > 0:
        guess = betaincinv(count + 1, rest, 1 - tail)
        high = _crossing(lambda rate: betaincc(count + 1, rest, rate) <= tail, float(guess))
    return low, high


def _crossing(past: Callable[[ArrayLike], bool], guess: float) -> float:
    """The rate from which `past` holds: `guess` if that is right, and otherwise by bisection.

    scipy's beta tails are accurate, but its inverse is not: at 1,000 of 10⁹ it is out twofold.
    """
    if past(min(1.0, guess * (1 + _TOLERANCE))) and not past(guess * (1 - _TOLERANCE)):
        return guess
    return float(bisect(past, 0, 1, 100))


def verdict(count: int, trials: int, delta: float) -> Verdict:
    """Where the interval stands against the promised δ."""
    return against(*clopper_pearson(count, trials), delta)


def against(low: float, high: float, delta: float) -> Verdict:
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
