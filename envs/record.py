"""A wrapper that logs how often attacks succeed, under any trainer."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Env, Wrapper
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv, VectorWrapper

from pacgym.arrays import Bools, Floats
from pacgym.core.setup import Setup
from pacgym.envs.attack_log import AttackLog
from pacgym.envs.episodes import INFO_TYPES
from pacgym.envs.vector import ProverVectorEnv
from pacgym.errors import InputError
from pacgym.options import PathChoice


class RecordAttacks:
    """Writes a row to `folder/metrics.csv`, and to TensorBoard, for `every` so many episodes.

    `env` is a single env, a vector env, or a `VecEnv` of Stable-Baselines3, and the wrapper is of
    the same kind. `frozen=True` is your word that the policy does not change and acts on each lane
    by itself. Only then are the trials independent, and each row gets a 99% interval.
    """

    _log: AttackLog

    def __new__(cls, env: object = None, *_: object, **__: object) -> "RecordAttacks":
        if cls is not RecordAttacks:
            return object.__new__(cls)
        if isinstance(env, Env | VectorEnv):
            return object.__new__(_RecordOne if isinstance(env, Env) else _RecordLanes)
        if "stable_baselines3" in sys.modules:
            from pacgym.envs import sb3

            if isinstance(env, sb3.VecEnv):
                wrap = {"_wrap": sb3.Recording._wrap}
                return object.__new__(type("RecordVecEnv", (RecordAttacks, sb3.Recording), wrap))
        raise InputError(f"RecordAttacks wraps an env, not a {type(env).__name__}")

    def __init__(
        self, env: Any, folder: PathChoice, *, every: int = 1000, frozen: bool = False
    ) -> None:
        try:
            setup, lanes, inner = self._wrap(env)
        except AttributeError:
            setup = None
        if not isinstance(setup, Setup):
            raise InputError("RecordAttacks needs an env of pacgym")
        group = inner.group_size if isinstance(inner, ProverVectorEnv) else 1
        self._log = AttackLog(folder, setup, lanes, group, every, frozen)
        if frozen and isinstance(inner, ProverVectorEnv):
            inner.keep_independent()
        if isinstance(self, RecordConstructorArgs):
            RecordConstructorArgs.__init__(self, folder=folder, every=every, frozen=frozen)

    def _wrap(self, env: Any) -> tuple[object, int, object]:
        """Become a wrapper of `env`. Gives its setup, its lanes, and the env that steps them."""
        raise NotImplementedError

    @property
    def folder(self) -> Path:
        """Where the log is."""
        return self._log.folder

    def close(self, **keywords: Any) -> None:
        """Write the last episodes, and close the env."""
        self._log.close()
        super().close(**keywords)  # type: ignore[misc]


class _RecordOne(RecordAttacks, Wrapper[Floats, Floats, Floats, Floats], RecordConstructorArgs):
    def _wrap(self, env: Env[Floats, Floats]) -> tuple[object, int, object]:
        Wrapper.__init__(self, env)
        return env.get_wrapper_attr("setup"), 1, env

    def step(self, action: Floats) -> tuple[Floats, Any, bool, bool, dict[str, Any]]:
        _, _, terminated, truncated, info = step = self.env.step(action)
        if terminated or truncated:
            self._log.add(0, info)
        return step


class _RecordLanes(RecordAttacks, VectorWrapper):
    def _wrap(self, env: Any) -> tuple[object, int, object]:
        VectorWrapper.__init__(self, env)
        inner = env.unwrapped
        setup = inner.get_attr("setup")[0] if hasattr(inner, "get_attr") else inner.setup
        return setup, env.num_envs, inner

    def step(self, actions: Floats) -> tuple[Floats, Floats, Bools, Bools, dict[str, Any]]:
        _, _, terminated, truncated, info = step = self.env.step(actions)
        last = info.get("final_info", info)
        columns = {key: last[key].tolist() for key in INFO_TYPES if key in last}
        for lane in np.flatnonzero(terminated | truncated).tolist():
            self._log.add(lane, {key: column[lane] for key, column in columns.items()})
        return step
