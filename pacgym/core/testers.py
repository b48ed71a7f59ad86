"""Identity testers: the part of a verifier that holds a claimed table against the sample."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.theory import identity
from pacgym.theory.identity import IdentityTest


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


class IdentityTester(ABC):
    """Handed to a verifier, so that the paper's, a flawed one and a user's serve alike."""

    blocks = 1

    def __init_subclass__(cls, **keywords: Any) -> None:
        """`cell_sum` describes the test of the class that declares it. So a subclass that defines
        anything but a constructor has none, until it declares its own.
        """
        super().__init_subclass__(**keywords)
        below = takewhile(lambda base: "cell_sum" not in vars(base), cls.__mro__)
        own = {name: value for base in below for name, value in vars(base).items()}
        own.pop("__init__", None)
        if any(callable(value) or not name.startswith("_") for name, value in own.items()):
            cls.cell_sum = IdentityTester.cell_sum  # type: ignore[method-assign]

    def __init__(self, test: IdentityTest, samples: int) -> None:
        self.test, self.samples = test, samples

    @abstractmethod
    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> tuple[Bools, Floats | None]:
        """Whether to accept each trial, and its margin if there is a statistic.

        `claim` is (trials or 1, cells) and `counts` is (trials, blocks, cells).
        """

    def cell_sum(self, claim: Floats) -> CellSum | None:
        """The test of this one claim as a sum over cells, if it is one. Most blocks must pass."""
        return None


class TolerantTester(IdentityTester):
    """Theorem 4.1: accept when U is at most the threshold in most blocks."""

    def __init__(self, test: IdentityTest, samples: int, threshold: float | None = None) -> None:
        super().__init__(test, samples)
        if threshold is None:
            plan = test.plan(samples)
            self.blocks, threshold = plan.blocks, plan.threshold
        self.threshold, self._scale = threshold, max(abs(threshold), 1e-9 * test.far)

    def statistic(self, claim: Floats, counts: Ints) -> Floats:
        """(trials or 1, 1, cells) and (trials, blocks, cells) give (trials, blocks)."""
        return identity.block_statistics(np.array(claim[:, 0]), counts, self.test.smoothing)

    def passes(self, statistic: Floats) -> Bools:
        return statistic <= self.threshold

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> tuple[Bools, Floats]:
        # The number of blocks is odd, so most of them pass exactly when the median does.
        median = np.sort(self.statistic(claim[:, None], counts), axis=1)[:, self.blocks // 2]
        return self.passes(median), 1 + (median - self.threshold) / self._scale

    def cell_sum(self, claim: Floats) -> CellSum | None:
        with np.errstate(all="ignore"):
            return self.weighted_sum(identity.weights(claim, self.test.smoothing), claim)

    def weighted_sum(self, weight: Floats, claim: Floats) -> CellSum | None:
        """U with these weights, as a sum over cells."""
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

    def merged_sum(self, claim: Floats, merged: Ints) -> CellSum | None:
        """U as a sum over cells, after each has gone to the merged cell of this number."""
        found = TolerantTester.cell_sum(self, np.bincount(merged, claim).astype(np.float64))
        return found and replace(found, merged=merged)

    def statistic_of(self, margin: Floats) -> Floats:
        return (margin - 1) * self._scale + self.threshold


class TrustingTester(IdentityTester):
    """Accepts every claim, to see where the messages lead."""

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> tuple[Bools, None]:
        return np.ones(len(counts), dtype=np.bool_), None
