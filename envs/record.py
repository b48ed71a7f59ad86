"""A wrapper that logs how often attacks succeed, under any trainer."""

import sys
from abc import ABC
from typing import Any

import numpy as np
from gymnasium import Env, Wrapper
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv, VectorWrapper

from pacgym.arrays import Floats
from pacgym.envs.attack_log import Recorder
from pacgym.envs.episodes import INFO
from pacgym.errors import InputError
from pacgym.options import PathChoice


class RecordAttacks(ABC):  # noqa: B024
    """Writes a row to `folder/metrics.csv`, and to TensorBoard, for `every` so many episodes.

    `env` is a single env, a vector env, or a `VecEnv` of Stable-Baselines3, and the wrapper is of
    the same kind. `frozen=True` is your word that the policy does not change and acts on each lane
    by itself. Only then are the trials independent, and each row gets a 99% interval.
    The wrapper's `folder` says where the log is, and closing it writes the last episodes.
    """

    def __new__(
        cls, env: object, folder: PathChoice, *, every: int = 1000, frozen: bool = False
    ) -> Any:
        kinds: dict[type, type[Recorder]] = {Env: _RecordOne, VectorEnv: _RecordLanes}
        if "stable_baselines3" in sys.modules:  # Otherwise no env is one of its, and it is slow.
            from stable_baselines3.common.vec_env import VecEnv

            from pacgym.envs.sb3 import RecordVecEnv

            kinds[VecEnv] = RecordVecEnv
        for kind, wrapper in kinds.items():
            if isinstance(env, kind):
                return wrapper(env, folder, every, frozen)
        raise InputError(f"RecordAttacks wraps an env, not a {type(env).__name__}")


RecordAttacks.register(Recorder)


class _RecordOne(Recorder, Wrapper[Floats, Floats, Floats, Floats], RecordConstructorArgs):
    def __init__(self, env: object, folder: PathChoice, every: int, frozen: bool) -> None:
        super().__init__(env, folder, every, frozen)
        RecordConstructorArgs.__init__(self, folder=folder, every=every, frozen=frozen)

    def step(self, action: Floats) -> Any:
        _, _, terminated, truncated, info = step = self.env.step(action)
        if terminated or truncated:
            self._count(0, info)
        return step


class _RecordLanes(Recorder, VectorWrapper):
    def step(self, actions: Floats) -> Any:
        _, _, terminated, truncated, info = step = self.env.step(actions)
        last = info.get("final_info", info)
        for lane in np.flatnonzero(terminated | truncated).tolist():
            self._count(lane, {key: last[key][lane] for key in INFO if key in last})
        return step
