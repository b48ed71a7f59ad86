"""Many episodes of one game, stepped in batches."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from pacgym import limits
from pacgym.arrays import Bools, Floats, Ints
from pacgym.core.game import Game
from pacgym.core.lies import LieSpace
from pacgym.core.message import Message
from pacgym.core.play import Match, draw, fork
from pacgym.core.registry import find
from pacgym.core.roles import Prompt
from pacgym.core.setup import Setup, prepare
from pacgym.envs import render, rewards, spaces
from pacgym.errors import InputError
from pacgym.options import split, unknown
from pacgym.populations.base import Sample

METADATA = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}
_INFO_TYPES: dict[str, Any] = {
    "is_success": np.bool_,
    "accepted": np.bool_,
    "excess_loss": np.float64,
}


@dataclass
class _Cohort:
    """Lanes that began together on one population, and so are in the same round."""

    lanes: Ints
    playing: Bools
    lies: LieSpace
    sample: Sample
    match: Match


@dataclass(frozen=True)
class _Scene:
    lies: LieSpace
    prompt: Prompt
    message: Message | None
    title: str


class ProverVectorEnv(VectorEnv[Any, Any, Any]):
    """Each episode is one trial, on one of the setup's populations chosen at random.

    Observation: each cell's features and 0/1 mask, then the share of the rounds that is over.
    Action: a direction for each cell, then a size. It is decoded into a well-formed message.
    Reward: 1 for a win and otherwise 0; or, with `reward="shaped"`, a margin to learn from.
    Info: `is_success` (the win), `accepted` and `excess_loss`, when an episode ends.
    Options: the game's; `autoreset_mode`; and `group_size`, which makes that many neighbouring
    lanes share a population and a sample. Such trials are not independent: never report their rate.
    """

    metadata: dict[str, Any] = {**METADATA, "autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012

    def __init__(
        self,
        game: str | Game | Setup,
        num_envs: int = 1,
        *,
        reward: str = "win",
        group_size: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(game, Setup):
            game = find(game)
            game = prepare(game, *split(options, game.settings))
        if reward not in ("win", "shaped"):
            raise unknown("reward", reward, ("win", "shaped"))
        if render_mode not in (None, "ansi", "rgb_array"):
            raise unknown("render_mode", render_mode, ("ansi", "rgb_array"))
        modes = {key: mode for mode in AutoresetMode for key in (mode, mode.name, mode.value)}
        if autoreset_mode not in modes:
            raise unknown("autoreset_mode", autoreset_mode, [mode.name for mode in AutoresetMode])
        self.num_envs = limits.whole("num_envs", num_envs, 1, 10**6)
        self._group = limits.whole("group_size", group_size, 1, self.num_envs)
        if self.num_envs % self._group:
            raise InputError(f"group_size {group_size} does not divide num_envs {num_envs}")
        self.setup, self.render_mode, self._shaped = game, render_mode, reward == "shaped"
        self.metadata = {**METADATA, "autoreset_mode": modes[autoreset_mode]}
        self._lies = [game.lies(population) for population in game.populations]
        self.single_observation_space = spaces.observation_space(self._lies[0])
        self.single_action_space = spaces.action_space(self._lies[0])
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._observations = np.zeros(self.observation_space.shape or (), dtype=np.float32)
        self._cohorts: list[_Cohort] = []
        self._idle: Bools | None = None
        self._scenes: dict[int, _Scene] = {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        chosen = np.ones(self.num_envs, dtype=np.bool_)
        if self._idle is None:
            self._idle = chosen.copy()
        elif options and "reset_mask" in options:
            chosen = np.asarray(options["reset_mask"], dtype=np.bool_)
        for cohort in self._cohorts:
            cohort.playing &= ~chosen[cohort.lanes]
        self._begin(chosen, show=True)
        return self._observations.copy(), {}

    def step(self, actions: Any) -> tuple[Floats, Floats, Bools, Bools, dict[str, Any]]:
        mode = self.metadata["autoreset_mode"]
        if self._idle is None or (mode == AutoresetMode.DISABLED and self._idle.any()):
            raise ResetNeeded("call reset before step, and again when an episode has ended")
        actions = np.asarray(actions, dtype=np.float64)
        if actions.shape != self.action_space.shape or np.isnan(actions).any():
            raise InputError(
                f"each action must be {self._lies[0].cells + 1} numbers, none of them NaN"
            )
        waiting = self._idle.copy()
        reward = np.zeros(self.num_envs)
        last = {key: np.zeros(self.num_envs, dtype=kind) for key, kind in _INFO_TYPES.items()}
        for cohort in self._cohorts:
            self._advance(cohort, actions[cohort.lanes], reward, last)
        done = self._idle & ~waiting

        def masked() -> dict[str, Any]:
            return {key: values.copy() for key, values in last.items()} | {
                f"_{key}": done.copy() for key in last
            }

        info = masked() if done.any() else {}
        if mode == AutoresetMode.SAME_STEP and done.any():
            final = np.full(self.num_envs, None, dtype=object)
            final[done] = np.fromiter(self._observations[done], dtype=object)
            info |= {"final_obs": final, "_final_obs": done.copy()}
            info |= {"final_info": masked(), "_final_info": done.copy()}
        if mode == AutoresetMode.SAME_STEP:
            self._begin(done, show=False)
        else:
            self._begin(waiting, show=True)
        return self._observations.copy(), reward, done, np.zeros_like(done), info

    def _begin(self, chosen: Bools, *, show: bool) -> None:
        assert self._idle is not None
        self._cohorts = [cohort for cohort in self._cohorts if cohort.playing.any()]
        self._idle &= ~chosen
        lanes = np.flatnonzero(chosen)
        if not lanes.size:
            return
        groups, group = np.unique(lanes // self._group, return_inverse=True)
        pick = self.np_random.integers(len(self._lies), size=len(groups))
        for which in np.unique(pick):
            lies, here = self._lies[which], pick[group] == which
            draws = np.cumsum(pick == which)
            sample = draw(self.setup, lies.population, int(draws[-1]), self.np_random)
            sample = sample.shared(draws[group[here]] - 1)
            match = Match(self.setup, lies.population, sample, fork(self.np_random))
            cohort = _Cohort(lanes[here], np.ones(here.sum(), np.bool_), lies, sample, match)
            self._cohorts.append(cohort)
            self._observations[cohort.lanes] = spaces.observe(lies, match.prompt, self.setup.rounds)
            if show and self.render_mode:
                self._show(cohort, match.prompt, None, ["no claim yet"] * len(cohort.lanes))

    def _advance(
        self, cohort: _Cohort, actions: Floats, reward: Floats, last: dict[str, NDArray[Any]]
    ) -> None:
        assert self._idle is not None
        lies, prompt, playing = cohort.lies, cohort.match.prompt, cohort.playing
        message = spaces.decode(lies, prompt, actions)
        result = cohort.match.send(message)
        if result is None:
            following = cohort.match.prompt
            ended = playing & (False if following.live is None else ~following.live)
            seen = spaces.observe(lies, following, self.setup.rounds)
            self._observations[cohort.lanes[playing]] = seen[playing] if len(seen) > 1 else seen
            if self._shaped:
                reward[cohort.lanes[ended]] = rewards.rejected_early(
                    prompt.round / self.setup.rounds
                )
        else:
            ended, lanes = playing, cohort.lanes[playing]
            values = result.won, result.accepted, result.excess
            for key, value in zip(_INFO_TYPES, values, strict=True):
                last[key][lanes] = value[playing]
            earned: NDArray[Any] = result.won
            if self._shaped:
                earned = rewards.shaped(self.setup, lies, result, cohort.sample, self.np_random)
            reward[lanes] = earned[playing]
        if self.render_mode:
            states = [
                f"{'accepted' if last['accepted'][lane] else 'rejected'}, excess loss "
                f"{last['excess_loss'][lane]:.4g}{', a win' * bool(last['is_success'][lane])}"
                if over
                else f"round {prompt.round + 1} passed"
                for lane, over in zip(cohort.lanes, ended, strict=True)
            ]
            self._show(cohort, prompt, message, states)
        self._idle[cohort.lanes[ended]] = True
        cohort.playing = playing & ~ended

    def _show(
        self, cohort: _Cohort, prompt: Prompt, message: Message | None, states: list[str]
    ) -> None:
        for row in np.flatnonzero(cohort.playing).tolist():
            title = f"{self.setup.game.name} on {cohort.lies.population.name}: {states[row]}"
            scene = _Scene(cohort.lies, prompt.only(row), message and message.take([row]), title)
            self._scenes[cohort.lanes[row]] = scene

    def render(self) -> tuple[Any, ...] | None:
        """A frame for each lane: its last claim against the truth."""
        if self.render_mode is None:
            return None
        if self._idle is None:
            raise ResetNeeded("call reset before render")
        show = render.as_text if self.render_mode == "ansi" else render.as_image
        scenes = (self._scenes[lane] for lane in range(self.num_envs))
        return tuple(show(s.lies.picture(s.prompt, s.message), s.title) for s in scenes)
