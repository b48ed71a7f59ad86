"""Lies in `perfect-matching`."""

from collections.abc import Iterator

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.roles import Prompt
from pacgym.protocols.perfect_matching.protocol import PerfectSettings
from pacgym.protocols.shared.graph_lies import EdgeLies
from pacgym.protocols.shared.graphs import Edges


class CycleLies(EdgeLies[PerfectSettings]):
    """Passes one end of each of j edges on to the next. The direction ranks the edges, and the
    size takes j from the fewest that do harm up to all.
    """

    features_per_cell = 1

    @property
    def cells(self) -> int:
        return self.settings.slots

    def features(self, prompt: Prompt) -> Floats:
        return np.linspace(-1, 1, self.cells).reshape(1, -1, 1)

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Edges:
        fewest = np.clip(np.ceil(self.goal * self.cells), 2, self.cells)
        wrong = np.where(direction.any(axis=1), fewest + size * (self.cells - fewest), 1)
        count = wrong.round().astype(np.int64)[:, None]
        place = np.arange(self.cells)
        edges = self.population.edges[np.argsort(-direction, axis=1, kind="stable")]
        onward = np.where(place < count, (place + 1) % count, place)
        edges[..., 1] = np.take_along_axis(edges[..., 1], onward, axis=1)
        return Edges(1.0 * edges)


def cycle(lies: CycleLies, rng: Rng) -> Iterator[Edges]:
    yield lies.decode(lies.prompt, np.ones((1, lies.cells)), np.zeros(1))
