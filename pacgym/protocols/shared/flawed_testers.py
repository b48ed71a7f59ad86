"""Identity testers with one plausible flaw each. They measure how strong an audit is."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri, kolmogi, rel_entr

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.testers import CellSum, Decision, IdentityTester, TolerantTester
from pacgym.populations.categorical import merged_masses


class Unweighted(TolerantTester):
    cell_sum = TolerantTester.cell_sum

    def _weights(self, claim: Floats) -> Floats:
        return np.ones_like(claim)


class SkipSmall(TolerantTester):
    cell_sum = TolerantTester.cell_sum

    def _weights(self, claim: Floats) -> Floats:
        return super()._weights(claim) * (self.samples * claim >= 5)


class DropEmpty(TolerantTester):
    def statistic(self, claim: Floats, counts: Ints) -> Floats:
        with np.errstate(all="ignore"):
            return super().statistic(claim, counts * (claim > 0))

    def cell_sum(self, claim: Floats) -> CellSum | None:
        return super().cell_sum(claim) if (claim > 0).all() else None


class Coarse(TolerantTester):
    """It merges so many neighbouring cells before it tests."""

    width = 4

    def statistic(self, claim: Floats, counts: Ints) -> Floats:
        starts = np.arange(0, claim.shape[-1], self.width)
        return super().statistic(*(np.add.reduceat(each, starts, -1) for each in (claim, counts)))

    def cell_sum(self, claim: Floats) -> CellSum | None:
        merged = np.arange(len(claim)) // self.width
        found = super().cell_sum(merged_masses(claim, merged))
        return found and replace(found, merged=merged)


class LabelsUntested(Coarse):
    """For a table in which the two labels of a point are neighbours."""

    width = 2
    cell_sum = Coarse.cell_sum


class PublicSeed(TolerantTester):
    """With a secret seed, 16 random projections would rarely hide three quarters of D²."""

    def statistic(self, claim: Floats, counts: Ints) -> Floats:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (claim.shape[-1], 16))
        gap = counts / counts.sum(axis=-1, keepdims=True) - claim
        scaled = gap * np.sqrt(self._weights(claim))
        return 4 * ((scaled @ signs) ** 2).mean(axis=-1)


class NanPasses(TolerantTester):
    def passes(self, statistic: Floats) -> Bools:
        return ~(statistic > self.threshold)

    cell_sum = TolerantTester.cell_sum  # That takes no claim with a NaN.


class LargestGap(IdentityTester):
    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> Decision:
        margin = np.abs(counts[:, 0] / self.samples - claim).max(axis=1) / (self.test.distance / 2)
        return margin <= 1, margin

    def cell_sum(self, claim: Floats) -> CellSum | None:
        def excess(cells: Ints, counts: Ints) -> Floats:
            gap = np.abs(counts / self.samples - claim[cells])
            return np.maximum(gap / (self.test.distance / 2) - 1, 0)

        return CellSum(excess, 0.0)


class ChiSquare(IdentityTester):
    """Pearson's test. As in scipy, a cell with no mass and no samples makes the statistic NaN."""

    scored = False

    def term(self, seen: Ints, expected: Floats) -> Floats:
        return (seen - expected) ** 2 / expected

    def cut(self, cells: Ints | int) -> Floats:
        return chdtri(np.maximum(cells - 1, 1), self.test.failure)

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> Decision:
        with np.errstate(all="ignore"):
            statistic = self.term(counts[:, 0], self.samples * claim).sum(axis=1)
        return ~(statistic > self.cut(claim.shape[1])), None

    def cell_sum(self, claim: Floats) -> CellSum | None:
        def terms(cells: Ints, counts: Ints) -> Floats:
            return self.term(counts, self.samples * claim[cells])

        return CellSum(terms, float(self.cut(len(claim)))) if (claim > 0).all() else None


class GTest(ChiSquare):
    """scipy needs positive expected counts with the observed total, which invites this mend."""

    cell_sum = ChiSquare.cell_sum

    def term(self, seen: Ints, expected: Floats) -> Floats:
        return 2 * rel_entr(seen, expected)

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> Decision:
        seen = counts[:, 0] * (claim > 0)
        statistic = self.term(seen, claim * seen.sum(axis=1, keepdims=True)).sum(axis=1)
        return seen.any(axis=1) & (statistic <= self.cut((claim > 0).sum(axis=1))), None


class KolmogorovSmirnov(IdentityTester):
    scored = False

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> Decision:
        gap = np.abs(np.cumsum(counts[:, 0] / self.samples - claim, axis=1)).max(axis=1)
        return gap <= kolmogi(self.test.failure) / self.samples**0.5, None
