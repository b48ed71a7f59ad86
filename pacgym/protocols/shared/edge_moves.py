"""The elementary moves of a list of edges."""

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.moves import Moves
from pacgym.core.roles import Prompt
from pacgym.populations.graph import Graph
from pacgym.protocols.shared.graphs import VertexSettings
from pacgym.theory.edits import drop_near, edit


class EdgeMoves(Moves[VertexSettings, Graph]):
    """Drop an edge or a few near each other, add or rewire one, or trade the ends of two."""

    def moved(self, x: Floats, truth: Floats, prompt: Prompt, rng: Rng) -> Floats:
        found = x.reshape(len(x), -1, 2).astype(np.int64)
        true = truth.reshape(-1, 2)
        for edges in found:
            lying = np.flatnonzero((edges != true).any(axis=1))
            if lying.size and rng.random() < 0.25:
                slot = rng.choice(lying)
                # In a list with no room, an edge gets its end back only from another.
                if edges.min() >= 0:
                    edges[edges[:, 1] == true[slot, 1], 1] = edges[slot, 1]
                edges[slot] = true[slot]
            elif edges.min() < 0 <= edges.max() and rng.random() < 0.25:
                drop_near(edges, rng)
            else:
                edit(edges, self.settings.size, rng)
        return found.reshape(len(x), -1).astype(np.float64)

    def carried(self, x: Floats, before: Floats, after: Floats) -> Floats:
        """Both ends of an edge go together."""
        changed = (after != before).reshape(len(after), -1, 2).any(axis=2).repeat(2, axis=1)
        return np.where(changed, after, x)

    def sizes(self, x: Floats, truth: Floats) -> Floats:
        """The edges that are made up and left out, with either kind counted as the worse."""
        claimed = x.reshape(len(x), -1, 2).astype(np.int64)
        left_out = (self.population.places(claimed) == claimed.shape[1]).sum(axis=1)
        made_up = (claimed[..., 0] >= 0).sum(axis=1) - (len(self.population.edges) - left_out)
        return np.c_[made_up, left_out] @ [[1, 1, 1 / 8], [1 / 8, 1.1, 1]]
