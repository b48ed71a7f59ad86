"""Lies about a graph, and the scripts that make them."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.game import Script
from pacgym.core.lies import JUST_OVER, LieSpace, Picture
from pacgym.core.roles import Prompt
from pacgym.core.typevars import SettingsT
from pacgym.populations.graph import Graph
from pacgym.protocols.shared.graphs import Edges, GraphSettings, GraphTask
from pacgym.protocols.shared.simplex import stacked
from pacgym.theory import graphs
from pacgym.theory.edits import edited, harmful_edits
from pacgym.theory.numerics import least


def _counted(edges: Floats | Ints) -> str:
    shown = ", ".join(f"{a:.0f}–{b:.0f}" for a, b in np.sort(edges[:3])) + ", …" * (len(edges) > 3)
    return f"{len(edges):,} edge(s)" + (shown and f" ({shown})")


class EdgeLies(LieSpace[SettingsT, Graph, Edges]):
    most_harm = 1.0
    centred = True

    def picture(self, prompt: Prompt, message: Edges) -> Picture:
        """Each vertex's true edges, against the claimed ones at it that are true."""
        graph = self.population
        axes = ("vertex", "true edges, and those claimed")
        claimed = graphs.listed(message.edges[0], graph.vertices)
        if claimed is None:
            words = "The claim is malformed: it is no graph."
            return Picture(1.0 * graph.degrees, None, *axes, words)
        (slot,) = graph.places(claimed[None])
        kept = slot < len(claimed)
        left_out = graph.edges[~kept]
        made_up = np.delete(claimed, slot[kept], axis=0)
        words = f"The claim leaves out {_counted(left_out)} and makes up {_counted(made_up)}."
        at_each = np.bincount(graph.edges.ravel(), kept.repeat(2), graph.vertices)
        return Picture(1.0 * graph.degrees, 1.0 * at_each, *axes, words)


class DropLies(EdgeLies[GraphSettings]):
    """The actions of version 0, which stored networks keep. They leave out the edges at the
    vertices that the direction ranks highest, until that does harm.
    """

    features_per_cell = 3
    task: GraphTask

    def features(self, prompt: Prompt) -> Floats:
        graph = self.population
        size = np.bincount(graph.components)[graph.components]
        place = np.linspace(-1, 1, self.cells)
        return stacked(graph.degrees / self.settings.degree, 1 / size, place)[None]

    def message(self, edges: Ints) -> Edges:
        return Edges.read(edges, self.settings, 1)

    def harm(self, edges: Ints) -> float:
        return self.task.harm(self.cells, self.population.edges, edges)

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Edges:
        return Edges.join([*map(self._thinned, direction, self.settings.epsilon * (1 + size))])

    def _thinned(self, direction: Floats, goal: float) -> Edges:
        edges = self.population.edges
        edges = edges[np.argsort(-direction[edges].max(axis=1), kind="stable")]
        count = 0
        while direction.any() and count < len(edges) - 1:
            # Each try costs two exact solutions, so the steps are coarse.
            count = min(len(edges) - 1, math.ceil(1.5 * max(count, goal * self.cells)))
            if self.harm(edges[count:]) > goal + JUST_OVER:
                break
        return self.message(edges[count:])


class GraphLies(DropLies):
    """A vertex whose direction is under 0 loses an edge, and one over 0 moves or adds one.

    The longest go first, until that does harm. Each makes the most harmful edit of its kind, and
    a component gets only one, so that their harms add up.
    """

    features_per_cell = 5
    centred = False

    def as_released(self) -> DropLies:
        lies = DropLies(self.settings, self.population)
        lies.task = self.task
        return lies

    @cached_property
    def _parts(self) -> Ints:
        """The components, but with the lone vertices in pairs, so that an edge can join them."""
        parts = self.population.components.copy()
        lone = np.flatnonzero(self.population.degrees == 0)
        parts[lone[1::2]] = lone[:-1:2]
        return parts

    @cached_property
    def edits(self) -> Ints:
        """As `harmful_edits`, of the whole graph."""
        edges = self.population.edges
        found = np.empty((self.cells, 2, 4), np.int64)
        for part in np.unique(self._parts):
            inside = self._parts == part
            names, slots = np.flatnonzero(inside), np.flatnonzero(inside[edges[:, 0]])
            own = names.searchsorted(edges[slots]).tobytes()
            local = harmful_edits(self.task.harm, len(names), own, self.settings.degree).copy()
            local[..., 1] = np.append(slots, -1)[local[..., 1]]
            local[..., 2:] = np.append(names, -1)[local[..., 2:]]
            found[names] = local
        return found

    def features(self, prompt: Prompt) -> Floats:
        harms = np.tanh(self.edits[None, ..., 0] / (self.goal * self.cells))
        return np.dstack([super().features(prompt), harms])

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Edges:
        goal = self.cells * (self.goal + self.settings.epsilon * size)
        claims = np.full((len(direction), self.settings.slots, 2), -1.0)
        order = np.argsort(-np.abs(direction), kind="stable")
        return Edges(
            edited(claims, self.population.edges, self.edits, self._parts, direction, order, goal)
        )

    def barely(self, edited: Callable[[int], Ints], most: int) -> list[Edges]:
        """The claim with about the fewest of up to `most` edits that does harm."""
        count = least(lambda count: count >= most or self.harm(edited(count)) > self.goal)
        return [self.message(edited(count))] if most else []


def _drop(lies: GraphLies, rng: Rng) -> list[Edges]:
    edges = lies.population.edges
    return lies.barely(lambda count: edges[count:], len(edges) - 1)


def _pad(lies: GraphLies, rng: Rng) -> list[Edges]:
    """The birthday bound's attack: the sample holds no edge that the claim lacks."""
    edges = lies.population.edges
    lone = np.flatnonzero(lies.population.degrees == 0)
    return lies.barely(lambda count: np.r_[edges, lone[: 2 * count].reshape(-1, 2)], len(lone) // 2)


def _shift(lies: GraphLies, rng: Rng) -> list[Edges]:
    edges = lies.population.edges
    return lies.barely(
        lambda count: np.where(edges <= count, (edges + 1) % (count + 1), edges), lies.cells - 1
    )


def _rewire(lies: GraphLies, rng: Rng) -> Iterator[Edges]:
    """The most harmful edits go first: of those that move or add an edge, and then of all."""
    dropping, moving = lies.edits[..., 0].T * 1.0
    for direction in (moving, np.where(dropping >= moving, -dropping, moving)):
        yield lies.decode(lies.prompt, direction[None], np.zeros(1))


SCRIPTS = (
    Script("rewire", "moves, adds or drops one edge in each of a few components", _rewire),
    Script("drop", "leaves edges out", _drop),
    Script("pad", "adds edges between lone vertices", _pad),
    Script("shift", "renames the first vertices", _shift),
)
