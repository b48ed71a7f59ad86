"""The rules of `portfolio`."""

import numpy as np

from pacgym.arrays import Bools, Floats
from pacgym.core.game import VerifierSpec
from pacgym.protocols.shared import selection
from pacgym.protocols.shared.empirical import DistributionVerifier


def heaviest(claim: Floats) -> Bools:
    """The heavier half along the last axis. Of equal items, the first is taken."""
    claim = np.fmax(claim, -np.inf)
    half = claim.shape[-1] // 2
    least = np.sort(claim)[..., -half, None]
    over, equal = claim > least, claim == least
    return over | (equal & (equal.cumsum(-1) <= half - over.sum(-1, keepdims=True)))


class PortfolioVerifier(DistributionVerifier):
    def solve(self, claim: Floats) -> Bools:
        return heaviest(claim)


PAPER = VerifierSpec(
    "paper",
    "Example 2.5: tests at distance ε/2, and outputs the n items claimed heaviest",
    PortfolioVerifier,
    selection.guarantee,
    discreet=True,
)
