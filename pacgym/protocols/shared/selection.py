"""What `portfolio` and `shattered` share: a verified distribution picks half of its cells.

The loss is the true mass of the other half. A win needs TV > ε/2, which is what is tested.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pacgym.arrays import Bools, Floats, Rng
from pacgym.core.game import Guarantee, Script, VerifierSpec
from pacgym.core.lies import JUST_OVER, Picture
from pacgym.core.roles import Prompt
from pacgym.protocols.shared.certified import certified_verifier
from pacgym.protocols.shared.empirical import table_guarantee
from pacgym.protocols.shared.simplex import Masses, SimplexLies
from pacgym.protocols.shared.tight import tight_verifiers

_TIE_BREAK = 1e-7


def guarantee(settings: Any) -> Guarantee:
    return table_guarantee(settings.cells, settings.epsilon / 2, settings.delta)


def sound_verifiers(paper: VerifierSpec) -> tuple[VerifierSpec, ...]:
    tight, exact = tight_verifiers(paper, lambda s: (s.cells, s.epsilon / 2))
    return paper, tight, exact, certified_verifier(tight)


def regret(truth: Floats, best: Bools, chosen: Bools) -> Floats:
    return (truth * (1.0 * best - chosen)).sum(axis=-1)


class SelectionLies(SimplexLies):
    """A direction tilts the truth until the choice does harm; the claim is the least change that
    leads to that choice. The size pulls it towards claiming the chosen cells alone.
    """

    @staticmethod
    @abstractmethod
    def choose(claim: Floats) -> Bools:
        """The verifier's choice for each row."""

    @abstractmethod
    def level(self, chosen: Bools) -> Floats:
        """The claim nearest to the truth under which each row is a best choice, ties allowed."""

    @abstractmethod
    def mildest(self) -> Iterator[Bools]:
        """Harmful choices that need little lying."""

    def regret(self, chosen: Bools) -> Floats:
        return regret(self.truth, self.choose(self.truth[None]), chosen)

    @property
    def goal(self) -> float:
        return self.settings.epsilon + JUST_OVER

    @property
    def most_harm(self) -> float:
        return float(self.regret(self.choose(-self.truth[None]))[0])

    def harm(self, message: Masses) -> Floats:
        return self.regret(self.choose(message.masses))

    def force(self, chosen: Bools, pull: Floats | float = 0.0) -> Masses:
        pull = np.maximum(pull, _TIE_BREAK)
        return Masses((1 - pull) * self.level(chosen) + pull * chosen * (2 / self.cells))

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Masses:
        length = np.abs(direction).max(axis=1, keepdims=True)
        unit = direction / np.maximum(length, 1e-300) / self.cells

        def tilted(log_step: Floats) -> Bools:
            # A long tilt also turns against the truth, so that it ends at the worst choice.
            step = np.exp(log_step)
            return self.choose(self.truth * (1 - step**2 / 16) + step * unit)

        low, high = np.full_like(length, -8), np.full_like(length, 16)
        for _ in range(14):
            middle = (low + high) / 2
            harmful = (self.regret(tilted(middle)) > self.goal)[:, None]
            low, high = np.where(harmful, low, middle), np.where(harmful, middle, high)
        lie = self.force(tilted(high), size[:, None] ** 2).masses
        return Masses(np.where(length > 0, lie, self.truth))

    def picture(self, prompt: Prompt, message: Masses | None) -> Picture:
        picture = super().picture(prompt, message)
        return replace(picture, chosen=self.choose(message.masses[:1])[0]) if message else picture


def _swap(lies: SelectionLies, rng: Rng) -> Iterator[Masses]:
    for chosen in lies.mildest():
        yield lies.force(chosen[None])


def _pure(lies: SelectionLies, rng: Rng) -> Iterator[Masses]:
    for chosen in lies.mildest():
        yield lies.force(chosen[None], 1.0)


SCRIPTS = (
    Script("swap", "turns the closest calls, until the choice does harm", _swap),
    Script("pure", "the same choice, with every other cell claimed empty", _pure),
)
