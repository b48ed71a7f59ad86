"""Identity testers: the part of a verifier that holds a claimed table against the sample."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.theory import identity
from pacgym.theory.identity import IdentityTest


@dataclass(frozen=True)
class CellSum:
    """A test of one claim in which a block passes if its cells' terms add up to at most a cut."""

    terms: Callable[[Ints, Ints], Floats]
    """The term of each cell at each count, from cell numbers and counts that broadcast."""
    threshold: float
    poisson: float | None = None
    """If given, the test uses a Poisson number of its samples, with this mean, and rejects if it
    has too few."""


class IdentityTester(ABC):
    """Handed to a verifier, so that the paper's, a flawed one and a user's serve alike."""

    blocks = 1

    def __init__(self, test: IdentityTest, samples: int) -> None:
        self.test, self.samples = test, samples

    @abstractmethod
    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> tuple[Bools, Floats | None]:
        """Whether to accept each trial, and its margin if there is a statistic.

        `claim` is (trials or 1, cells) and `counts` is (trials, blocks, cells).
        """

    def cell_sum(self, claim: Floats) -> CellSum | None:
        """The test of this one claim as a sum over cells, if it is one."""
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

    def statistic_of(self, margin: Floats) -> Floats:
        return (margin - 1) * self._scale + self.threshold


class TrustingTester(IdentityTester):
    """Accepts every claim, to see where the messages lead."""

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> tuple[Bools, None]:
        return np.ones(len(counts), dtype=np.bool_), None
