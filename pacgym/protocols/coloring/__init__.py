"""The game `coloring` (Example 2.7): the verifier finds a minimal colouring of the claim."""

from pacgym.protocols.shared.graph_game import graph_game
from pacgym.protocols.shared.graph_lies import GraphLies
from pacgym.protocols.shared.graphs import GraphTask
from pacgym.theory import graphs


class ColoringLies(GraphLies):
    task = GraphTask(graphs.two_colouring, graphs.colouring_loss)


GAME = graph_game("coloring", "a minimal colouring", ColoringLies)
