"""Lies in `realizable`."""

from collections.abc import Iterator

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.lies import LieSpace, Picture
from pacgym.core.roles import Prompt
from pacgym.core.settings import PairSettings
from pacgym.populations.categorical import Categorical
from pacgym.protocols.realizable.protocol import Labels, errors
from pacgym.protocols.shared.simplex import mass_features


class FlipLies(LieSpace[PairSettings, Categorical, Labels]):
    """Flips the labels of the points that the direction ranks highest, until that does harm."""

    features_per_cell = 5
    centred = True
    most_harm = 1.0

    def __init__(self, settings: PairSettings, population: Categorical) -> None:
        super().__init__(settings, population)
        zeros, ones = population.masses[::2], population.masses[1::2]
        self.mass = zeros + ones
        self.labels = ones > 0

    def features(self, prompt: Prompt) -> Floats:
        return mass_features(self.mass)[None]

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Labels:
        order = np.argsort(-direction, axis=1, kind="stable")
        before = np.cumsum(self.mass[order], axis=1) - self.mass[order]
        flipped = np.empty(order.shape, dtype=np.bool_)
        goal = self.goal + self.settings.epsilon * size[:, None]
        np.put_along_axis(flipped, order, before < goal, axis=1)
        return Labels(1.0 * (self.labels ^ (flipped & direction.any(axis=1, keepdims=True))))

    def picture(self, prompt: Prompt, message: Labels) -> Picture:
        wrong = message.labels[0] != self.labels
        words = (
            f"The claim is wrong on {wrong.sum():,} point(s), of mass {self.mass[wrong].sum():.4g}."
        )
        return Picture(1.0 * self.labels, message.labels[0], "point", "label", words)


def barely(lies: FlipLies, rng: Rng) -> Iterator[Labels]:
    """The chance of passing falls with the error, so the best lie is a subset sum just over ε."""
    tries = max(2, min(2000, 10**6 // lies.cells))
    found = lies.decode(lies.prompt, rng.random((tries, lies.cells)), np.zeros(tries))
    yield found.take([int(errors(lies.population.masses, found.labels).argmin())])


def by_mass(lies: FlipLies, rng: Rng) -> Iterator[Labels]:
    for sign in (-1, 1):
        yield lies.decode(lies.prompt, sign * lies.mass[None], np.zeros(1))
