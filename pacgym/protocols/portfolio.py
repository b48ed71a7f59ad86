"""The game `portfolio` (Example 2.5): choose n of 2n items; the loss is the mass left out."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pacgym.arrays import Bools, Floats
from pacgym.populations import families
from pacgym.populations.base import Family
from pacgym.populations.categorical import Categorical
from pacgym.protocols import distribution, selection
from pacgym.protocols.delegation import Claimed
from pacgym.protocols.distribution.delegation import CategoryParty, understand_categories
from pacgym.protocols.distribution.protocol import DistributionVerifier, EmpiricalProver
from pacgym.protocols.game import Game, VerifierSpec
from pacgym.protocols.lies import Masses
from pacgym.protocols.settings import PairSettings
from pacgym.protocols.testers import TolerantTester
from pacgym.theory.identity import IdentityTest
from pacgym.theory.learning import empirical_budget


def heaviest(claim: Floats) -> Bools:
    """The heavier half of each row. Of equal items, the first is taken."""
    order = np.argsort(-claim, axis=1, kind="stable")
    chosen = np.zeros(claim.shape, dtype=np.bool_)
    np.put_along_axis(chosen, order[:, : claim.shape[1] // 2], True, axis=1)
    return chosen


class PortfolioVerifier(DistributionVerifier):
    def solve(self, claim: Floats) -> Bools:
        return heaviest(claim)


class PortfolioLies(selection.SelectionLies):
    choose = staticmethod(heaviest)

    def level(self, chosen: Bools) -> Floats:
        """Chosen items rise to a common level and the others fall to it, keeping the sum."""
        ladder = np.sort(self.truth)
        picked = chosen[:, np.argsort(self.truth, kind="stable")]
        # With the level just above item j, the items on its wrong side are the ones that move.
        count = (
            np.cumsum(picked, axis=1) + (~picked).sum(axis=1, keepdims=True) - np.cumsum(~picked, 1)
        )
        mass = np.cumsum(ladder * (2 * picked - 1), axis=1) + (ladder * ~picked).sum(
            1, keepdims=True
        )
        rung = np.maximum((count * ladder <= mass).sum(axis=1, keepdims=True) - 1, 0)
        moved, total = (np.take_along_axis(each, rung, 1) for each in (count, mass))
        level = np.where(moved > 0, total / np.maximum(moved, 1), ladder[rung]).clip(0)
        return np.where(chosen, np.maximum(self.truth, level), np.minimum(self.truth, level))

    def mildest(self) -> Iterator[Bools]:
        order, half = self.orders[0], self.cells // 2
        dropped = order[:half][::-1]
        for taken in (order[half:], order[half:][::-1]):
            count = (
                np.searchsorted(np.cumsum(self.truth[dropped] - self.truth[taken]), self.goal) + 1
            )
            chosen = heaviest(self.truth[None])[0]
            chosen[dropped[:count]], chosen[taken[:count]] = False, True
            yield chosen


class PortfolioParty(CategoryParty):
    @staticmethod
    def understand(settings: Any, claim: Mapping[str, Any]) -> Claimed:
        claimed = understand_categories(settings, claim, 2)
        warning = (
            f"The portfolio holds up to {claimed.settings.n:,} items, half of those that the claim "
            "names. Give --n, so that the prover does not decide that."
        )
        return claimed if settings.n else replace(claimed, warnings=(warning,))

    @staticmethod
    def hypothesis(claimed: Claimed, output: Any) -> Any:
        """The chosen items, heaviest first."""
        order = np.argsort(-claimed.message.arrays()["masses"][0], kind="stable")
        return [claimed.names[i] for i in order[output[0, order]] if i < len(claimed.names)]


class FullDistance(TolerantTester):
    def __init__(self, test: IdentityTest, *rest: Any) -> None:
        super().__init__(
            replace(test, distance=2 * test.distance, tolerance=2 * test.tolerance), *rest
        )


def _read_population(path: Path, settings: PairSettings) -> Categorical:
    """Items of no mass make up the 2n, as they do in a claim."""
    read = distribution.read_population(path, settings)
    items = len(read.masses)
    spare = max(2 * (settings.n or 2) - items, items % 2)
    padded = Categorical(read.name, np.pad(read.masses, (0, spare)))
    padded.doubts = read.doubts
    return padded


def _two_level(name: str, n: int, epsilon: float, shape: tuple[float, ...]) -> Categorical:
    # The worst choice has excess η.
    return families.hidden_labels(name, np.ones(n), epsilon * (1.01 + shape[0] ** 2))


PAPER = VerifierSpec(
    "paper",
    "Example 2.5: tests at distance ε/2, and outputs the n items claimed heaviest",
    PortfolioVerifier,
    selection.guarantee,
)

GAME = Game(
    name="portfolio",
    summary="The prover claims a distribution on 2n items; the verifier takes the n heaviest.",
    settings=PairSettings,
    message=Masses,
    population=Categorical,
    families=(
        Family("two-level", "half the items are a little heavier", _two_level, (0.2,)),
        *map(families.doubled, families.CATEGORICAL),
    ),
    read_population=_read_population,
    party=PortfolioParty,
    verifiers=(
        *selection.sound_verifiers(PAPER),
        PAPER.slip("full-distance", "tests at ε, not ε/2", tester=FullDistance),
    ),
    honest=EmpiricalProver(),
    referee=lambda s, p, chosen: selection.regret(p.masses, heaviest(p.masses[None]), chosen),
    lies=PortfolioLies,
    scripts=selection.SCRIPTS,
    learn_alone=lambda s: empirical_budget(s.cells, s.epsilon / 2, s.delta),
    hard_to_learn=(
        Family(
            "faint",
            "half the items are heavier by 2ε to 8ε",
            lambda name, n, epsilon, shape: _two_level(name, n, (2 + 6 * shape[0]) * epsilon, (0,)),
            (0.3,),
        ),
    ),
    training_samples=lambda s: round(8 * math.sqrt(s.cells) / s.epsilon**2),
    trial_cost=lambda s: 3,
)
