"""The rules of `shattered`."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from pacgym import limits
from pacgym.arrays import Bools, Floats
from pacgym.core.game import VerifierSpec
from pacgym.core.settings import Settings, pairs_of
from pacgym.options import option, whole
from pacgym.populations.categorical import Categorical
from pacgym.protocols.shared import selection
from pacgym.protocols.shared.empirical import DistributionVerifier


@dataclass(frozen=True, kw_only=True)
class ShatteredSettings(Settings[Categorical]):
    size_name: ClassVar[str] = "d"

    d: int | None = option(
        None, "the number of points (default: 2, or the file's)", check=whole(1, limits.CELLS // 2)
    )

    @property
    def cells(self) -> int:
        """Cell 2x + y is point x with label y."""
        return 2 * self.size

    def fitted(self, population: Categorical | None) -> Self:
        return self.with_size(2, population, pairs_of)


def majority(claim: Floats) -> Bools:
    """The cell of each point's claimed majority label. A tie gives label 0."""
    ones = claim[..., 1::2] > claim[..., ::2]
    return np.stack([~ones, ones], axis=-1).reshape(claim.shape)


class ShatteredVerifier(DistributionVerifier):
    def solve(self, claim: Floats) -> Bools:
        return majority(claim)


PAPER = VerifierSpec(
    "paper",
    "tests the d × 2 table at distance ε/2, and outputs each point's claimed majority",
    ShatteredVerifier,
    selection.guarantee,
    discreet=True,
)
