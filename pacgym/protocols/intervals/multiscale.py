"""The verifier `multiscale`: Protocol 1, with a test whose budget grows as √d/ε²."""

from dataclasses import replace

from pacgym.arrays import Floats, Ints
from pacgym.core.game import Guarantee
from pacgym.core.testers import TolerantTester
from pacgym.protocols.intervals.protocol import TIGHT, IntervalSettings
from pacgym.theory.multiscale import MultiscaleTest
from pacgym.theory.numerics import least

# The share of δ for the chance that the honest prover's sample is poor.
_PROVER_FAILURE = 0.01


class MultiscaleTester(TolerantTester):
    test: MultiscaleTest

    def statistic(self, claim: Floats, counts: Ints) -> Floats:
        return self.test.spectrum.statistic(claim, counts)


def guarantee(s: IntervalSettings) -> Guarantee:
    test = MultiscaleTest(
        2 * s.k, s.epsilon - 4 * s.d / s.k, 0.0, (1 - _PROVER_FAILURE) * s.delta, d=s.d
    )
    own = least(lambda samples: test.honest_failure(samples) <= _PROVER_FAILURE * s.delta)
    return Guarantee.of_test(test, own, test.honest_failure)


MULTISCALE = replace(
    TIGHT[0],
    name="multiscale",
    summary="tests the table at every scale, so that its samples grow as √d/ε²",
    guarantee=guarantee,
    tester=MultiscaleTester,
    discreet=True,
)
