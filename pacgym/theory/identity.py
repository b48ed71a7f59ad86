"""The tolerant identity tester of Theorem 4.1, with constants. docs/proofs.md has the proof."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import ClassVar

import numpy as np
from scipy.special import bdtrc

from pacgym.arrays import Floats, Ints
from pacgym.theory.jit import vectorised
from pacgym.theory.numerics import least


def weights(claim: Floats, smoothing: float) -> Floats:
    """w = 1 / (q + c/n), along the last axis."""
    return 1 / (claim + smoothing / claim.shape[-1])


@vectorised
def statistic(weight: Floats, claim: Floats, counts: Ints | Floats) -> Floats:
    """U, the unbiased estimate of D² = Σ w (p - q)², with shape (trials, blocks).

    `weight` and `claim` are (trials or 1, 1, n), and `counts` is (trials, blocks, n). It works on
    shares in float64, since the usual form with N(N - 1) overflows int64.
    """
    trials, blocks, n = counts.shape
    found = np.empty((trials, blocks))
    for trial in range(trials):
        own = min(trial, len(claim) - 1)
        w, q = weight[own, 0], claim[own, 0]
        for block in range(blocks):
            row, samples, gaps, noise = counts[trial, block], 0, 0.0, 0.0
            for i in range(n):
                samples += row[i]
            unit = 1 / samples
            for i in range(n):
                share = row[i] * unit
                gaps += w[i] * (share - q[i]) ** 2
                noise += w[i] * share * (1 - share)
            found[trial, block] = gaps - noise / (samples - 1)
    return found


def majority_error(error: float, blocks: int) -> float:
    """The chance that most of an odd number of independent votes err, never rounded to 0."""
    return max(float(bdtrc(blocks // 2, blocks, error)), 1e-300)


@dataclass(frozen=True)
class Plan:
    """How to spend a sample: accept when U ≤ `threshold` in most of `blocks` equal blocks."""

    blocks: int
    threshold: float
    error: float
    """The proven bound on either error of the test."""


@dataclass(frozen=True)
class IdentityTest:
    """Accept claims within TV `tolerance` of the truth, and reject those past `distance`.

    More widely, it accepts every claim within √2 · `tolerance` in L2.
    """

    cells: int
    distance: float
    tolerance: float
    failure: float
    """The chance of error that the test is allowed."""
    smoothing: float = 5.0
    accepts_whole: ClassVar[bool] = False
    """Whether its guarantee for an honest sample is also stated for the whole population."""

    def __post_init__(self) -> None:
        if self.near >= self.far:
            raise ValueError("the tolerance is too near the distance for this smoothing")

    @property
    def near(self) -> float:
        """The largest D² of a claim within the tolerance."""
        return 2 * self.cells * self.tolerance**2 / self.smoothing

    @property
    def far(self) -> float:
        """The least D² of a claim past the distance."""
        return 4 * self.distance**2 / (1 + self.smoothing)

    def variance(self, d_squared: float, samples: int) -> float:
        """V(D), a bound on Var U for every truth and claim with this D²."""
        d, r = math.sqrt(d_squared), math.sqrt(self.cells / self.smoothing)
        return 4 * (d**2 + r * d**3) / samples + 2 * (r / 2 + r * d) ** 2 / (
            samples * (samples - 1.0)
        )

    def separation(self, s0: float, samples: int) -> float:
        """A z that puts every far claim's D² at least z of its deviations above near + z s₀."""
        return (self.far - self.near) / (s0 + math.sqrt(self.variance(self.far, samples)))

    def in_blocks(self, samples: int, blocks: int) -> Plan:
        """The plan that cuts `samples` into this many blocks."""
        s0 = math.sqrt(self.variance(self.near, samples // blocks))
        z = self.separation(s0, samples // blocks)
        return Plan(blocks, self.near + z * s0, majority_error(1 / (1 + z**2), blocks))

    def plan(self, samples: int) -> Plan:
        """The plan of least error.

        It takes no more blocks than the budget does: more would slow every trial, only to lower
        a bound that is already met.
        """
        most = min(self._cheapest[1], samples // 2)
        plans = (self.in_blocks(samples, blocks) for blocks in range(1, most + 1, 2))
        return min(plans, key=lambda plan: plan.error)

    @property
    def budget(self) -> int:
        """The fewest samples at which the proven error is at most `failure`."""
        return self._cheapest[0]

    @property
    @lru_cache(maxsize=256)  # noqa: B019
    def _cheapest(self) -> tuple[int, int]:
        """Equal tests share it, since a frontier makes the test anew at every point."""

        def enough(blocks: int, size: int) -> bool:
            return self.in_blocks(size * blocks, blocks).error <= self.failure

        # The best number of blocks is about 2.5 ln(1/failure).
        odd = range(1, 4 + round(4 * math.log(1 / self.failure)), 2)
        return min((blocks * least(partial(enough, blocks), 2), blocks) for blocks in odd)


@dataclass(frozen=True)
class SharpTest(IdentityTest):
    """The same statistic, with a threshold from a sharper bound on the variance of a far claim.

    V(D) is reached by lies about one light cell. A lie past the distance whose D² is barely `far`
    must be spread over all cells, and varies much less.
    """

    smoothing: float = 1.0

    def far_variance(self, y: Floats, samples: int) -> Floats:
        """W(Y), a bound on Var U for every claim past the distance whose D² is far + Y²."""
        c, n = self.smoothing, self.cells
        r, level = math.sqrt(n / c), 2 * self.distance / (1 + c)
        cubic = (level * (1 + c) ** (1 / 3) + r ** (1 / 3) * y) ** 3
        pairs = (r / 2 + level * math.sqrt(n) + r * y) ** 2
        return 4 * (self.far + y**2 + cubic) / samples + 2 * pairs / (samples * (samples - 1.0))

    def separation(self, s0: float, samples: int) -> float:
        # The ratio grows past the grid. Within a step, its two sides are taken at their worst.
        y = np.linspace(0, math.sqrt(3 * self.far), 1025)
        deviation = np.sqrt(self.far_variance(y[1:], samples))
        ratio = (self.far - self.near + y[:-1] ** 2) / (s0 + deviation)
        return max(float(ratio.min()), super().separation(s0, samples))


def total_variation(p: Floats, q: Floats) -> Floats:
    """Half the L1 distance along the last axis, which numpy sums pairwise when it is contiguous."""
    return np.ascontiguousarray(np.abs(p - q)).sum(axis=-1) / 2
