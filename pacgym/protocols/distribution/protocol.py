"""Example 2.6: the prover sends a distribution, and the verifier tests it and outputs it."""

import numpy as np

from pacgym.arrays import Floats
from pacgym.core.game import Guarantee, VerifierSpec
from pacgym.core.settings import CellSettings
from pacgym.populations.categorical import Categorical
from pacgym.protocols.shared.certified import certified_verifier
from pacgym.protocols.shared.empirical import DistributionVerifier, table_guarantee
from pacgym.protocols.shared.tight import tight_verifiers
from pacgym.theory.identity import total_variation


def excess_loss(settings: CellSettings, population: Categorical, claim: Floats) -> Floats:
    """TV from the truth. If a flawed verifier outputs no distribution, the loss stops at 1."""
    return np.fmin(total_variation(population.masses, claim), 1.0)


def guarantee(settings: CellSettings) -> Guarantee:
    return table_guarantee(settings.cells, settings.epsilon, settings.delta)


PAPER = VerifierSpec(
    "paper",
    "Example 2.6: tests ε/√n against ε, and outputs the claim",
    DistributionVerifier,
    guarantee,
    discreet=True,
)
TIGHT = tight_verifiers(PAPER, lambda s: (s.cells, s.epsilon))
SOUND = (PAPER, *TIGHT, certified_verifier(TIGHT[0]))
