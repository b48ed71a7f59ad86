"""Lies in `perfect-matching`."""

import math
from collections.abc import Iterator

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.lies import JUST_OVER, LieSpace, Picture
from pacgym.core.roles import Prompt
from pacgym.protocols.shared.graph_lies import picture_of
from pacgym.protocols.shared.graphs import Edges


class CycleLies(LieSpace):
    """Passes one end of each of j edges on to the next. The direction ranks the edges, and the
    size takes j from the fewest that do harm up to all.
    """

    features_per_cell, centred = 1, True
    most_harm = 1.0

    @property
    def cells(self) -> int:
        return self.settings.slots

    def features(self, prompt: Prompt) -> Floats:
        return np.linspace(-1, 1, self.cells).reshape(1, -1, 1)

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Edges:
        fewest = min(
            self.cells, max(2, math.ceil((self.settings.epsilon + JUST_OVER) * self.cells))
        )
        wrong = np.where(direction.any(axis=1), fewest + size * (self.cells - fewest), 1)
        count, place = wrong.round().astype(np.int64)[:, None], np.arange(self.cells)
        edges = self.population.edges[np.argsort(-direction, axis=1, kind="stable")]
        onward = np.where(place < count, (place + 1) % count, place)
        edges[..., 1] = np.take_along_axis(edges[..., 1], onward, axis=1)
        return Edges(1.0 * edges)

    def picture(self, prompt: Prompt, message: Edges | None) -> Picture:
        return picture_of(self.population, message)


def cycle(lies: CycleLies, rng: Rng) -> Iterator[Edges]:
    yield lies.decode(Prompt(lies.settings, 1), np.ones((1, lies.cells)), np.zeros(1))
