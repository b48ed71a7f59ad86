"""The vector env behind the interface of Stable-Baselines3."""

import time
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from pacgym.arrays import Floats
from pacgym.core.registry import GameChoice
from pacgym.envs.attack_log import AttackLog
from pacgym.envs.episodes import INFO_TYPES
from pacgym.envs.vector import ProverVectorEnv
from pacgym.errors import InputError

__all__ = ["Recording", "VecEnv", "make"]


def make(game: GameChoice, num_envs: int, seed: int | None = None, **options: Any) -> VecEnv:
    if given := [name for name in ("autoreset_mode", "copy") if name in options]:
        raise InputError(f"sb3_vec_env takes no {given[0]}: Stable-Baselines3 needs the default")
    if isinstance(game, str) and game.removeprefix("pacgym:") in gymnasium.registry:
        options = gymnasium.spec(game.removeprefix("pacgym:")).kwargs | options
        game = options.pop("game", game)
    lanes = _Lanes(ProverVectorEnv(game, num_envs, **options))
    if seed is not None:
        lanes.seed(seed)
    return lanes


class _Lanes(VecEnv):
    """All lanes are one env: they have one seed, and the same options and attributes.

    It gives `Monitor`'s statistics itself, since `VecMonitor` would take a fifth of the time.
    """

    def __init__(self, env: ProverVectorEnv) -> None:
        self.env, self._start = env, time.time()
        self._lengths = np.zeros(env.num_envs, np.int64)
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> VecEnvObs:
        seed, options = self._seeds[0], self._options
        self._reset_seeds()
        self._reset_options()
        if any(repr(each) != repr(options[0]) for each in options):
            raise InputError("give all lanes the same options")
        self._lengths[:] = 0
        self._returns = np.zeros(self.num_envs)
        return self.env.reset(seed=seed, options=options[0])[0]

    def step_async(self, actions: Floats) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        seen, reward, terminated, truncated, info = self.env.step(self._actions)
        done, seconds = terminated | truncated, round(time.time() - self._start, 6)
        self._lengths += 1
        self._returns += reward
        lengths, returns, ended = (
            self._lengths.tolist(),
            self._returns.tolist(),
            terminated.tolist(),
        )
        self._lengths[done], self._returns[done] = 0, 0
        columns = {key: info[key].tolist() for key in INFO_TYPES if key in info}
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": False} for _ in ended]
        for lane in np.flatnonzero(done).tolist():
            own = infos[lane]
            own["terminal_observation"] = info["final_obs"][lane]
            own["TimeLimit.truncated"] = not ended[lane]
            own["episode"] = {"r": returns[lane], "l": lengths[lane], "t": seconds}
            for key in columns if ended[lane] else ():
                own[key] = columns[key][lane]
        return seen, reward.astype(np.float32), done, infos

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> list[Any]:
        return list(self.env.render() or [None] * self.num_envs)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._require_all(indices)
        setattr(self.env, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        self._require_all(indices)
        return [getattr(self.env, method_name)(*args, **keywords)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _require_all(self, indices: VecEnvIndices) -> None:
        if {*self._get_indices(indices)} != {*range(self.num_envs)}:
            raise InputError("the lanes are one env, so this cannot be done to only some of them")


class Recording(VecEnvWrapper):
    """What `RecordAttacks` needs to wrap a `VecEnv`."""

    _log: AttackLog

    def _wrap(self, env: VecEnv) -> tuple[object, int, object]:
        VecEnvWrapper.__init__(self, env)
        inner = env.unwrapped
        stepping = inner.env if isinstance(inner, _Lanes) else inner
        return env.get_attr("setup", 0)[0], env.num_envs, stepping

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        _, _, done, infos = step = self.venv.step_wait()
        for lane in np.flatnonzero(done).tolist():
            self._log.add(lane, infos[lane])
        return step
