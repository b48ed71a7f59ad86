"""Verifiers that output a blend of the claim and their own sample. Nothing is proven of them.

A lie that is small enough to pass the test is diluted by the sample, so the test may be weaker.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from scipy.special import chdtri, ndtri

from pacgym.arrays import Floats
from pacgym.core.game import Guarantee, VerifierSpec
from pacgym.core.roles import Outcome, Verifier
from pacgym.core.testers import IdentityTester, TolerantTester
from pacgym.protocols.shared.empirical import DistributionVerifier
from pacgym.protocols.shared.simplex import Masses
from pacgym.theory.identity import IdentityTest
from pacgym.theory.learning import empirical_budget

Shares: TypeAlias = Callable[[Any, Floats, Floats], Floats | float]
"""The sample's share of each cell, from the settings, the claim and the sample less the claim."""

# The part of δ that an honest claim is rejected in, and of ε that the sample's own noise may take.
_REJECTED, _NOISE = 0.75, 0.68


def blended(settings: Any, claim: Floats, gap: Floats, shares: Floats | float) -> Floats:
    """Each cell moves its share of the way from the claim to the sample."""
    estimate = claim + shares * gap
    # In `verify`, the last cell pools the categories that have no name, so none can be output.
    estimate[:, getattr(settings, "named", settings.cells) :] = 0
    return estimate / estimate.sum(axis=1, keepdims=True).clip(1e-300)


class BlendVerifier(Verifier):
    """Tests the claim as the game's plain verifier does, and solves the game on the blend."""

    def __init__(
        self,
        plain: Callable[..., DistributionVerifier],
        shares: Shares,
        settings: Any,
        tester: IdentityTester,
    ) -> None:
        super().__init__(settings, tester)
        self._plain, self._shares = plain(settings, tester), shares

    def receive(self, message: Masses) -> Outcome:
        formed, claim = self._plain.check(message.masses)
        counts = self.sample.counts()
        passed, margin = self.tester(claim, counts, self.rng)
        gap = counts[:, 0] / self.settings.samples - claim
        estimate = blended(self.settings, claim, gap, self._shares(self.settings, claim, gap))
        return Outcome(self._plain.solve(estimate), formed, passed, margin)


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


def _same_share(leeway: float, settings: Any, claim: Floats, gap: Floats) -> float:
    return plain_share(settings.cells, settings.samples, leeway * settings.epsilon, settings.delta)


def _no_bound(*samples: object) -> None:
    """Nothing is proven."""


def unproven(paper: VerifierSpec, settings: Any) -> Guarantee:
    """The paper's honest prover, and by default the samples that learning alone is proven with."""
    usual, cells = paper.guarantee(settings), settings.cells
    assert usual.test
    assert usual.prover_samples
    # So that `near` is the honest claim's mean D².
    tolerance = 1 / (2 * math.sqrt(usual.prover_samples))
    test = IdentityTest(cells, usual.test.distance, tolerance, _REJECTED * settings.delta, 1.0)
    samples = empirical_budget(cells, test.distance, settings.delta)
    return Guarantee(samples, usual.prover_samples, _no_bound, _no_bound, test)


def blend_verifier(paper: VerifierSpec, leeway: float) -> VerifierSpec:
    """`leeway` times ε is the TV that the sample's noise may have before it does harm."""
    return replace(
        paper,
        name="blend",
        summary="outputs a blend of the claim and its own sample; measured, not proven",
        verifier=partial(BlendVerifier, paper.verifier, partial(_same_share, leeway)),
        guarantee=partial(unproven, paper),
        tester=ChiSquareCut,
    )
