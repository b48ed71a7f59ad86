"""Tests: the part of a verifier that holds a claim against the sample."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.evidence import CellEvidence, Evidence
from pacgym.populations.base import Sample
from pacgym.theory import identity
from pacgym.theory.identity import IdentityTest

Decision: TypeAlias = tuple[Bools, Floats | None]
"""Whether each trial is accepted and, if there is a statistic, its margin: at most 1 passes."""
ScoredDecision: TypeAlias = tuple[Bools, Floats]


@dataclass(frozen=True)
class CellSum:
    """A test of one claim in which a block passes if its cells' terms add up to at most a cut."""

    terms: Callable[[Ints, Ints], Floats]
    """The term of each cell at each count, from cell numbers and counts that broadcast. It must
    be convex in the count."""
    threshold: float
    merged: Ints | None = None
    """If the test merges cells first, the number of the merged cell that each one goes to."""
    rounding: float = 0.0
    """How far the test's own arithmetic may be from the sum, near the threshold. Give it if a term
    is a difference of larger numbers."""


class Test(ABC):
    """Handed to a verifier, so that the paper's test, a flawed one and a user's serve alike.

    It declares whatever an attack or an audit needs to know of it.
    """

    evidence: ClassVar[type[Evidence]] = CellEvidence
    """What it judges, and so what a user's function gets in its place."""
    samples: int
    blocks = 1
    """The parts into which the sample is split."""
    scored = True
    """False if it never gives a margin."""
    adjustable = False
    """Whether `--threshold` moves it."""
    calibrated_at: float | None = None
    """The threshold under which to take the margins that `statistic_of` is asked about."""
    keywords: Collection[str] = ()
    """The parts of the evidence that it asks for by name."""
    by_rule = False
    """Whether each trial meets another test, made by rule. Such trials are slow, and the budget
    already leaves something to learn, so `--samples cut` keeps it."""
    takes_rows = False
    """Whether a call takes time and memory for each of the samples."""
    batch: float = math.inf
    """The most trials that one call is about."""
    draws_coins = False
    """Whether its answer on one claim and sample may vary."""
    shares_coins = False
    """Whether one coin may decide several trials of a call. `one_by_one` never does."""
    traced: "Test | None" = None
    """A copy that also gives a margin, which the search may use and a count never does."""
    metered = False
    """Whether it charges the budget itself, since some of its calls are outside any trial."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @classmethod
    def made(cls, settings: Any, test: IdentityTest | None, samples: int) -> Self | None:
        """The one for these settings, where the guarantee asks for `test` on so many samples."""
        return cls(settings)

    @abstractmethod
    def judge(self, evidence: Any, rng: Rng) -> Decision:
        """Its decision on each trial of the evidence."""

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> Decision:
        """As `judge`, of a `claim` (trials or 1, cells) and `counts` (trials, blocks, cells)."""
        return self.judge(CellEvidence(claim, counts[:, 0]), rng)

    def statistic_of(self, margin: Floats) -> Floats:
        """The threshold that would just pass a trial of this margin."""
        return margin

    def passing(self, margin: float) -> float:
        """As `statistic_of`, with room for rounding, so that such a trial does pass."""
        return float(self.statistic_of(np.array(margin))) + 1e-15 * bool(self.calibrated_at)

    def cell_sum(self, claim: Floats) -> CellSum | None:
        """The test of this one claim as a sum over cells, if it is one. Most blocks must pass."""
        return None

    def against(self, sample: Sample) -> Self:
        """The test that the trials of this sample meet, in all their attempts."""
        return self

    def one_by_one(self) -> Self:
        """The same test, for trials that must be independent."""
        return self


class IdentityTester(Test):
    """A test of a claimed table against the counts of its cells."""

    def __init_subclass__(cls) -> None:
        """`cell_sum` describes the test of the class that declares it. So a subclass that defines
        anything but a constructor has none, until it declares its own.
        """
        for base in takewhile(lambda base: "cell_sum" not in vars(base), cls.__mro__):
            for name, value in vars(base).items():
                if name != "__init__" and (callable(value) or not name.startswith("_")):
                    cls.cell_sum = Test.cell_sum  # type: ignore[method-assign]
                    return

    def __init__(self, test: IdentityTest, samples: int) -> None:
        self.test, self.samples = test, samples

    @classmethod
    def made(cls, settings: Any, test: IdentityTest | None, samples: int) -> Self | None:
        moved = [settings.threshold] if cls.adjustable and settings.threshold is not None else []
        return cls(test, samples, *moved) if test else None

    def judge(self, evidence: CellEvidence, rng: Rng) -> Decision:
        return self(evidence.claim, evidence.counts[:, None], rng)

    @abstractmethod
    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> Decision:
        """`claim` is (trials or 1, cells) and `counts` is (trials, blocks, cells)."""


class TolerantTester(IdentityTester):
    """Theorem 4.1: accept when U is at most the threshold in most blocks."""

    adjustable = True
    calibrated_at = 1.0
    """Any threshold that is given tests the sample in one block."""

    def __init__(self, test: IdentityTest, samples: int, threshold: float | None = None) -> None:
        super().__init__(test, samples)
        if threshold is None:
            plan = test.plan(samples)
            self.blocks, threshold = plan.blocks, plan.threshold
        self.threshold = threshold
        self._scale = max(abs(threshold), 1e-9 * test.far)

    def statistic(self, claim: Floats, counts: Ints) -> Floats:
        """(trials or 1, 1, cells) and (trials, blocks, cells) give (trials, blocks)."""
        return identity.statistic(self._weights(claim), np.array(claim), counts)

    def passes(self, statistic: Floats) -> Bools:
        return statistic <= self.threshold

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> ScoredDecision:
        # The number of blocks is odd, so most of them pass exactly when the median does.
        median = np.sort(self.statistic(claim[:, None], counts), axis=1)[:, self.blocks // 2]
        return self.passes(median), 1 + (median - self.threshold) / self._scale

    def _weights(self, claim: Floats) -> Floats:
        return identity.weights(claim, self.test.smoothing)

    def cell_sum(self, claim: Floats) -> CellSum | None:
        with np.errstate(all="ignore"):
            weight = self._weights(claim)
            size = self.samples // self.blocks
        if size < 2 or not ((np.abs(claim) < 1e9) & (weight >= 0) & (weight < 1e100)).all():
            return None

        def terms(cells: Ints, counts: Ints) -> Floats:
            share = counts / size
            return weight[cells] * ((share - claim[cells]) ** 2 - share * (1 - share) / (size - 1))

        # Near the threshold, this bounds both of the sums that U is the difference of.
        parts = abs(self.threshold) + float(weight.max()) / (size - 1)
        rounding = 2e-12 * parts + 1e-15 * float(np.sqrt(parts * (weight @ claim**2)))
        return CellSum(terms, self.threshold, rounding=rounding)

    def statistic_of(self, margin: Floats) -> Floats:
        return (margin - 1) * self._scale + self.threshold


@dataclass
class TrustingTester(Test):
    """Accepts everything, to see where the messages lead."""

    test: IdentityTest | None
    samples: int

    def judge(self, evidence: Evidence, rng: Rng) -> Decision:
        return np.ones(evidence.trials, dtype=np.bool_), np.zeros(evidence.trials)
