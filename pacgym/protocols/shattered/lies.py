"""Lies in `shattered`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pacgym.arrays import Bools, Floats, Rng
from pacgym.core.roles import Prompt
from pacgym.populations.categorical import Categorical
from pacgym.protocols.shared import selection
from pacgym.protocols.shared.empirical import EmpiricalProver
from pacgym.protocols.shared.simplex import Masses
from pacgym.protocols.shattered.protocol import majority


def evened(masses: Floats) -> Floats:
    """The same points, with labels that are fair coins."""
    return np.repeat((masses[::2] + masses[1::2]) / 2, 2)


class ShatteredLies(selection.SelectionLies):
    choose = staticmethod(majority)

    def level(self, chosen: Bools) -> Floats:
        return np.where(chosen == majority(self.truth[None]), self.truth, evened(self.truth))

    def mildest(self) -> Iterator[Bools]:
        gap = np.abs(self.truth[1::2] - self.truth[::2])
        for order in (np.argsort(gap), np.argsort(-gap)):
            turned = order[: np.searchsorted(np.cumsum(gap[order]), self.goal) + 1]
            yield majority(self.truth[None])[0] ^ np.isin(np.arange(self.cells) // 2, turned)


@dataclass(frozen=True)
class FairCoins:
    """The lower bound's attack: the honest prover, run as if every label were a fair coin.

    A verifier that is complete on fair coins must accept it unless its sample tells the two apart.
    """

    fair: Categorical

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Masses:
        return EmpiricalProver().respond(self.fair, prompt, rng)
