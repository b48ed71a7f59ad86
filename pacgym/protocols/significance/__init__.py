"""The game `significance`: the cheat wins if a test declares an effect that is not there."""

from dataclasses import dataclass

import numpy as np

from pacgym import limits
from pacgym.arrays import Floats
from pacgym.errors import InputError
from pacgym.options import changed_fields, fraction, option, refuse, whole
from pacgym.populations.urns import Urns, with_mean
from pacgym.protocols.shared.rates import checks
from pacgym.protocols.shared.rates.game import rate_game, verifier
from pacgym.protocols.shared.rates.settings import RateSettings
from pacgym.theory.stopping import MISS, pocock_cut

_POCOCK_LOOKS = 100


@dataclass(frozen=True, kw_only=True)
class SignificanceSettings(RateSettings):
    level: float = option(0.5, "there is no effect if the mean is at most this", check=fraction(0))
    groups: int = option(
        1, "with 2, there is no effect if their means are equal", check=whole(1, 2)
    )

    declares = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.groups == 2:
            refuse(changed_fields(self, "level"), "two groups are compared with each other")

    @property
    def means(self) -> tuple[float, float]:
        return 0.0, self.level if self.groups == 1 else 1.0

    def loss(self, population: Urns, ends: Floats) -> Floats:
        """To declare an effect is to accept, and that does harm wherever there is none."""
        return np.full(
            len(ends), float(self.allows(population) and np.ptp(population.means) <= MISS)
        )

    def for_honest(self, population: Urns) -> Urns:
        """The last group's mean is ε over the level, or over that of the first."""
        assert self.epsilon
        base = self.level if self.groups == 1 else min(population.means[0], 1 - self.epsilon)
        if base + self.epsilon > 1 + MISS:
            raise InputError("--level and --epsilon add up to more than 1, the largest mean")
        means = [base, min(1, base + self.epsilon)][-self.groups :]
        moved = map(with_mean, population.masses, means)
        masses = [
            self.rounded(each, up=mean > base) for each, mean in zip(moved, means, strict=True)
        ]
        return self.urns(f"{population.name} with an effect", np.array(masses))


class Pocock(checks.ZTest):
    def __init__(self, settings: RateSettings) -> None:
        super().__init__(settings)
        limits.whole("the looks of pocock", settings.rounds, 1, _POCOCK_LOOKS)

    def cut(self, delta: float) -> float:
        return pocock_cut(self.settings.rounds, delta)


GAME = rate_game(
    "significance",
    "A test may declare an effect; the cheat chooses a population that has none, and when to look.",
    SignificanceSettings,
    verifier("z-test", "the z test, with the cut of a single look at every look", checks.ZTest),
    verifier("pocock", "the z test, with Pocock's cut for evenly spaced looks", Pocock),
)
