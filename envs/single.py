"""One episode at a time."""

from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.vector import AutoresetMode

from pacgym.arrays import Floats
from pacgym.core.registry import GameChoice
from pacgym.core.setup import Setup
from pacgym.envs.vector import METADATA, ProverVectorEnv, reset_options
from pacgym.errors import InputError

_NOT_FOR_ONE = (
    "autoreset_mode",
    "copy",
    "observation_mode",
    "max_episode_steps",
    "disable_env_checker",
)


class ProverEnv(Env[Floats, Floats]):
    """The one-lane view of `ProverVectorEnv`, which describes the spaces and the options."""

    metadata = dict(METADATA)  # noqa: RUF012

    def __init__(self, game: GameChoice, render_mode: str | None = None, **options: Any) -> None:
        if given := [name for name in _NOT_FOR_ONE if name in options]:
            raise InputError(f"{given[0]} is for a vector env or Gymnasium's wrappers, not one env")
        self._lane = ProverVectorEnv(
            game, autoreset_mode=AutoresetMode.DISABLED, render_mode=render_mode, **options
        )
        self.render_mode = render_mode
        self.observation_space = self._lane.single_observation_space
        self.action_space = self._lane.single_action_space

    def __setstate__(self, state: dict[str, object]) -> None:
        """The lane is pickled by itself, which parts its generator from ours."""
        vars(self).update(state)
        if self._np_random is not None:
            self._np_random = self._lane.np_random

    @property
    def setup(self) -> Setup:
        return self._lane.setup

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._lane.np_random = self.np_random
        return self._lane.reset(options=reset_options(options))[0][0], {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        observation, reward, done, _, info = self._lane.step(np.asarray(action)[None])
        plain = {key: value[0].item() for key, value in info.items() if not key.startswith("_")}
        return observation[0], float(reward[0]), bool(done[0]), False, plain

    def render(self) -> Any:
        frames = self._lane.render()
        return frames and frames[0]
