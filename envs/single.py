"""One episode at a time."""

from typing import Any

from gymnasium import Env
from gymnasium.error import ResetNeeded

from pacgym.arrays import Floats
from pacgym.core.registry import GameChoice
from pacgym.core.roles import Prompt
from pacgym.core.setup import Setup
from pacgym.envs.episodes import Episodes, checked, pick_one
from pacgym.envs.vector import METADATA, CloudPickled, ProverVectorEnv, reset_options
from pacgym.errors import InputError

_NOT_FOR_ONE = (
    "autoreset_mode",
    "copy",
    "observation_mode",
    "max_episode_steps",
    "disable_env_checker",
)


class ProverEnv(CloudPickled, Env[Floats, Floats]):
    """One lane of `ProverVectorEnv`, which describes the spaces and the options.

    It leaves the options to such an env, and steps without its bookkeeping of lanes.
    """

    metadata = dict(METADATA)  # noqa: RUF012

    def __init__(self, game: GameChoice, render_mode: str | None = None, **options: Any) -> None:
        if given := [name for name in _NOT_FOR_ONE if name in options]:
            raise InputError(f"{given[0]} is for a vector env or Gymnasium's wrappers, not one env")
        self._lane = ProverVectorEnv(game, render_mode=render_mode, **options)
        self._episode: Episodes | None = None
        self._over = True
        self._forget_openings()
        self.render_mode = render_mode
        self.observation_space = self._lane.single_observation_space
        self.action_space = self._lane.single_action_space

    def _forget_openings(self) -> None:
        self._openings: dict[int, Floats] = {}
        self._blank = Prompt(self.setup.settings, 1)

    @property
    def setup(self) -> Setup:
        return self._lane.setup

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        if options:
            self._lane.change_population(**reset_options(options))
            self._forget_openings()
        lane, rng = self._lane, self.np_random
        which = pick_one(len(lane.lies), rng)
        episode = Episodes.alone(lane.setup, lane.lies[which], rng)
        self._episode, self._over = episode, False
        # Where the verifier shows nothing first, all episodes on a population open alike.
        if episode.prompt != self._blank:
            self._seen = episode.observe()[0]
        elif which in self._openings:
            self._seen = self._openings[which]
        else:
            self._seen = self._openings[which] = episode.observe()[0]
        return self._seen.copy(), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        if (episode := self._episode) is None or self._over:
            raise ResetNeeded("call reset before step, and again when an episode has ended")
        episode.play(checked(action, self._lane.single_action_space.shape)[None])
        if episode.result is None:
            self._seen = episode.observe()[0]
        self._over = bool(episode.ended)
        if not self._over:
            return self._seen.copy(), 0.0, False, False, {}
        info = {key: values.item() for key, values in episode.info().items()}
        reward = float(info["is_success"])
        if self._lane.shaped:
            reward = episode.reward(True, self.np_random).item()
        return self._seen.copy(), reward, True, False, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self._episode is None:
            raise ResetNeeded("call reset before render")
        return self._episode.scene(0).frame(self.render_mode)
