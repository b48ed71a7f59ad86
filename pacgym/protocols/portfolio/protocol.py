"""The rules of `portfolio`."""

import numpy as np

from pacgym.arrays import Bools, Floats
from pacgym.core.game import VerifierSpec
from pacgym.protocols.shared import selection
from pacgym.protocols.shared.empirical import DistributionVerifier


def heaviest(claim: Floats) -> Bools:
    """The heavier half along the last axis. Of equal items, the first is taken."""
    order = np.argsort(-claim, kind="stable")
    chosen = np.zeros(claim.shape, dtype=np.bool_)
    np.put_along_axis(chosen, order[..., : claim.shape[-1] // 2], True, -1)
    return chosen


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
