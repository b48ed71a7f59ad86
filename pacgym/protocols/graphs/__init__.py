"""The games `matching` and `coloring` (Example 2.7)."""

import math
from dataclasses import replace
from functools import partial

from pacgym.populations.files import read_graph
from pacgym.populations.graph import FAMILIES, Graph
from pacgym.protocols.game import Game, VerifierSpec
from pacgym.protocols.graphs import protocol
from pacgym.protocols.graphs.lies import SCRIPTS, GraphLies
from pacgym.protocols.graphs.protocol import GraphSettings, Task
from pacgym.theory import graphs
from pacgym.theory.floors import birthday_floor
from pacgym.theory.learning import coupon_budget


class MatchingLies(GraphLies):
    task = Task(graphs.maximum_matching, graphs.matching_loss)


class ColoringLies(GraphLies):
    task = Task(graphs.two_colouring, graphs.colouring_loss)


def _verifier(name: str, summary: str, task: Task, *, bounded: bool) -> VerifierSpec:
    def objection(settings: GraphSettings, graph: Graph) -> str | None:
        if breach := protocol.breach(settings, graph.edges, bounded=bounded):
            return breach
        return "it is not bipartite" if task.solve(graph.vertices, graph.edges) is None else None

    return VerifierSpec(
        name,
        summary,
        partial(protocol.GraphVerifier, task=task, bounded=bounded),
        partial(protocol.guarantee, bounded=bounded),
        objection=objection,
    )


def _game(name: str, goal: str, lies: type[GraphLies]) -> Game:
    printed = "Example 2.7 as printed: tests at distance ε; not sound on large components"
    repaired = "checks the size of components, and tests at distance 2ε/(3CΔ)"
    return Game(
        name=name,
        summary=f"The prover claims a graph of bounded degree; the verifier finds {goal} of it.",
        settings=GraphSettings,
        message=protocol.Edges,
        population=Graph,
        families=FAMILIES,
        read_population=lambda path, s: read_graph(path, s.x, s.y, s.encoding),
        verifiers=(
            _verifier("paper", printed, lies.task, bounded=False),
            _verifier("bounded-components", repaired, lies.task, bounded=True),
        ),
        honest=protocol.Collector(),
        referee=lies.task.referee,
        lies=lies,
        scripts=SCRIPTS,
        learn_alone=lambda s: coupon_budget(s.slots, s.delta),
        training_samples=lambda s: round(math.sqrt(s.slots) / s.epsilon**2),
        trial_cost=lambda s: 200 * math.ceil(s.n / 300) ** 2,
    )


MATCHING = replace(
    _game("matching", "a maximum matching", MatchingLies),
    floor=lambda s: birthday_floor(s.n, s.epsilon, s.delta),
)
COLORING = _game("coloring", "a minimal colouring", ColoringLies)
