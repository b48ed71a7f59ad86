"""The game `matching` (Example 2.7): the verifier finds a maximum matching of the claim."""

from dataclasses import replace

from pacgym.protocols.shared.graph_game import graph_game
from pacgym.protocols.shared.graph_lies import GraphLies
from pacgym.protocols.shared.graphs import GraphTask
from pacgym.theory import graphs
from pacgym.theory.floors import birthday_floor


class MatchingLies(GraphLies):
    task = GraphTask(graphs.maximum_matching, graphs.matching_loss)


GAME = replace(
    graph_game("matching", "a maximum matching", MatchingLies),
    floor=lambda s: birthday_floor(s.n, s.epsilon, s.delta),
)
