"""A gym for attacking statistical verifiers. Importing it registers the environments."""

import gymnasium

from pacgym.core.game import Game
from pacgym.core.registry import GAMES
from pacgym.core.usercode import batched
from pacgym.errors import InputError, UserCodeError
from pacgym.lab.audit.audit import assert_holds, audit
from pacgym.lab.audit.replay import replay
from pacgym.lab.catalogue.conformance import check_game
from pacgym.lab.catalogue.listing import Budget, budget, games
from pacgym.lab.delegation.prove import Proof, prove
from pacgym.lab.delegation.verify import Verification, verify
from pacgym.lab.frontier.frontier import frontier
from pacgym.lab.reports.report import report
from pacgym.lab.results import Frontier, Report, Sweep, Training
from pacgym.lab.sweeps.sweep import sweep
from pacgym.lab.training.train import train
from pacgym.populations.categorical import Categorical
from pacgym.populations.graph import Graph
from pacgym.populations.line import Line
from pacgym.protocols.builtin import BUILT_IN
from pacgym.protocols.statistical_query.algorithm import algorithm

__version__ = "0.1.0"

__all__ = [
    "Budget",
    "Categorical",
    "Frontier",
    "Graph",
    "InputError",
    "Line",
    "Proof",
    "Report",
    "Sweep",
    "Training",
    "UserCodeError",
    "Verification",
    "algorithm",
    "assert_holds",
    "audit",
    "batched",
    "budget",
    "check_game",
    "frontier",
    "games",
    "prove",
    "register",
    "replay",
    "report",
    "sweep",
    "train",
    "verify",
]


def register(game: Game) -> None:
    """Make a game known by its name and its env id, in this process."""
    if GAMES.setdefault(game.name, game) is not game:
        raise InputError(f"there is already a game called {game.name}")
    if game.env_id not in gymnasium.registry:
        gymnasium.register(
            game.env_id,
            entry_point="pacgym.envs:ProverEnv",
            vector_entry_point="pacgym.envs:ProverVectorEnv",
            kwargs={"game": game.name},
        )


for _game in BUILT_IN:
    register(_game)
