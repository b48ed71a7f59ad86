"""The rules of `perfect-matching`."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.game import Guarantee
from pacgym.core.roles import Outcome, Prompt, Verifier
from pacgym.errors import InputError
from pacgym.populations.graph import Graph
from pacgym.protocols.shared.graphs import Edges, VertexSettings, seen_edges
from pacgym.theory import learning


@dataclass(frozen=True, kw_only=True)
class PerfectSettings(VertexSettings):
    def fitted(self, population: Graph | None) -> Self:
        fitted = super().fitted(population)
        if fitted.size % 2 or fitted.size < 4:
            raise InputError(f"n must be even and at least 4, not {fitted.size}")
        return fitted


class PerfectVerifier(Verifier[PerfectSettings, Edges]):
    def receive(self, message: Edges) -> Outcome:
        # 1. Reject unless the claim holds every vertex exactly once.
        vertices = np.arange(self.settings.size)
        ends = np.sort(message.edges.reshape(len(message.edges), -1), axis=1)
        formed = np.asarray((ends == vertices).all(axis=1))
        edges = np.where(formed[:, None, None], message.edges, -1).astype(np.int64)
        # 2. Accept if and only if it holds every sampled edge.
        missing = self.sample.counts(edges)[:, 0, -1]
        return Outcome(edges, formed, missing == 0, 2.0 * missing)


def excess_loss(settings: PerfectSettings, graph: Graph, edges: Ints) -> Floats:
    return 2 * (graph.places(edges) == settings.slots).sum(axis=1) / settings.size


class CompletingProver:
    """The honest prover: the edges that it has seen, and the other vertices paired in order."""

    def respond(self, population: Graph, prompt: Prompt, rng: Rng) -> Edges:
        edges = seen_edges(population, prompt, rng)
        for row in np.flatnonzero((edges < 0).any(axis=(1, 2))):
            unseen = edges[row, :, 0] < 0
            edges[row, unseen] = np.sort(population.edges[unseen].ravel()).reshape(-1, 2)
        return Edges(edges)


def guarantee(settings: PerfectSettings) -> Guarantee:
    return Guarantee(
        max(2, math.ceil(math.log(1 / settings.delta) / settings.epsilon)),
        learning.coupon_budget(settings.slots, settings.delta),
        lambda samples: (1 - settings.epsilon) ** samples,
        lambda samples, own: learning.coupon_failure(settings.slots, own),
    )
