"""Many episodes of one game, stepped in batches."""

import pickle
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.utils.passive_env_checker import check_action_space, check_observation_space
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray

from pacgym import limits
from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.lies import LieSpace
from pacgym.core.message import Message
from pacgym.core.play import Match, draw, fork
from pacgym.core.registry import GameChoice
from pacgym.core.roles import Prompt
from pacgym.core.setup import Setup, configure, named_family, prepare
from pacgym.envs import render, rewards, spaces
from pacgym.errors import InputError
from pacgym.options import unknown
from pacgym.populations.base import Population, Sample

METADATA = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}
_INFO_TYPES: dict[str, Any] = {
    "is_success": np.bool_,
    "accepted": np.bool_,
    "excess_loss": np.float64,
}
_COLUMNS = ("x", "y", "encoding")
# Past this many bytes, lanes that ended on one observation share it, read-only, in `final_obs`.
_COPIED_BYTES = 2**26


def reset_options(options: dict[str, Any] | None, *more: str) -> dict[str, Any]:
    """Those that `reset` can use. Any other gets a warning."""
    options = options or {}
    known = ["population", *(_COLUMNS if "population" in options else ()), *more]
    for name in options:
        if name not in known:
            warnings.warn(f"reset ignores an {unknown('option', name, known)}", stacklevel=3)
    return {name: value for name, value in options.items() if name in known}


def _warn(setup: Setup) -> None:
    for warning in setup.warnings:
        warnings.warn(warning, stacklevel=4)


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


class CloudPickled:
    """Its state may hold a user's lambdas and local classes, which pickle itself refuses."""

    def __getstate__(self) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))


class ProverVectorEnv(CloudPickled, VectorEnv[Any, Any, Any]):
    """Each episode is one trial, on one of the setup's populations chosen at random.

    Observation: each cell's features and 0/1 mask, then the share of the rounds that is over.
    Action: a direction for each cell, then a size. It is decoded into a well-formed message.
    Reward: 1 for a win and otherwise 0; or, with `reward="shaped"`, a margin to learn from.
    Info: `is_success` (the win), `accepted` and `excess_loss`, when an episode ends.
    Options: the game's; those of Gymnasium's `make` and `SyncVectorEnv`; and `group_size`, which
    makes that many neighbouring lanes share a population and a sample. Such trials are not
    independent: never report their rate.
    """

    metadata: dict[str, Any] = {**METADATA, "autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012

    def __init__(
        self,
        game: GameChoice | Setup,
        num_envs: int = 1,
        *,
        reward: str = "win",
        group_size: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,
        copy: bool = True,
        observation_mode: str = "same",
        **options: Any,
    ) -> None:
        if not isinstance(game, Setup):
            (game,) = configure(game, options)
            assert isinstance(game, Setup)
            _warn(game)
            if options.get("prover_samples") is not None:
                warnings.warn("prover_samples has no effect: the agent is the prover", stacklevel=2)
        elif options:
            raise InputError(
                f"a Setup has its options already, so it cannot take {', '.join(options)}"
            )
        # All lanes have one space, so the two modes agree.
        if observation_mode not in ("same", "different"):
            raise unknown("observation_mode", observation_mode, ("same", "different"))
        self._most_steps = None
        if max_episode_steps not in (None, -1):
            self._most_steps = limits.whole("max_episode_steps", max_episode_steps, 1, 2**63)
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
        self.render_mode, self._shaped = render_mode, reward == "shaped"
        self.metadata = {**METADATA, "autoreset_mode": modes[autoreset_mode]}
        self._use(game)
        self._columns = {name: getattr(game.settings, name) for name in _COLUMNS}
        self.single_observation_space = spaces.observation_space(self._lies[0])
        self.single_action_space = spaces.action_space(self._lies[0])
        if disable_env_checker is False:
            check_observation_space(self.single_observation_space)
            check_action_space(self.single_action_space)
        self.observation_space = spaces.batched(self.single_observation_space, self.num_envs)
        self.action_space = spaces.batched(self.single_action_space, self.num_envs)
        # A row for each lane. Lanes that see the same hold one array between them.
        self._seen = np.empty(self.num_envs, dtype=object)
        self._buffer = None if copy else np.empty(self.observation_space.shape, np.float32)
        self._own_rngs: dict[int, Rng] = {}
        self._cohorts: list[_Cohort] = []
        self._idle: Bools | None = None
        self._scenes: dict[int, _Scene] = {}

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Floats, dict[str, Any]]:
        """With a list of seeds, each lane plays as a single env with its seed would.

        The option `population` holds for all episodes that begin from now on.
        """
        options = reset_options(options, "reset_mask")
        chosen = np.asarray(options.pop("reset_mask", [True] * self.num_envs), dtype=np.bool_)
        if chosen.shape != (self.num_envs,):
            raise InputError(f"reset_mask must be {self.num_envs} booleans, one for each lane")
        rngs = self._seeded(seed) if isinstance(seed, Sequence | np.ndarray) else None
        if options:
            self._change_population(**options)
        if self._idle is None:
            chosen = np.ones(self.num_envs, dtype=np.bool_)
            self._idle = chosen.copy()
        if rngs is not None:
            self._own_rngs |= {lane: rng for lane, rng in rngs.items() if chosen[lane]}
        elif seed is not None and not isinstance(seed, Sequence):
            super().reset(seed=seed)
            self._own_rngs = {lane: rng for lane, rng in self._own_rngs.items() if not chosen[lane]}
        for cohort in self._cohorts:
            cohort.playing &= ~chosen[cohort.lanes]
        self._begin(chosen, show=True)
        return self._observations(), {}

    def _seeded(self, seeds: Sequence[int | None]) -> dict[int, Rng]:
        if len(seeds) != self.num_envs:
            raise InputError(f"a list of seeds must have {self.num_envs}, not {len(seeds)}")
        if self._group > 1:
            raise InputError("lanes share their draws under group_size, so give one seed for all")
        return {
            lane: seeding.np_random(limits.whole("seed", seed, 0, 2**128))[0]
            for lane, seed in enumerate(seeds)
            if seed is not None
        }

    def _change_population(self, population: Any, **columns: Any) -> None:
        """A table is read by the columns that were named last."""
        game, columns = self.setup.game, self._columns | columns
        no_file = named_family(game, population) or isinstance(population, Population | None)
        read = {"x": None, "y": None} if no_file else columns
        setup = prepare(game, replace(self.setup.given, population=population, **read))
        setup = replace(setup, origin=self.setup.origin)
        if (
            spaces.observation_space(setup.lies(setup.populations[0]))
            != self.single_observation_space
        ):
            raise InputError(f"{setup.populations[0].name} does not fit this env's spaces")
        _warn(setup)
        self._use(setup)
        self._columns = columns

    def _use(self, setup: Setup) -> None:
        self.setup, self._lies = setup, [setup.lies(each) for each in setup.populations]

    def _see(self, lanes: Ints, seen: Floats) -> None:
        """`seen` has a row for each of these lanes, or one for all."""
        self._seen[lanes] = np.fromiter(seen, dtype=object, count=len(seen))

    def _observations(self) -> Floats:
        flat = None if self._buffer is None else self._buffer.reshape(-1)
        return np.concatenate(self._seen.tolist(), out=flat).reshape(self.num_envs, -1)

    def _final_observations(self, done: Bools) -> NDArray[np.object_]:
        rows = self._seen[done]
        if len(rows) * rows[0].nbytes <= _COPIED_BYTES:
            own = iter(np.concatenate(rows.tolist()).reshape(len(rows), -1))
        else:
            own = (np.broadcast_to(row, row.shape) for row in rows)
        final = np.full(self.num_envs, None, dtype=object)
        final[done] = np.fromiter(own, dtype=object, count=len(rows))
        return final

    def step(self, actions: Any) -> tuple[Floats, Floats, Bools, Bools, dict[str, Any]]:
        mode = self.metadata["autoreset_mode"]
        if self._idle is None or (mode == AutoresetMode.DISABLED and self._idle.any()):
            raise ResetNeeded("call reset before step, and again when an episode has ended")
        if getattr(actions, "dtype", None) != np.float32:
            actions = np.asarray(actions, dtype=np.float64)
        actions = np.asarray(actions)
        if actions.shape != self.action_space.shape or np.isnan(actions).any():
            raise InputError(
                f"each action must be {self._lies[0].cells + 1} numbers, none of them NaN"
            )
        waiting = self._idle.copy()
        reward = np.zeros(self.num_envs)
        last = {key: np.zeros(self.num_envs, dtype=kind) for key, kind in _INFO_TYPES.items()}
        terminated, truncated = np.zeros((2, self.num_envs), dtype=np.bool_)
        # The comprehension leaves no name that would keep a finished cohort's arrays in memory.
        for ended, cut in [self._advance(each, actions, reward, last) for each in self._cohorts]:
            terminated[ended], truncated[cut] = True, True
        done = terminated | truncated
        self._idle |= done

        def masked() -> dict[str, Any]:
            if not terminated.any():
                return {}
            return {key: values.copy() for key, values in last.items()} | {
                f"_{key}": terminated.copy() for key in last
            }

        info = masked()
        if mode == AutoresetMode.SAME_STEP and done.any():
            info |= {"final_obs": self._final_observations(done), "_final_obs": done.copy()}
            info |= {"final_info": masked(), "_final_info": done.copy()}
        if mode == AutoresetMode.SAME_STEP:
            self._begin(done, show=False)
        else:
            self._begin(waiting, show=True)
        return self._observations(), reward, terminated, truncated, info

    def _begin(self, chosen: Bools, *, show: bool) -> None:
        assert self._idle is not None
        self._cohorts = [cohort for cohort in self._cohorts if cohort.playing.any()]
        self._idle &= ~chosen
        together = chosen.copy()
        for lane, rng in self._own_rngs.items():
            if chosen[lane]:
                together[lane] = False
                self._draw(np.array([lane]), rng, show)
        if together.any():
            self._draw(np.flatnonzero(together), self.np_random, show)

    def _draw(self, lanes: Ints, rng: Rng, show: bool) -> None:
        groups, group = np.unique(lanes // self._group, return_inverse=True)
        pick = rng.integers(len(self._lies), size=len(groups))
        for which in np.unique(pick):
            lies, here = self._lies[which], pick[group] == which
            draws = np.cumsum(pick == which)
            sample = draw(self.setup, lies.population, int(draws[-1]), rng)
            sample = sample.shared(draws[group[here]] - 1)
            match = Match(self.setup, lies.population, sample, fork(rng))
            cohort = _Cohort(lanes[here], np.ones(here.sum(), np.bool_), lies, sample, match)
            self._cohorts.append(cohort)
            self._see(cohort.lanes, spaces.observe(lies, match.prompt, self.setup.rounds))
            if show and self.render_mode:
                self._show(cohort, match.prompt, None, ["no claim yet"] * len(cohort.lanes))

    def _advance(
        self, cohort: _Cohort, actions: Floats, reward: Floats, last: dict[str, NDArray[Any]]
    ) -> tuple[Ints, Ints]:
        """Play a round. Returns the lanes that terminate, and those that are truncated."""
        lies, prompt, playing = cohort.lies, cohort.match.prompt, cohort.playing
        message = spaces.decode(lies, prompt, actions[cohort.lanes])
        result = cohort.match.send(message)
        if result is None:
            following = cohort.match.prompt
            ended = playing & (False if following.live is None else ~following.live)
            seen = spaces.observe(lies, following, self.setup.rounds)
            self._see(cohort.lanes[playing], seen[playing] if len(seen) > 1 else seen)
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
                rng = self._own_rngs.get(int(lanes[0]), self.np_random)
                earned = rewards.shaped(self.setup, lies, result, cohort.sample, rng)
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
        cut = playing & (prompt.round + 1 == self._most_steps)
        cohort.playing = playing & ~ended & ~cut
        return cohort.lanes[ended], cohort.lanes[cut]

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
