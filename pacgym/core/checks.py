"""Tests of a game's own evidence, and the decorators of users' checks."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import MethodType
from typing import TypeVar, cast

import numpy as np

from pacgym import limits
from pacgym.arrays import Floats, Rng
from pacgym.core.evidence import Evidence
from pacgym.core.testers import Decision, ScoredDecision, Test
from pacgym.errors import InputError

F = TypeVar("F", bound=Callable[..., object])


class Check(Test):
    """The test of a game that has evidence of its own. It is made from the game's settings."""


def judged(tester: Test, evidence: Evidence, rng: Rng) -> Decision:
    """Whether a verifier's test accepts each trial, and its margin if there is a statistic."""
    return tester.judge(evidence, rng)


@dataclass(frozen=True)
class Cut:
    """Where a score passes: strictly above or below a value."""

    value: float
    above: bool

    @property
    def _logarithmic(self) -> bool:
        """A p-value's logarithm still tells lies apart where the p-value is all but 0."""
        return self.above and 0 < self.value < 1

    @property
    def _step(self) -> float:
        return (abs(self.value) or 1.0) * (-1 if self.above else 1)

    @property
    def worst(self) -> float:
        """A score that no cut passes."""
        return -math.inf if self.above else math.inf

    def judge(self, scores: Floats) -> ScoredDecision:
        with np.errstate(over="ignore"):
            if self._logarithmic:
                margin = np.log(scores.clip(1e-300)) / math.log(self.value) - scores.clip(None, 0)
            else:
                margin = 1 + (scores - self.value) / self._step
        return scores > self.value if self.above else scores < self.value, margin

    def passing(self, margin: Floats) -> Floats:
        """A value that lets the score of this margin pass. It is infinite if there is none."""
        margin = np.maximum(margin, -1e30)
        margin = margin + 1e-12 * (1 + np.abs(margin))
        if not self._logarithmic:
            return self.value + (margin - 1) * self._step
        floor = math.log(1e-300) / math.log(self.value)
        power = np.clip(margin, -floor, floor)
        return np.where(margin < floor, self.value**power, floor - margin)


class _Marked(functools.partial[object]):
    """A function under a mark of its own, so that one score can be given several cuts."""

    def __get__(self, instance: object, owner: type | None = None) -> object:
        return self if instance is None else MethodType(self, instance)


def batched(function: F) -> F:
    """Mark a tester that takes (trials, cells) arrays and returns an answer for each row."""
    function.pacgym_batched = True  # type: ignore[attr-defined]
    return function


def scored(
    *bare: object, accept_above: float | None = None, accept_below: float | None = None
) -> Callable[[F], F]:
    """Mark a tester that returns a number, such as a p-value, and say which numbers pass.

    A number equal to the cut fails. `threshold` and `calibrate` move the cut.
    """
    if bare or (accept_above is None) == (accept_below is None):
        raise InputError(
            "scored takes one of accept_above and accept_below, as in "
            "@pacgym.scored(accept_above=0.05)"
        )
    above = accept_above is not None
    cut = Cut(limits.finite("the cut of scored", accept_above if above else accept_below), above)

    def mark(function: F) -> F:
        marked = functools.update_wrapper(_Marked(function), function)
        marked.pacgym_cut = cut  # type: ignore[attr-defined]
        return cast(F, marked)

    return mark
