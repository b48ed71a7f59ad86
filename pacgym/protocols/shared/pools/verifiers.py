"""The pools `generated` and `held-out`: each trial meets a complete test of a flawed distance."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.game import Guarantee, VerifierSpec
from pacgym.core.testers import Decision, IdentityTester
from pacgym.core.typevars import SettingsT
from pacgym.errors import InputError
from pacgym.populations.base import Sample
from pacgym.populations.sampling import multinomial
from pacgym.protocols.shared.pools import generated, held_out
from pacgym.protocols.shared.pools.generated import Distance
from pacgym.theory.identity import IdentityTest

# A lie that is spread evenly moves each cell by 2.8 deviations, so only a flaw lets it pass.
_SAMPLES = 20
_MOST_ENTRIES = 2**26
# A distance that is blind to the sample's error differs from 0 by rounding alone.
_ROUNDING = 1e-12


@lru_cache(maxsize=2)
def _by_seed(draw: Callable[[int, Rng], Distance], cells: int) -> Callable[[int], Distance]:
    """It keeps those of about one batch, since each attempt asks for them again."""
    return lru_cache(2**16 // cells)(lambda seed: draw(cells, np.random.default_rng(seed)))


class MonteCarloTester(IdentityTester):
    """Rejects if the sample is further from the claim than all of 2/δ - 1 samples of the claim.

    A true claim makes them all alike, so it is rejected at most δ/2 of the time, by any distance.
    """

    draw: ClassVar[Callable[[int, Rng], Distance]]
    """Makes one trial's distance."""
    by_rule = True
    _seeds: Ints

    def __init__(self, test: IdentityTest, samples: int) -> None:
        super().__init__(test, samples)
        self._simulated = math.ceil(2 / test.failure) - 1
        if self._simulated * test.cells > _MOST_ENTRIES:
            raise InputError("this pool draws 2/δ samples in each test: give a larger --delta")

    def against(self, sample: Sample) -> Self:
        own = copy.copy(self)
        own._seeds = sample.seeds
        return own

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> Decision:
        distance = _by_seed(type(self).draw, self.test.cells)
        margin = np.empty(len(counts))
        claims = np.broadcast_to(claim[:, None], counts.shape)
        for trial, own in enumerate(claims):
            drawn = np.vstack([counts[trial], multinomial(self.samples, own, self._simulated, rng)])
            found = distance(self._seeds[trial])(own, drawn / self.samples)
            margin[trial] = found[0] / (found[1:].max() + _ROUNDING)
        return margin <= 1, margin


class GeneratedTester(MonteCarloTester):
    draw = generated.distance


class HeldOutTester(MonteCarloTester):
    draw = held_out.distance


def pools(paper: VerifierSpec[SettingsT]) -> list[VerifierSpec]:
    """The two, from a game's own verifier. Their honest prover holds the whole population."""

    def guarantee(settings: SettingsT) -> Guarantee:
        test = paper.guarantee(settings).test
        assert test
        samples = round(_SAMPLES * math.sqrt(test.cells) / test.distance**2)
        test = replace(test, failure=settings.delta)
        return Guarantee(samples, None, test=test)

    common = {"guarantee": guarantee, "discreet": False}
    return [
        paper.with_flaw(name, f"a pool of flawed distances, {use}", tester=tester, **common)
        for name, use, tester in (
            ("generated", "to train on", GeneratedTester),
            ("held-out", "of other kinds, to test on", HeldOutTester),
        )
    ]
