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
from pacgym.envs.attack_log import Recorder
from pacgym.envs.episodes import INFO
from pacgym.envs.vector import ProverVectorEnv
from pacgym.errors import InputError


class VecEnvAdapter(VecEnv):
    """All lanes are one env: they have one seed, and the same options and attributes.

    It gives `Monitor`'s statistics itself, since `VecMonitor` would take a fifth of the time.
    """

    def __init__(
        self, game: GameChoice, num_envs: int, seed: int | None = None, **options: Any
    ) -> None:
        if given := {"autoreset_mode", "copy"} & {*options}:
            raise InputError(f"sb3_vec_env takes no {min(given)}: it needs the default")
        spec = gymnasium.registry.get(str(game).removeprefix("pacgym:"))
        options = {"game": game} | (spec.kwargs if spec else {}) | options
        self.env = env = ProverVectorEnv(num_envs=num_envs, **options)
        self._start = time.time()
        self._lengths = np.zeros(env.num_envs, int)
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        self._seeds[0] = seed

    def reset(self) -> VecEnvObs:
        seed = self._seeds[0]
        options = self._options
        self._reset_seeds()
        self._reset_options()
        if len({*map(repr, options)}) > 1:
            raise InputError("give all lanes the same options")
        self._lengths[:] = 0
        return self.env.reset(seed=seed, options=options[0])[0]

    def step_async(self, actions: Floats) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        seen, reward, terminated, truncated, info = self.env.step(self._actions)
        done = terminated | truncated
        seconds = round(time.time() - self._start, 6)
        self._lengths += 1
        infos: list[dict[str, object]] = [{"TimeLimit.truncated": False} for _ in done]
        for lane in np.flatnonzero(done).tolist():
            own = infos[lane]
            own["terminal_observation"] = info["final_obs"][lane]
            # Only an episode's last step has a reward.
            own["episode"] = {"r": reward.item(lane), "l": self._lengths.item(lane), "t": seconds}
            if terminated[lane]:
                own |= {key: info[key].item(lane) for key in INFO}
            else:
                own["TimeLimit.truncated"] = True
        self._lengths[done] = 0
        return seen, reward.astype(np.float32), done, infos

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> list[Floats | None]:
        return list(self.env.render() or [None] * self.num_envs)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[object]:
        return [getattr(self.env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        self.env_method("__setattr__", attr_name, value, indices=indices)

    def env_method(
        self, method_name: str, *args: object, indices: VecEnvIndices = None, **keywords: object
    ) -> list[object]:
        if {*self._get_indices(indices)} != {*range(self.num_envs)}:
            raise InputError("the lanes are one env, so this cannot be done to only some of them")
        return [getattr(self.env, method_name)(*args, **keywords)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]


class RecordVecEnv(Recorder, VecEnvWrapper):
    def _stepper(self) -> object:
        inner = self.venv.unwrapped
        return inner.env if isinstance(inner, VecEnvAdapter) else inner

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        _, _, done, infos = step = self.venv.step_wait()
        for lane in np.flatnonzero(done).tolist():
            self._count(lane, infos[lane])
        return step
