"""One episode at a time."""

from typing import Any

from gymnasium import Env
from gymnasium.error import ResetNeeded

from pacgym.arrays import Floats, Json, Record
from pacgym.core.registry import GameChoice
from pacgym.core.roles import Prompt
from pacgym.envs import spaces
from pacgym.envs.base import METADATA, NO_EPISODE, GameEnv
from pacgym.envs.episodes import INFO, Episodes


class ProverEnv(GameEnv, Env[Floats, Floats]):
    """One lane of `ProverVectorEnv`, which describes the spaces and the options."""

    metadata = dict(METADATA)  # noqa: RUF012
    _episode: Episodes | None = None

    def __init__(self, game: GameChoice, render_mode: str | None = None, **options: Any) -> None:
        super().__init__(game, render_mode, **options)
        self.observation_space, self.action_space = spaces.boxes(self.lies[0])
        self._openings: dict[object, Floats] = {}

    def reset(
        self, *, seed: int | None = None, options: Record | None = None
    ) -> tuple[Floats, Json]:
        super().reset(seed=seed)
        if options:
            self._apply(options)
            self._openings.clear()
        self._episode = episode = Episodes.alone(self.setup, self.lies, self.np_random)
        # Where the verifier shows nothing first, all episodes on a population open alike.
        key = episode.lies if episode.match.prompt == Prompt(self.setup.settings, 1) else None
        if key is None or key not in self._openings:
            self._openings[key] = episode.observe()[0]
        self._seen = self._openings[key]
        return self._seen.copy(), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, Json]:
        if (episode := self._episode) is None or episode.ended:
            raise ResetNeeded(NO_EPISODE)
        episode.play(spaces.checked(action, self.action_space.shape)[None])
        if episode.result is None:
            self._seen = episode.observe()[0]
        if not episode.ended:
            return self._seen.copy(), 0.0, False, False, {}
        reward, *told = episode.outcome(self._shaped)[:, 0].tolist()
        info = {key: kind(value) for (key, kind), value in zip(INFO.items(), told, strict=True)}
        return self._seen.copy(), reward, True, False, info

    def render(self) -> Any:
        if self.render_mode and self._episode is None:
            raise ResetNeeded(NO_EPISODE)
        return self.render_mode and self._episode and self._episode.frame(0, self.render_mode)
