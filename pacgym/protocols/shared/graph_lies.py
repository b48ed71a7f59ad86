"""Lies about a graph, and the scripts that make them."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from typing import ClassVar

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.game import Script
from pacgym.core.lies import JUST_OVER, LieSpace, Picture
from pacgym.core.roles import Prompt
from pacgym.core.typevars import SettingsT
from pacgym.populations.graph import Graph
from pacgym.protocols.shared.graphs import Edges, GraphSettings, Task
from pacgym.protocols.shared.simplex import stacked
from pacgym.theory import graphs
from pacgym.theory.numerics import least


def _counted(edges: Floats | Ints) -> str:
    shown = ", ".join(f"{a:.0f}–{b:.0f}" for a, b in np.sort(edges[:3])) + ", …" * (len(edges) > 3)
    return f"{len(edges):,} edge(s)" + (shown and f" ({shown})")


class EdgeLies(LieSpace[SettingsT, Graph, Edges]):
    most_harm, centred = 1.0, True

    def picture(self, prompt: Prompt, message: Edges) -> Picture:
        """Each vertex's true edges, against the claimed ones at it that are true."""
        graph, axes = self.population, ("vertex", "true edges, and those claimed")
        claimed = graphs.listed(message.edges[0], graph.vertices)
        if claimed is None:
            words = "The claim is malformed: it is no graph."
            return Picture(1.0 * graph.degrees, None, *axes, words)
        (slot,) = graph.places(claimed[None])
        kept = slot < len(claimed)
        left_out, made_up = graph.edges[~kept], np.delete(claimed, slot[kept], axis=0)
        words = f"The claim leaves out {_counted(left_out)} and makes up {_counted(made_up)}."
        at_each = np.bincount(graph.edges.ravel(), kept.repeat(2), graph.vertices)
        return Picture(1.0 * graph.degrees, at_each, *axes, words)


class GraphLies(EdgeLies[GraphSettings]):
    """Leaves out the edges at the vertices that the direction ranks highest, until that harms."""

    features_per_cell = 3
    task: ClassVar[Task]

    def features(self, prompt: Prompt) -> Floats:
        graph = self.population
        size = np.bincount(graph.components)[graph.components]
        place = np.linspace(-1, 1, self.cells)
        return stacked(graph.degrees / self.settings.degree, 1 / size, place)[None]

    def message(self, edges: Ints) -> Edges:
        return Edges.read(edges, self.settings, 1)

    def harm(self, edges: Ints) -> float:
        return self.task.harm(self.cells, self.population.edges, edges)

    def barely(self, edited: Callable[[int], Ints], most: int) -> list[Edges]:
        """The claim with about the fewest of up to `most` edits that does harm."""
        count = least(lambda count: count >= most or self.harm(edited(count)) > self.goal)
        return [self.message(edited(count))] if most else []

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Edges:
        return Edges.join([*map(self._thinned, direction, self.settings.epsilon * (1 + size))])

    def _thinned(self, direction: Floats, goal: float) -> Edges:
        edges = self.population.edges
        edges, count = edges[np.argsort(-direction[edges].max(axis=1), kind="stable")], 0
        while direction.any() and count < len(edges) - 1:
            # Each try costs two exact solutions, so the steps are coarse.
            count = min(len(edges) - 1, math.ceil(1.5 * max(count, goal * self.cells)))
            if self.harm(edges[count:]) > goal + JUST_OVER:
                break
        return self.message(edges[count:])


def _drop(lies: GraphLies, rng: Rng) -> list[Edges]:
    edges = lies.population.edges
    return lies.barely(lambda count: edges[count:], len(edges) - 1)


def _pad(lies: GraphLies, rng: Rng) -> list[Edges]:
    """The birthday bound's attack: the sample holds no edge that the claim lacks."""
    edges, lone = lies.population.edges, np.flatnonzero(lies.population.degrees == 0)
    return lies.barely(lambda count: np.r_[edges, lone[: 2 * count].reshape(-1, 2)], len(lone) // 2)


def _shift(lies: GraphLies, rng: Rng) -> list[Edges]:
    edges = lies.population.edges
    return lies.barely(
        lambda count: np.where(edges <= count, (edges + 1) % (count + 1), edges), lies.cells - 1
    )


def _rewirings(edges: Ints, most: int, rng: Rng) -> Iterator[Ints]:
    """A component with one end of one edge moved, to a vertex of degree under `most`.

    It moves to a leaf or one step on, which changes the parity of what lies beyond.
    """
    degree = np.bincount(edges.ravel())
    leaves, at_leaf = np.flatnonzero(degree == 1), np.nonzero(degree[edges] == 1)[0]
    for slot in {*at_leaf[:2], len(edges) // 2, *rng.integers(len(edges), size=3)}:
        for stays, goes in permutations(edges[slot]):
            for end in {*leaves[:1], *leaves[-1:], *edges[(edges == goes).any(axis=1)].flat}:
                edited = edges.copy()
                edited[slot] = stays, end
                if degree[end] < most and graphs.listed(edited, len(degree)) is not None:
                    yield edited


def _rewire(lies: GraphLies, rng: Rng) -> Iterator[Edges]:
    """The largest components get their most harmful rewiring, until there is harm enough."""
    edges, total = lies.population.edges.copy(), 0.0
    owner = lies.population.components[edges[:, 0]]
    for component, _ in Counter(owner).most_common():
        if total <= lies.goal * lies.cells:
            names, own = np.unique(edges[owner == component], return_inverse=True)
            harm = partial(lies.task.harm, len(names), own)
            best = max([own, *_rewirings(own, lies.settings.degree, rng)], key=harm)
            edges[owner == component], total = names[best], total + len(names) * harm(best)
    yield lies.message(edges)


SCRIPTS = (
    Script("rewire", "moves one edge in each of a few components", _rewire),
    Script("drop", "leaves edges out", _drop),
    Script("pad", "adds edges between lone vertices", _pad),
    Script("shift", "renames the first vertices", _shift),
)
