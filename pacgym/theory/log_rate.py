"""A chance that may be too small for a float, with its 99% limits."""

import math
from collections.abc import Callable
from dataclasses import dataclass


def log(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf


@dataclass(frozen=True)
class LogRate:
    """Natural logarithms. The limit 0 says nothing, and neither does the lower limit -∞."""

    estimate: float
    low: float
    high: float
    draws: int

    def mapped(self, rising: Callable[[float], float]) -> "LogRate":
        return LogRate(rising(self.estimate), rising(self.low), rising(self.high), self.draws)
