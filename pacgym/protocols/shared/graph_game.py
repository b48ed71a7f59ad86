"""A game in which the verifier solves a task on a claimed graph (Example 2.7)."""

import math
from functools import partial

from pacgym.core.game import Game, VerifierSpec
from pacgym.populations.graph import FAMILIES, Graph
from pacgym.protocols.shared.edge_moves import EdgeMoves
from pacgym.protocols.shared.graph_lies import SCRIPTS, GraphLies
from pacgym.protocols.shared.graphs import (
    Edges,
    GraphSettings,
    GraphTask,
    GraphVerifier,
    Promise,
    SeenEdgesProver,
    guarantee,
)
from pacgym.protocols.shared.readers import read_graph
from pacgym.theory.learning import coupon_budget


def _verifier(name: str, summary: str, task: GraphTask, *, bounded: bool) -> VerifierSpec:
    def objection(settings: GraphSettings, graph: Graph) -> str | None:
        found = Promise.of(task, bounded, settings).solution(graph.edges)
        return found if isinstance(found, str) else None

    return VerifierSpec(
        name,
        summary,
        partial(GraphVerifier, task, bounded),
        partial(guarantee, bounded=bounded),
        objection=objection,
        discreet=True,
    )


def graph_game(name: str, goal: str, lies: type[GraphLies]) -> Game:
    printed = "Example 2.7 as printed: tests at distance ε; not sound on large components"
    repaired = "checks the size of components, and tests at distance 2ε/(3CΔ)"
    return Game(
        name=name,
        summary=f"The prover claims a graph of bounded degree; the verifier finds {goal} of it.",
        settings=GraphSettings,
        message=Edges,
        population=Graph,
        families=FAMILIES,
        read_population=read_graph,
        verifiers=(
            _verifier("paper", printed, lies.task, bounded=False),
            _verifier("bounded-components", repaired, lies.task, bounded=True),
        ),
        honest=SeenEdgesProver(),
        referee=lies.task.referee,
        lies=lies,
        scripts=SCRIPTS,
        moves=EdgeMoves,
        learn_alone=lambda s: coupon_budget(s.slots, s.delta),
        training_samples=lambda s: round(math.sqrt(s.slots) / s.epsilon**2),
        trial_cost=lambda s: 50 * math.ceil(s.n / 300) ** 2,
        version=1,
    )
