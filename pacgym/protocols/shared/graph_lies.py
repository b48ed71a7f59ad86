"""Lies about a graph, and the scripts that make them."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.game import Script
from pacgym.core.lies import JUST_OVER, LieSpace, Picture
from pacgym.core.roles import Prompt
from pacgym.populations.graph import Graph
from pacgym.protocols.shared.graphs import Edges, Task
from pacgym.theory import graphs
from pacgym.theory.numerics import least


def picture_of(graph: Graph, message: Edges | None) -> Picture:
    """Each vertex's true edges, against the claimed ones at it that are true."""
    axes = "vertex", "true edges, and those claimed"
    if message is None:
        return Picture(1.0 * graph.degrees, None, *axes)
    claimed = message.edges[0][(message.edges[0] != -1).any(axis=1)]
    if not graphs.simple(claimed, graph.vertices):
        return Picture(1.0 * graph.degrees, None, *axes, "The claim is malformed: it is no graph.")
    true, said = (
        {*map(tuple, np.sort(each).astype(int).tolist())} for each in (graph.edges, claimed)
    )
    kept = np.bincount(np.array(list(true & said), dtype=int).ravel(), minlength=graph.vertices)

    def listed(edges: set[tuple[int, ...]]) -> str:
        shown = ", ".join(f"{a}–{b}" for a, b in sorted(edges)[:3])
        return f"{len(edges):,} edge(s)" + (
            f" ({shown}{', …' * (len(edges) > 3)})" if edges else ""
        )

    words = f"The claim leaves out {listed(true - said)} and makes up {listed(said - true)}."
    return Picture(1.0 * graph.degrees, 1.0 * kept, *axes, words)


class GraphLies(LieSpace):
    """Leaves out the edges at the vertices that the direction ranks highest, until that harms."""

    features_per_cell, centred = 3, True
    task: ClassVar[Task]
    population: Graph

    @property
    def cells(self) -> int:
        return self.population.vertices

    @property
    def most_harm(self) -> float:
        """An upper bound: the worst output depends on the task."""
        return 1.0

    @cached_property
    def _features(self) -> Floats:
        graph = self.population
        size = np.bincount(graph.components)[graph.components]
        columns = graph.degrees / self.settings.degree, 1 / size, np.linspace(-1, 1, self.cells)
        return np.stack(columns, axis=-1)[None]

    def features(self, prompt: Prompt) -> Floats:
        return self._features

    def message(self, edges: Ints) -> Edges:
        return Edges.read(edges, self.settings, 1)

    def harm(self, edges: Ints) -> float:
        solution = self.task.solve(self.cells, edges)
        return (
            0.0 if solution is None else self.task.loss(self.cells, self.population.edges, solution)
        )

    def barely(self, edited: Callable[[int], Ints], most: int, goal: float = 0) -> Edges:
        """The claim with about the fewest of up to `most` edits that does harm."""
        goal = max(goal, self.settings.epsilon) + JUST_OVER
        count = least(lambda count: count >= most or self.harm(edited(count)) > goal)
        return self.message(edited(min(count, most)))

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Edges:
        edges, found = self.population.edges, []
        for row, more in zip(direction, size, strict=True):
            order = edges[np.argsort(-row[edges].max(axis=1), kind="stable")]
            # Each try costs two exact solutions, so the steps are coarse.
            goal, count = self.settings.epsilon * (1 + more), 0
            while (
                row.any()
                and count < len(edges) - 1
                and (not count or self.harm(order[count:]) <= goal + JUST_OVER)
            ):
                count = min(len(edges) - 1, math.ceil(1.5 * max(count, goal * self.cells)))
            found.append(self.message(order[count:]))
        return Edges.join(found)

    def picture(self, prompt: Prompt, message: Edges | None) -> Picture:
        return picture_of(self.population, message)


def _drop(lies: GraphLies, rng: Rng) -> Iterator[Edges]:
    edges = lies.population.edges
    yield lies.barely(lambda count: edges[count:], len(edges) - 1)


def _pad(lies: GraphLies, rng: Rng) -> Iterator[Edges]:
    """The birthday bound's attack: the sample holds no edge that the claim lacks."""
    edges, lone = lies.population.edges, np.flatnonzero(lies.population.degrees == 0)
    extra = lone[: len(lone) // 2 * 2].reshape(-1, 2)
    if len(extra):
        yield lies.barely(lambda count: np.concatenate([edges, extra[:count]]), len(extra))


def _shift(lies: GraphLies, rng: Rng) -> Iterator[Edges]:
    def rotated(count: int) -> Ints:
        edges = lies.population.edges
        return np.where(edges <= count, (edges + 1) % (count + 1), edges)

    yield lies.barely(rotated, lies.cells - 1)


def _best_rewiring(lies: GraphLies, edges: Ints, rng: Rng) -> tuple[float, Ints]:
    """The most harm from moving one end of one edge of a component, and the component after it.

    An end moves to a leaf or one step on, which changes the parity of what lies beyond.
    """
    names, local = np.unique(edges, return_inverse=True)
    n, local = len(names), local.reshape(-1, 2)
    degree = np.bincount(local.ravel())
    at_leaf = np.flatnonzero((degree[local] == 1).any(axis=1))[:2]
    best = 0.0, edges
    for edge in {*at_leaf, len(local) // 2, *rng.integers(len(local), size=3)}:
        for stays, moves in (local[edge], local[edge, ::-1]):
            onward = local[(local == moves).any(axis=1)].ravel()
            for end in {*np.flatnonzero(degree == 1)[[0, -1] * bool(len(at_leaf))], *onward}:
                edited = local.copy()
                edited[edge] = stays, end
                if degree[end] < lies.settings.degree and graphs.simple(1.0 * edited, n):
                    solution = lies.task.solve(n, edited)
                    harm = 0 if solution is None else n * lies.task.loss(n, local, solution)
                    best = max(best, (harm, names[edited]), key=lambda pair: pair[0])
    return best


def _rewire(lies: GraphLies, rng: Rng) -> Iterator[Edges]:
    graph, found, total = lies.population, [], 0.0
    owner = graph.components[graph.edges[:, 0]]
    lowest, sizes = np.unique(owner, return_counts=True)
    for component in lowest[np.argsort(-sizes, kind="stable")]:
        edges = graph.edges[owner == component]
        if total <= (lies.settings.epsilon + JUST_OVER) * lies.cells:
            harm, edges = _best_rewiring(lies, edges, rng)
            total += harm
        found.append(edges)
    yield lies.message(np.concatenate(found))


SCRIPTS = (
    Script("rewire", "moves one edge in each of a few components", _rewire),
    Script("drop", "leaves edges out", _drop),
    Script("pad", "adds edges between lone vertices", _pad),
    Script("shift", "renames the first vertices", _shift),
)
