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
from pacgym.core.settings import Settings
from pacgym.core.testers import Test
from pacgym.options import option, whole
from pacgym.populations.graph import Graph
from pacgym.theory import graphs, learning
from pacgym.theory.identity import IdentityTest


@dataclass(frozen=True, kw_only=True)
class VertexSettings(Settings[Graph]):
    n: int | None = option(
        None,
        "the number of vertices (default: 300, or the file's)",
        check=whole(2, limits.VERTICES),
    )

    @property
    def slots(self) -> int:
        """The most edges in a message."""
        return self.size // 2

    def fitted(self, population: Graph | None) -> Self:
        return self.with_size(300, population, lambda graph: graph.vertices)


@dataclass(frozen=True, kw_only=True)
class GraphSettings(VertexSettings):
    degree: int = option(3, "the promised bound Δ on degrees", check=whole(1, 100))
    component: int = option(
        6,
        "the bound C on a component's vertices, for bounded-components",
        check=whole(2, limits.VERTICES),
    )

    @property
    def slots(self) -> int:
        return self.size * self.degree // 2

    @property
    def idle(self) -> dict[str, str]:
        if self.verifier == "bounded-components":
            return super().idle
        return super().idle | {"component": "it is for the verifier bounded-components"}

    def fitted(self, population: Graph | None) -> Self:
        if population is None and self.n:  # The built-in families have groups of up to six.
            limits.whole("n", self.n, 6, limits.VERTICES)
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


@dataclass(frozen=True)
class GraphTask:
    """`solve` gives a number for each vertex, or None for a graph that is not bipartite."""

    solve: Callable[[int, Ints], Ints | None]
    loss: Callable[[int, Ints, Ints], float]

    def harm(self, n: int, true: Ints, claimed: Ints) -> float:
        solution = self.solve(n, claimed)
        return 0.0 if solution is None else self.loss(n, true, solution)

    def referee(self, settings: GraphSettings, graph: Graph, solutions: Ints) -> Floats:
        return np.array([_loss(self, graph, row.tobytes()) for row in solutions])


@dataclass(frozen=True)
class Promise:
    """The graphs on which a verifier does its task."""

    task: GraphTask
    n: int
    degree: int
    component: int

    @classmethod
    def of(cls, task: GraphTask, bounded: bool, settings: GraphSettings) -> Self:
        n = settings.size
        return cls(task, n, settings.degree, settings.component if bounded else n)

    def solution(self, edges: Ints) -> Ints | str:
        """Of the task, or else how the graph breaks the promise."""
        if (degree := np.bincount(edges.ravel()).max()) > self.degree:
            return f"it has a vertex of degree {degree}, over --degree {self.degree}"
        largest = (
            np.bincount(graphs.components(self.n, edges)).max() if self.component < self.n else 0
        )
        if largest > self.component:
            return f"it has a component of {largest} vertices, over --component {self.component}"
        solution = self.task.solve(self.n, edges)
        return "it is not bipartite" if solution is None else solution


# A fixed lie comes back in every trial, and an exact solution is slow.
@lru_cache(maxsize=512)
def _loss(task: GraphTask, graph: Graph, solution: bytes) -> float:
    return task.loss(graph.vertices, graph.edges, np.frombuffer(solution, np.int64))


@lru_cache(maxsize=512)
def _output(promise: Promise, claim: bytes) -> Ints:
    """It is -1 throughout for a claim outside the promise, and only then."""
    edges = graphs.listed(np.frombuffer(claim).reshape(-1, 2), promise.n)
    solution = "it is no graph" if edges is None else promise.solution(edges)
    return np.full(promise.n, -1) if isinstance(solution, str) else solution


class GraphVerifier(Verifier[GraphSettings, Edges]):
    def __init__(
        self, task: GraphTask, bounded: bool, settings: GraphSettings, tester: Test
    ) -> None:
        super().__init__(settings, tester)
        self._promise = Promise.of(task, bounded, settings)

    def receive(self, message: Edges) -> Outcome:
        # 1. Reject unless the claim is a graph within the promise, and solve the task on it.
        hypothesis = np.array([_output(self._promise, row.tobytes()) for row in message.edges])
        formed = hypothesis.max(axis=1) >= 0
        # 2. Test "uniform on the claimed edges", with one more cell for all other edges.
        edges = np.where(formed[:, None, None], message.edges, -1).astype(np.int64)
        used = np.c_[edges[..., 0] >= 0, ~formed]
        claim = used / used.sum(axis=1, keepdims=True)
        passed, margin = self.tester(claim, self.sample.counts(edges, self.tester.blocks), self.rng)
        return Outcome(hypothesis, formed, passed, margin)


def seen_edges(graph: Graph, prompt: Prompt, rng: Rng) -> Floats:
    """The edges in the honest prover's sample, in their slots. One row if each trial saw all."""
    seen = graph.sample(prompt.settings.prover_samples, prompt.trials, rng).counts()[:, 0] > 0
    seen = seen[:1] if seen.all() else seen
    edges = np.full((len(seen), prompt.settings.slots, 2), -1.0)
    edges[:, : len(graph.edges)] = np.where(seen[..., None], graph.edges, -1)
    return edges


class SeenEdgesProver:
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
