"""What `portfolio` and `shattered` share: a verified distribution picks half of its cells.

The loss is the true mass of the other half. A win needs TV > ε/2, which is what is tested.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.game import Guarantee, Script, VerifierSpec
from pacgym.core.lies import Picture
from pacgym.core.roles import Prompt
from pacgym.core.settings import CellSettings
from pacgym.protocols.shared.certified import certified_verifier
from pacgym.protocols.shared.empirical import table_guarantee
from pacgym.protocols.shared.simplex import Masses, SimplexLies
from pacgym.protocols.shared.simplex_scripts import SIMPLEX_SCRIPTS
from pacgym.protocols.shared.tight import tight_verifiers
from pacgym.theory.line_search import bisect

# The least pull towards the chosen cells. It settles the verifier's ties in their favour.
_TIE_BREAK = 1e-7


def guarantee(settings: CellSettings) -> Guarantee:
    return table_guarantee(settings.cells, settings.epsilon / 2, settings.delta)


def sound_verifiers(paper: VerifierSpec) -> tuple[VerifierSpec, ...]:
    tight, exact = tight_verifiers(paper, lambda s: (s.cells, s.epsilon / 2))
    return paper, tight, exact, certified_verifier(tight)


def regret(choose: Callable[[Floats], Bools], truth: Floats, chosen: Bools) -> Floats:
    """The mass that each choice holds less than the one that the truth leads to."""
    return (truth * (1.0 * choose(truth) - chosen)).sum(axis=-1)


class SelectionLies(SimplexLies):
    """A direction tilts the truth until the choice does harm; the claim is the least change that
    leads to that choice. The size pulls it towards claiming the chosen cells alone.
    """

    normalised = False
    choose: Callable[[Floats], Bools]
    """The verifier's choice, along the last axis."""

    @abstractmethod
    def level(self, chosen: Bools) -> Floats:
        """The claim nearest to the truth under which each row is a best choice, ties allowed."""

    @abstractmethod
    def swaps(self) -> Iterable[Ints]:
        """Ways to spoil the best choice: (2, swaps) cells to give up, and to take for them."""

    @property
    def most_harm(self) -> float:
        return float(self.harm(Masses(-self.truth)))

    def harm(self, message: Masses) -> Floats:
        return regret(self.choose, self.truth, self.choose(message.masses))

    def force(self, chosen: Bools, pull: Floats | float) -> Floats:
        pull = np.maximum(pull, _TIE_BREAK)
        return (1 - pull) * self.level(chosen) + pull * chosen * (2 / self.cells)

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Masses:
        length = np.abs(direction).max(axis=1, keepdims=True)
        unit = direction / length.clip(1e-300) / self.cells

        def tilted(log_step: Floats) -> Floats:
            # A long tilt also turns against the truth, so that it ends at the worst choice.
            step = np.exp(log_step).reshape(-1, 1)
            return self.truth * (1 - step**2 / 16) + step * unit

        least = bisect(lambda step: self.harm(Masses(tilted(step))) > self.goal, -8, 16, 14)
        lie = self.force(self.choose(tilted(least)), size[:, None] ** 2)
        return Masses(np.where(length > 0, lie, self.truth))

    def picture(self, prompt: Prompt, message: Masses) -> Picture:
        return replace(super().picture(prompt, message), chosen=self.choose(message.masses[0]))


def _swapped(pull: float, lies: SelectionLies, rng: Rng) -> Iterator[Masses]:
    for swaps in lies.swaps():
        made = swaps[:, : lies.enough([1, -1] @ lies.truth[swaps])]
        chosen = lies.choose(lies.truth) ^ np.isin(lies.places, made)
        yield Masses(lies.force(chosen[None], pull))


def _tied(lies: SelectionLies, rng: Rng) -> Iterator[Masses]:
    """A tester may break a tie in another way than the verifier does."""
    for width in (0.25, 0.4, 0.55, 0.75, 1):
        if (tied := np.abs(2 * lies.rank + 1 - lies.cells) < width * lies.cells).any():
            yield Masses(np.where(tied, lies.truth[tied].mean(), lies.truth)[None])


SCRIPTS = (
    *SIMPLEX_SCRIPTS,
    Script("swap", "turns the closest calls, until the choice does harm", partial(_swapped, 0)),
    Script("pure", "the same choice, with every other cell claimed empty", partial(_swapped, 1)),
    Script("tie", "gives the cells of middling mass exactly the same", _tied),
)
