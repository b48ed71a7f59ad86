"""Any game as a Gymnasium environment. The agent is the prover."""

import importlib.util
from typing import TYPE_CHECKING, Any

from pacgym.core.registry import GameChoice
from pacgym.envs.record import RecordAttacks
from pacgym.envs.single import ProverEnv
from pacgym.envs.vector import ProverVectorEnv
from pacgym.errors import InputError

if TYPE_CHECKING:
    from pettingzoo import AECEnv
    from stable_baselines3.common.vec_env import VecEnv

__all__ = ["ProverEnv", "ProverVectorEnv", "RecordAttacks", "pettingzoo_env", "sb3_vec_env"]


def pettingzoo_env(game: GameChoice, **options: Any) -> "AECEnv":
    """A game whose `prover` and `verifier` are both agents, in PettingZoo's AEC interface.

    The options are the game's, and `honest`: the share of episodes with an honest claim.
    """
    if importlib.util.find_spec("pettingzoo") is None:
        raise InputError('pettingzoo_env needs PettingZoo: install the extra "pettingzoo"')
    from pacgym.envs.zoo import TwoAgentEnv

    return TwoAgentEnv(game, **options)


def sb3_vec_env(game: GameChoice, num_envs: int, **options: Any) -> "VecEnv":
    """The vector env as a `VecEnv` of Stable-Baselines3. `game` may also be an env id."""
    if importlib.util.find_spec("stable_baselines3") is None:
        raise InputError('sb3_vec_env needs Stable-Baselines3: install the extra "sb3"')
    from pacgym.envs.sb3 import VecEnvAdapter

    return VecEnvAdapter(game, num_envs, **options)
