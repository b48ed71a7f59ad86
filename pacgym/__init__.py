"""A gym for attacking statistical verifiers. Importing it registers the environments."""

import gymnasium

from pacgym.errors import InputError, UserCodeError
from pacgym.lab.audit import assert_holds, audit, replay
from pacgym.lab.catalogue import Budget, budget, games
from pacgym.lab.results import Report, Training
from pacgym.lab.train import train
from pacgym.populations.categorical import Categorical
from pacgym.populations.line import Line
from pacgym.protocols.registry import GAMES
from pacgym.protocols.usercode import batched

__version__ = "0.1.0"

__all__ = [
    "Budget",
    "Categorical",
    "InputError",
    "Line",
    "Report",
    "Training",
    "UserCodeError",
    "assert_holds",
    "audit",
    "batched",
    "budget",
    "games",
    "replay",
    "train",
]

for _game in GAMES.values():
    gymnasium.register(
        _game.env_id,
        entry_point="pacgym.envs:ProverEnv",
        vector_entry_point="pacgym.envs:ProverVectorEnv",
        kwargs={"game": _game.name},
    )
