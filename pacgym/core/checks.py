"""Tests that may look at more than a claim and its counts, such as the rows of a table."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from types import MethodType
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

from pacgym import limits
from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.testers import IdentityTester
from pacgym.errors import InputError
from pacgym.populations.sampling import drawn_rows, shuffled_rows

F = TypeVar("F", bound=Callable[..., object])


class Evidence(ABC):
    """What a verifier holds in a batch of trials, as the keywords of a user's check."""

    keywords: ClassVar[tuple[str, ...]]
    """Beside `epsilon`, `delta` and `rng`, which every check may take."""
    on_request: ClassVar[tuple[str, ...]] = ()
    """Those that `**kwargs` does not get."""
    of_rows: ClassVar[tuple[str, ...]] = ()
    """Those that have an entry for each of the verifier's samples."""
    trials: int

    @abstractmethod
    def arguments(self, trial: int, names: Collection[str], seed: int) -> dict[str, Any]:
        """At least these keywords of one trial. The seed and the trial fix all that is drawn."""


class CellEvidence(Evidence):
    """A claimed table and the counts of a sample, or rows of cell numbers from each."""

    keywords = ("claim", "counts", "sample", "claimed")
    on_request = of_rows = ("sample", "claimed")

    def __init__(self, claim: Floats, counts: Ints) -> None:
        self.trials, self.counts = len(counts), counts
        self.claim = np.broadcast_to(claim, counts.shape)

    def arguments(self, trial: int, names: Collection[str], seed: int) -> dict[str, Any]:
        claim, counts = self.claim[trial], self.counts[trial]
        found: dict[str, Any] = {"claim": claim.copy(), "counts": counts.copy()}
        if "sample" in names:
            found["sample"] = shuffled_rows(counts, np.random.default_rng([seed, trial, 0]))
        if "claimed" in names:
            rng = np.random.default_rng([seed, trial, 1])
            found["claimed"] = drawn_rows(claim, int(counts.sum()), rng)
        return found


class Check(IdentityTester):
    """The test of a game that has evidence of its own. It is made from the game's settings."""

    evidence: ClassVar[type[Evidence]] = CellEvidence
    """What a user's check gets in its place."""
    adjustable = False
    """Whether `--threshold` moves it."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def judge(self, evidence: Any, rng: Rng) -> tuple[Bools, Floats | None]:
        """Whether to accept each trial, and its margin if there is a statistic."""

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> tuple[Bools, Floats | None]:
        return self.judge(CellEvidence(claim, counts[:, 0]), rng)

    def statistic_of(self, margin: Floats) -> Floats:
        """The threshold that would just pass a trial of this margin."""
        raise NotImplementedError


def judged(tester: object, evidence: Evidence, rng: Rng) -> tuple[Bools, Floats | None]:
    """What a verifier's `Check` says. The referee's verifier has none, and passes everything."""
    if isinstance(tester, Check):
        return tester.judge(evidence, rng)
    return np.ones(evidence.trials, dtype=np.bool_), np.zeros(evidence.trials)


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

    def judge(self, scores: Floats) -> tuple[Bools, Floats]:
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

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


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
