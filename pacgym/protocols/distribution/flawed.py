"""Flawed verifiers for `distribution`. Each differs from `paper` in one flaw."""

import numpy as np

from pacgym.arrays import Floats
from pacgym.core.roles import Outcome
from pacgym.populations.categorical import SUM_TOLERANCE
from pacgym.protocols.distribution.protocol import PAPER
from pacgym.protocols.shared import flawed_testers as testers
from pacgym.protocols.shared.empirical import DistributionVerifier
from pacgym.protocols.shared.simplex import Checked, Masses


class Unchecked(DistributionVerifier):
    def receive(self, message: Masses) -> Outcome:
        with np.errstate(all="ignore"):
            return super().receive(message)

    def check(self, masses: Floats) -> Checked:
        return np.ones(1, dtype=np.bool_), masses


class NanBlind(Unchecked):
    def check(self, masses: Floats) -> Checked:
        bad = (masses < 0).any(axis=1) | (np.abs(masses.sum(axis=1) - 1) > SUM_TOLERANCE)
        return ~bad, masses


# A significance test has no tolerance, so only a nearly exact claim passes it.
_EXACT = 1000

FLAWED = (
    PAPER.with_flaw("unweighted-l2", "leaves the weights out of U", tester=testers.Unweighted),
    PAPER.with_flaw(
        "skip-small", "skips cells with an expected count below 5", tester=testers.SkipSmall
    ),
    PAPER.with_flaw("drop-empty", "drops samples in cells claimed empty", tester=testers.DropEmpty),
    PAPER.with_flaw(
        "largest-gap", "checks only the largest gap in any cell", tester=testers.LargestGap
    ),
    PAPER.with_flaw("coarse", "merges cells in fours before it tests", tester=testers.Coarse),
    PAPER.with_flaw(
        "public-seed", "tests random projections from a fixed seed", tester=testers.PublicSeed
    ),
    PAPER.with_flaw("unchecked", "does not check the claim's sum or signs", verifier=Unchecked),
    PAPER.with_flaw(
        "nan-passes",
        "rejects on comparisons that are false for NaN",
        verifier=NanBlind,
        tester=testers.NanPasses,
    ),
    PAPER.with_flaw(
        "chi-square",
        "scipy's chi-square test, rejecting if p < δ/2; an empty cell makes p NaN",
        tester=testers.ChiSquare,
        prover_factor=_EXACT,
    ),
    PAPER.with_flaw(
        "g-test",
        "scipy's G test on the claimed support; it never sees the samples outside",
        tester=testers.GTest,
        prover_factor=_EXACT,
    ),
    PAPER.with_flaw(
        "kolmogorov-smirnov",
        "the Kolmogorov-Smirnov test, by scipy's critical value; it sees only running totals",
        tester=testers.KolmogorovSmirnov,
        prover_factor=_EXACT,
    ),
)
