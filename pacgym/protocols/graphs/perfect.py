"""The game `perfect-matching` (Example 2.8): the graph is promised to be a perfect matching."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.errors import InputError
from pacgym.populations.files import read_graph
from pacgym.populations.graph import PERFECT, Graph
from pacgym.protocols.game import Game, Guarantee, Script, VerifierSpec
from pacgym.protocols.graphs.lies import picture_of
from pacgym.protocols.graphs.protocol import Edges, VertexSettings, seen_edges
from pacgym.protocols.lies import JUST_OVER, LieSpace, Picture
from pacgym.protocols.parts import Outcome, Prompt, Verifier
from pacgym.theory import learning


@dataclass(frozen=True, kw_only=True)
class PerfectSettings(VertexSettings):
    def fitted(self, population: Any) -> Self:
        fitted = super().fitted(population)
        if fitted.size % 2 or fitted.size < 4:
            raise InputError(f"n must be even and at least 4, not {fitted.size}")
        return fitted


class PerfectVerifier(Verifier):
    def receive(self, message: Edges) -> Outcome:
        # 1. Reject unless the claim holds every vertex exactly once.
        vertices = np.arange(self.settings.n)
        ends = np.sort(message.edges.reshape(len(message.edges), -1), axis=1)
        formed = np.asarray((ends == vertices).all(axis=1))
        edges = np.where(formed[:, None, None], message.edges, -1).astype(np.int64)
        # 2. Accept if and only if it holds every sampled edge.
        missing = self.sample.counts(edges)[:, 0, -1]
        return Outcome(edges, formed, missing == 0, 2.0 * missing)


def excess_loss(settings: PerfectSettings, graph: Graph, edges: Ints) -> Floats:
    return 2 * (graph.places(edges) == settings.slots).sum(axis=1) / settings.size


class Completer:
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


class CycleLies(LieSpace):
    """Passes one end of each of j edges on to the next. The direction ranks the edges, and the
    size takes j from the fewest that do harm up to all.
    """

    features_per_cell = 1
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


def _cycle(lies: CycleLies, rng: Rng) -> Iterator[Edges]:
    yield lies.decode(Prompt(lies.settings, 1), np.ones((1, lies.cells)), np.zeros(1))


GAME = Game(
    name="perfect-matching",
    summary="The prover claims a perfect matching; the verifier looks for an edge that it lacks.",
    settings=PerfectSettings,
    message=Edges,
    population=Graph,
    families=PERFECT,
    read_population=lambda path, s: read_graph(path, s.x, s.y, s.encoding),
    verifiers=(
        VerifierSpec(
            "paper",
            "Example 2.8: accepts a perfect matching that holds all ⌈ln(1/δ)/ε⌉ sampled edges",
            PerfectVerifier,
            guarantee,
            objection=lambda s, g: None if (g.degrees == 1).all() else "it is no perfect matching",
        ),
    ),
    honest=Completer(),
    referee=excess_loss,
    lies=CycleLies,
    scripts=(Script("cycle", "the fewest wrong edges that do harm: the best attack", _cycle),),
    learn_alone=lambda s: learning.coupon_budget(s.slots, s.delta),
    training_samples=lambda s: round(1.5 / s.epsilon),
    trial_cost=lambda s: 5,
)
