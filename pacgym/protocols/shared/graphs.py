"""Example 2.7: the prover sends a graph; the verifier tests its edges, then solves a task on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from pacgym import limits
from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.game import Guarantee
from pacgym.core.message import Message, bounded
from pacgym.core.roles import Outcome, Prompt, Verifier
from pacgym.core.settings import Settings, sized
from pacgym.options import option
from pacgym.populations.graph import Graph
from pacgym.theory import graphs, learning
from pacgym.theory.identity import IdentityTest


@dataclass(frozen=True, kw_only=True)
class VertexSettings(Settings):
    n: int | None = option(None, "the number of vertices (default: 300, or the file's)")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_given("n", limits.whole, 2, limits.VERTICES)

    @property
    def slots(self) -> int:
        """The most edges in a message."""
        return self.size // 2

    def fitted(self, population: Any) -> Self:
        return replace(self, n=sized("n", self.n, 300, population, lambda graph: graph.vertices))


@dataclass(frozen=True, kw_only=True)
class GraphSettings(VertexSettings):
    degree: int = option(3, "the promised bound Δ on degrees")
    component: int = option(6, "the bound C on a component's vertices, for bounded-components")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("degree", limits.whole, 1, 100)
        self._check("component", limits.whole, 2, limits.VERTICES)

    @property
    def slots(self) -> int:
        return self.size * self.degree // 2

    @property
    def idle(self) -> dict[str, str]:
        if self.verifier == "bounded-components":
            return super().idle
        return super().idle | {"component": "it is for the verifier bounded-components"}

    def fitted(self, population: Any) -> Self:
        if population is None:  # The built-in families are made of groups of up to six.
            self._check_given("n", limits.whole, 6, limits.VERTICES)
        return super().fitted(population)


@dataclass(frozen=True, eq=False)
class Edges(Message):
    edges: Floats = bounded(-1, lambda s: s.n - 1, lambda s: (s.slots, 2), whole=True)
    """Pairs of vertices. A slot that is not used holds (-1, -1)."""

    @classmethod
    def read(cls, raw: object, settings: Any, trials: int) -> Self:
        """A bare list of edges may leave out the unused slots."""
        if isinstance(raw, list | np.ndarray) and np.ndim(np.array(raw, dtype=object)) == 2:
            raw = [*raw, *[(-1, -1)] * (settings.slots - len(raw))]
        return super().read(raw, settings, trials)


def by_row(function: Callable[[Any], Any], rows: Floats | Ints) -> list[Any]:
    """`function` of each row, called once for each distinct one."""
    seen: dict[bytes, Any] = {}
    for row in rows:
        if (key := row.tobytes()) not in seen:
            seen[key] = function(row)
    return [seen[row.tobytes()] for row in rows]


@dataclass(frozen=True)
class Task:
    """`solve` gives a number for each vertex, or None for a graph outside the promise."""

    solve: Callable[[int, Ints], Ints | None]
    loss: Callable[[int, Ints, Ints], float]

    def referee(self, settings: GraphSettings, graph: Graph, solutions: Ints) -> Floats:
        return np.array(by_row(lambda row: _loss(self, graph, row.tobytes()), solutions))


# A fixed lie comes back in every chunk of trials, and an exact solution is slow.
@lru_cache(maxsize=512)
def _loss(task: Task, graph: Graph, solution: bytes) -> float:
    return task.loss(graph.vertices, graph.edges, np.frombuffer(solution, np.int64))


@lru_cache(maxsize=512)
def _solve(task: Task, n: int, edges: bytes) -> Ints | None:
    return task.solve(n, np.frombuffer(edges, np.int64).reshape(-1, 2))


def breach(settings: GraphSettings, edges: Ints, *, bounded: bool) -> str | None:
    """How a graph breaks the promise on degrees or, if `bounded`, on components."""
    if (degree := np.bincount(edges.ravel()).max()) > settings.degree:
        return f"it has a vertex of degree {degree}, over --degree {settings.degree}"
    largest = np.bincount(graphs.components(settings.size, edges)).max() if bounded else 0
    if largest > settings.component:
        return f"it has a component of {largest} vertices, over --component {settings.component}"
    return None


class GraphVerifier(Verifier):
    def __init__(self, settings: GraphSettings, tester: Any, task: Task, bounded: bool) -> None:
        super().__init__(settings, tester)
        self._task, self._bounded = task, bounded

    def receive(self, message: Edges) -> Outcome:
        # 1. Reject unless the claim is a graph within the promise, and solve the task on it.
        solutions = by_row(self._solution, message.edges)
        formed = np.array([each is not None for each in solutions])
        blank = np.full(self.settings.n, -1)
        hypothesis = np.array([blank if each is None else each for each in solutions])
        # 2. Test "uniform on the claimed edges", with one more cell for all other edges.
        edges = np.where(formed[:, None, None], message.edges, -1).astype(np.int64)
        used = np.pad(edges[..., 0] >= 0, ((0, 0), (0, 1)))
        used[~formed, -1] = True
        claim = used / used.sum(axis=1, keepdims=True)
        passed, margin = self.tester(claim, self.sample.counts(edges, self.tester.blocks), self.rng)
        return Outcome(hypothesis, formed, passed, margin)

    def _solution(self, slots: Floats) -> Ints | None:
        edges = slots[(slots != -1).any(axis=1)]
        if not graphs.simple(edges, self.settings.n):
            return None
        whole = edges.astype(np.int64)
        if breach(self.settings, whole, bounded=self._bounded):
            return None
        return _solve(self._task, self.settings.n, whole.tobytes())


def seen_edges(graph: Graph, prompt: Prompt, rng: Rng) -> Floats:
    """The edges in the honest prover's sample, in their slots. One row if each trial saw all."""
    seen = graph.sample(prompt.settings.prover_samples, prompt.trials, rng).counts()[:, 0] > 0
    seen = seen[:1] if seen.all() else seen
    edges = np.full((len(seen), prompt.settings.slots, 2), -1.0)
    edges[:, : len(graph.edges)] = np.where(seen[..., None], graph.edges, -1)
    return edges


class Collector:
    """The honest prover: it sends every edge that it has seen."""

    def respond(self, population: Graph, prompt: Prompt, rng: Rng) -> Edges:
        return Edges(seen_edges(population, prompt, rng))


def guarantee(settings: GraphSettings, *, bounded: bool) -> Guarantee:
    cells, failure = settings.slots + 1, settings.delta / 2
    distance = settings.epsilon * (2 / (3 * settings.component * settings.degree) if bounded else 1)
    proven = Guarantee.of_test(
        IdentityTest(cells, distance, distance / math.sqrt(cells), failure),
        learning.coupon_budget(settings.slots, failure),
        lambda samples: learning.coupon_failure(settings.slots, samples),
    )
    # These losses are not continuous in TV, so the printed protocol has no bound on soundness.
    return proven if bounded else replace(proven, soundness=lambda samples: None)
