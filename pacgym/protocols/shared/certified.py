"""The verifier `certified`, for any game whose claim is one table.

It computes its threshold from the claim, and asks as much of the honest prover as `tight` does.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.game import Guarantee, VerifierSpec
from pacgym.core.testers import CellSum, ScoredDecision, TolerantTester
from pacgym.core.typevars import SettingsT
from pacgym.theory.certified import CertifiedTest
from pacgym.theory.closeness import Closeness, empirical_closeness
from pacgym.theory.identity import IdentityTest

# The share of δ for the chance that the honest prover's sample is poor.
_PROVER_FAILURE = 0.01


class CertifiedTester(TolerantTester):
    """Accept when U, on the whole sample, is at most the threshold of this claim's certificate."""

    def __init__(self, test: IdentityTest, samples: int, threshold: float | None = None) -> None:
        super().__init__(test, samples, threshold)
        self._certificate = None
        if isinstance(test, CertifiedTest) and threshold is None:
            self._certificate = test.certificate(samples)

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> ScoredDecision:
        if self._certificate is None:
            return super().__call__(claim, counts, rng)
        statistic = self.statistic(claim[:, None], counts)[:, 0]
        threshold = self._certificate.thresholds(claim)
        # With too few samples, a claim's threshold can be near 0 or below it.
        scale = np.maximum(np.abs(threshold), self.test.far / 10)
        return statistic <= threshold, 1 + (statistic - threshold) / scale

    def cell_sum(self, claim: Floats) -> CellSum | None:
        found = super().cell_sum(claim)
        if found is None or self._certificate is None:
            return found
        return replace(found, threshold=float(self._certificate.thresholds(claim)))


def certified_verifier(
    tight: VerifierSpec[SettingsT],
    closeness: Callable[[SettingsT, int, float], Closeness] | None = None,
) -> VerifierSpec:
    """Made from the game's `tight`, whose table, distance and honest prover it keeps.

    `closeness` says how close the honest table from so many samples is, except with a given
    chance. Without it, that table is an empirical distribution on fixed cells.
    """

    def guarantee(settings: SettingsT) -> Guarantee:
        usual = tight.guarantee(settings)
        poor = _PROVER_FAILURE * settings.delta
        assert usual.test is not None
        cells, distance = usual.test.cells, usual.test.distance

        def close(own: int | None) -> Closeness:
            if own is None:
                return Closeness()
            if closeness is None:
                return empirical_closeness(cells, own, poor)
            return closeness(settings, own, poor)

        failure = (1 - _PROVER_FAILURE) * settings.delta
        test = CertifiedTest(cells, distance, 0.0, failure, close(usual.prover_samples))

        def completeness(samples: int, own: int | None) -> float:
            if close(own).distance > distance:
                return 1.0
            return min(1.0, test.certificate(samples).rejection(close(own)) + poor * bool(own))

        return Guarantee(
            test.budget,
            usual.prover_samples,
            lambda samples: test.certificate(samples).level,
            completeness,
            test,
        )

    summary = "computes a threshold for each claim, and needs the fewest samples of its own"
    return replace(
        tight,
        name="certified",
        summary=summary,
        guarantee=guarantee,
        tester=CertifiedTester,
        discreet=bool(tight.discreet),
    )
