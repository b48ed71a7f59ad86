"""Verifiers that output a blend of the claim and their own sample. Nothing is proven of them.

A lie that is small enough to pass the test is diluted by the sample, so the test may be weaker.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from scipy.special import chdtri, ndtri

from pacgym.core.game import Guarantee, VerifierSpec
from pacgym.core.roles import Outcome, Verifier
from pacgym.core.settings import CellSettings
from pacgym.core.testers import IdentityTester, TolerantTester
from pacgym.errors import InputError
from pacgym.protocols.shared.empirical import DistributionVerifier
from pacgym.protocols.shared.simplex import Masses
from pacgym.theory.blend import Blend, Blending, Slopes
from pacgym.theory.identity import IdentityTest
from pacgym.theory.learning import empirical_budget

# The part of δ that an honest claim is rejected in, and of ε that the sample's own noise may take.
_REJECTED, _NOISE = 0.75, 0.68


class BlendVerifier(Verifier, Blending):
    """Tests the claim as the game's plain verifier does, and solves the game on the blend."""

    def __init__(self, task: "BlendTask", settings: CellSettings, tester: IdentityTester) -> None:
        super().__init__(settings, tester)
        self.rule = task.rule(settings)
        self.slopes = task.slopes
        plain = task.paper.verifier(settings, tester)
        if not isinstance(plain, DistributionVerifier):
            raise InputError("to blend, a game's first verifier must be a DistributionVerifier")
        self._plain = plain

    def receive(self, message: Masses) -> Outcome:
        formed, claim = self._plain.check(message.masses)
        counts = self.sample.counts()
        passed, margin = self.tester(claim, counts, self.rng)
        estimate = self.rule.estimate(claim, counts[:, 0] / self.settings.samples)
        # In `verify`, the last cell pools the categories that have no name, so none can be output.
        if (named := named_cells(self.settings)) < self.settings.cells:
            estimate[:, named:] = 0
            estimate /= estimate.sum(axis=1, keepdims=True).clip(1e-30)
        return Outcome(self._plain.solve(estimate), formed, passed, margin)


def named_cells(settings: CellSettings) -> int:
    return getattr(settings, "named", settings.cells)


class ChiSquareCut(TolerantTester):
    """U in one block. It varies most for the uniform claim, where 2mU + n - 1 is nearly χ²."""

    def __init__(self, test: IdentityTest, samples: int, threshold: float | None = None) -> None:
        free = test.cells - 1
        usual = test.near + float(chdtri(free, test.failure) - free) / (2 * samples)
        super().__init__(test, samples, usual if threshold is None else threshold)


def plain_share(cells: int, samples: int, harmless: float, delta: float) -> float:
    """The blend's α, where an estimate within about the TV `harmless` does no harm.

    The sample's own TV is largest on the uniform population, and nearly normal there. α times its
    mean must leave room for a lie, and α times its upper quantile must do no harm by itself.
    """
    mean = math.sqrt((cells - 1) / (2 * math.pi * samples))
    high = mean - ndtri(delta / 4) * math.sqrt((1 - 2 / math.pi) / (4 * samples))
    return min(1.0, _NOISE * harmless / mean, harmless / high)


@dataclass(frozen=True)
class BlendTask:
    """What a game does with an estimate of the population, as it told `with_blend`."""

    paper: VerifierSpec
    """The verifier that does it with the claim."""
    leeway: float
    slopes: Slopes

    def rule(self, settings: CellSettings) -> Blend:
        sizes = settings.cells, cast(int, settings.samples)
        return Blend(*sizes, plain_share(*sizes, self.leeway * settings.epsilon, settings.delta))

    def guarantee(self, settings: CellSettings) -> Guarantee:
        """The paper's honest prover, and the samples that learning alone is proven with."""
        usual = self.paper.guarantee(settings)
        cells = settings.cells
        delta = settings.delta
        if not (usual.test and usual.prover_samples):
            raise InputError(
                "to blend, the first verifier's guarantee needs a test and prover_samples"
            )
        # So that `near` is the honest claim's mean D².
        tolerance = 0.5 / math.sqrt(usual.prover_samples)
        test = IdentityTest(cells, usual.test.distance, tolerance, _REJECTED * delta, 1.0)
        samples = empirical_budget(cells, test.distance, delta)
        return Guarantee(samples, usual.prover_samples, test=test)

    def spec(self, tester: type[ChiSquareCut] = ChiSquareCut) -> VerifierSpec:
        return replace(
            self.paper,
            name="blend",
            summary="outputs a blend of the claim and its own sample; measured, not proven",
            verifier=partial(BlendVerifier, self),
            guarantee=self.guarantee,
            tester=tester,
            discreet=True,
        )
