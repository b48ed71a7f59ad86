"""The game `perfect-matching` (Example 2.8): the graph is promised to be a perfect matching."""

from pacgym.core.game import Game, Script, VerifierSpec
from pacgym.populations.graph import PERFECT, Graph
from pacgym.protocols.perfect_matching.lies import CycleLies, cycle
from pacgym.protocols.perfect_matching.protocol import (
    CompletingProver,
    PerfectSettings,
    PerfectVerifier,
    excess_loss,
    guarantee,
)
from pacgym.protocols.shared.edge_moves import EdgeMoves
from pacgym.protocols.shared.graphs import Edges
from pacgym.protocols.shared.readers import read_graph
from pacgym.theory import learning

GAME = Game(
    name="perfect-matching",
    summary="The prover claims a perfect matching; the verifier looks for an edge that it lacks.",
    settings=PerfectSettings,
    message=Edges,
    population=Graph,
    families=PERFECT,
    read_population=read_graph,
    verifiers=(
        VerifierSpec(
            "paper",
            "Example 2.8: accepts a perfect matching that holds all ⌈ln(1/δ)/ε⌉ sampled edges",
            PerfectVerifier,
            guarantee,
            objection=lambda s, g: None if (g.degrees == 1).all() else "it is no perfect matching",
            discreet=True,
        ),
    ),
    honest=CompletingProver(),
    referee=excess_loss,
    lies=CycleLies,
    moves=EdgeMoves,
    scripts=(Script("cycle", "the fewest wrong edges that do harm: the best attack", cycle),),
    learn_alone=lambda s: learning.coupon_budget(s.slots, s.delta),
    training_steps=150_000,
    training_samples=lambda s: round(1.5 / s.epsilon),
    trial_cost=lambda s: 5,
)
