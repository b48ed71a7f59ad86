"""A gym for attacking statistical verifiers. Importing it registers the environments."""

import contextlib

from pacgym import parts
from pacgym.agents.policy import policy
from pacgym.core.checks import batched, scored
from pacgym.core.game import BUILT_IN_GAMES, Game, env_id
from pacgym.core.registry import GAMES, installed
from pacgym.envs.registration import register_env
from pacgym.errors import InputError, UserCodeError
from pacgym.lab.audit.audit import assert_holds, audit
from pacgym.lab.audit.replay import replay
from pacgym.lab.bench.bench import bench
from pacgym.lab.bench.scores import Benchmark
from pacgym.lab.catalogue.conformance import check_game
from pacgym.lab.catalogue.listing import Budget, budget, games
from pacgym.lab.delegation.prove import Proof, prove
from pacgym.lab.delegation.verify import Verification, verify
from pacgym.lab.frontier.frontier import frontier
from pacgym.lab.hardening.harden import harden
from pacgym.lab.reports.compare import compare
from pacgym.lab.reports.comparison import Comparison
from pacgym.lab.reports.report import report
from pacgym.lab.results import Frontier, Report, Sweep, Training
from pacgym.lab.sweeps.sweep import sweep
from pacgym.lab.tasks.catalogue import Task, tasks
from pacgym.lab.trained import load
from pacgym.lab.training.train import train
from pacgym.populations.categorical import Categorical
from pacgym.populations.graph import Graph
from pacgym.populations.line import Line
from pacgym.protocols.builtin import BUILT_IN
from pacgym.protocols.statistical_query.algorithm import algorithm

__version__ = "0.1.0"

__all__ = [
    "Benchmark",
    "Budget",
    "Categorical",
    "Comparison",
    "Frontier",
    "Graph",
    "InputError",
    "Line",
    "Proof",
    "Report",
    "Sweep",
    "Task",
    "Training",
    "UserCodeError",
    "Verification",
    "algorithm",
    "assert_holds",
    "audit",
    "batched",
    "bench",
    "budget",
    "check_game",
    "compare",
    "frontier",
    "games",
    "harden",
    "load",
    "parts",
    "policy",
    "prove",
    "register",
    "replay",
    "report",
    "scored",
    "sweep",
    "tasks",
    "train",
    "verify",
]


def register(game: Game) -> None:
    """Make a game known by its name and its env id, in this process."""
    if GAMES.get(game.name, game) is not game:
        raise InputError(f"there is already a game called {game.name}")
    register_env(game.env_id, game.name)
    GAMES[game.name] = game


for _game in BUILT_IN:
    BUILT_IN_GAMES[_game.name] = _game
    register(_game)
for _name in installed():
    # A package that offers a game under a name that is taken must not stop pacgym from starting.
    with contextlib.suppress(InputError):
        register_env(env_id(_name), _name)
