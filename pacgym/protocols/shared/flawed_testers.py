"""Identity testers with one plausible slip each. They measure how strong an audit is."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtri, kolmogi, rel_entr

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.testers import CellSum, IdentityTester, TolerantTester
from pacgym.theory import identity


class Unweighted(TolerantTester):
    def statistic(self, claim: Floats, counts: Ints) -> Floats:
        return identity.statistic(np.ones_like(claim), claim, counts)

    def cell_sum(self, claim: Floats) -> CellSum | None:
        return self.weighted_sum(np.ones_like(claim), claim)


class SkipSmall(TolerantTester):
    def _weights(self, claim: Floats) -> Floats:
        return identity.weights(claim, self.test.smoothing) * (self.samples * claim >= 5)

    def statistic(self, claim: Floats, counts: Ints) -> Floats:
        return identity.statistic(self._weights(claim), claim, counts)

    def cell_sum(self, claim: Floats) -> CellSum | None:
        return self.weighted_sum(self._weights(claim), claim)


class DropEmpty(TolerantTester):
    def statistic(self, claim: Floats, counts: Ints) -> Floats:
        with np.errstate(all="ignore"):
            return super().statistic(claim, counts * (claim > 0))

    def cell_sum(self, claim: Floats) -> CellSum | None:
        return super().cell_sum(claim) if (claim > 0).all() else None


class Coarse(TolerantTester):
    def statistic(self, claim: Floats, counts: Ints) -> Floats:
        starts = np.arange(0, claim.shape[-1], 4)
        return super().statistic(*(np.add.reduceat(each, starts, -1) for each in (claim, counts)))

    def cell_sum(self, claim: Floats) -> CellSum | None:
        return self.merged_sum(claim, np.arange(len(claim)) // 4)


class PublicSeed(TolerantTester):
    """With a secret seed, 16 random projections would rarely hide three quarters of D²."""

    def statistic(self, claim: Floats, counts: Ints) -> Floats:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (claim.shape[-1], 16))
        gap = counts / counts.sum(axis=-1, keepdims=True) - claim
        scaled = gap * np.sqrt(identity.weights(claim, self.test.smoothing))
        return 4 * ((scaled @ signs) ** 2).mean(axis=-1)


class NanPasses(TolerantTester):
    def passes(self, statistic: Floats) -> Bools:
        return ~(statistic > self.threshold)

    def cell_sum(self, claim: Floats) -> CellSum | None:
        return super().cell_sum(claim)  # That takes no claim with a NaN.


class LargestGap(IdentityTester):
    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> tuple[Bools, Floats]:
        margin = np.abs(counts[:, 0] / self.samples - claim).max(axis=1) / (self.test.distance / 2)
        return margin <= 1, margin

    def cell_sum(self, claim: Floats) -> CellSum | None:
        def excess(cells: Ints, counts: Ints) -> Floats:
            gap = np.abs(counts / self.samples - claim[cells])
            return np.maximum(gap / (self.test.distance / 2) - 1, 0)

        return CellSum(excess, 0.0)


def _significance(
    tester: IdentityTester, claim: Floats, term: Callable[[Ints, Floats], Floats]
) -> CellSum | None:
    """A statistic of seen and expected counts against a chi-square quantile."""
    if not (claim > 0).all():
        return None
    cut, expected = chdtri(len(claim) - 1, tester.test.failure), tester.samples * claim
    return CellSum(lambda cells, counts: term(counts, expected[cells]), float(cut))


class ChiSquare(IdentityTester):
    scored = False

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> tuple[Bools, None]:
        from scipy.stats import chisquare

        expected = np.broadcast_to(self.samples * claim, counts[:, 0].shape)
        with np.errstate(all="ignore"):
            rejected = chisquare(counts[:, 0], expected, axis=1).pvalue < self.test.failure
        return ~rejected, None

    def cell_sum(self, claim: Floats) -> CellSum | None:
        return _significance(self, claim, lambda seen, expected: (seen - expected) ** 2 / expected)


class GTest(IdentityTester):
    """scipy needs positive expected counts with the observed total, which invites this mend."""

    scored = False

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> tuple[Bools, None]:
        from scipy.stats import chi2, power_divergence

        used = claim > 0
        observed = counts[:, 0] * used
        expected = claim * observed.sum(axis=1, keepdims=True)
        with np.errstate(all="ignore"):
            # A 1 on both sides leaves a cell out.
            g = power_divergence(observed + ~used, expected + ~used, axis=1, lambda_=0).statistic
        return chi2.sf(g, np.maximum(used.sum(axis=1) - 1, 1)) >= self.test.failure, None

    def cell_sum(self, claim: Floats) -> CellSum | None:
        return _significance(self, claim, lambda seen, expected: 2 * rel_entr(seen, expected))


class KolmogorovSmirnov(IdentityTester):
    scored = False

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> tuple[Bools, None]:
        gap = np.abs(np.cumsum(counts[:, 0] / self.samples - claim, axis=1)).max(axis=1)
        return gap <= kolmogi(self.test.failure) / self.samples**0.5, None
