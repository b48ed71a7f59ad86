"""The protocol for a claimed distribution: the prover sends one, and the verifier tests it."""

import math

from pacgym.arrays import Floats, Rng
from pacgym.core.game import Guarantee
from pacgym.core.roles import Outcome, Prompt, Verifier
from pacgym.populations.categorical import Categorical
from pacgym.protocols.shared.simplex import Checked, Masses, well_formed
from pacgym.theory import learning
from pacgym.theory.identity import IdentityTest


class DistributionVerifier(Verifier):
    """Puts a claimed distribution to the identity test, and outputs what `solve` makes of it."""

    def receive(self, message: Masses) -> Outcome:
        formed, claim = self.check(message.masses)
        counts = self.sample.counts(blocks=self.tester.blocks)
        passed, margin = self.tester.against(self.sample)(claim, counts, self.rng)
        return Outcome(self.solve(claim), formed, passed, margin)

    def solve(self, claim: Floats) -> object:
        """The hypothesis. Games that do a task on a verified distribution override this."""
        return claim

    def check(self, masses: Floats) -> Checked:
        """Which claims are distributions, and the claims with any rounding in their sum removed."""
        return well_formed(masses)


class EmpiricalProver:
    """The honest prover: it sends the empirical distribution of its own sample.

    With no number of samples, it holds the whole population.
    """

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Masses:
        size = prompt.settings.prover_samples
        if size is None:
            return Masses(population.masses[None])
        return Masses(population.sample(size, prompt.trials, rng).counts()[:, 0] / size)


def table_guarantee(cells: int, distance: float, delta: float) -> Guarantee:
    """For a verifier that tests a table of fixed cells by Theorem 4.1."""
    test = IdentityTest(cells, distance, distance / math.sqrt(cells), delta / 2)
    return Guarantee.of_test(
        test,
        learning.empirical_budget(cells, test.tolerance, delta / 2),
        lambda samples: learning.empirical_failure(cells, samples, test.tolerance),
    )
