"""Many episodes of one game, stepped in batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv

from pacgym import limits
from pacgym.arrays import Array, Bools, Floats, Json, Record
from pacgym.core.match import fork
from pacgym.core.registry import GameChoice
from pacgym.core.setup import Setup
from pacgym.envs import spaces
from pacgym.envs.base import METADATA, NO_EPISODE, GameEnv
from pacgym.envs.episodes import INFO, Episodes, Lanes
from pacgym.errors import InputError
from pacgym.options import among
from pacgym.threats.independence import shares_no_coins

# Past this many bytes, lanes that ended on one observation share it, read-only, in `final_obs`.
_COPIED_BYTES = 2**26


class ProverVectorEnv(GameEnv, VectorEnv[Floats, Floats, Array]):
    """Each episode is one trial, on one of the setup's populations chosen at random.

    Observation: each cell's features and 0/1 mask, then the share of the rounds that is over.
    Action: a direction for each cell, any extra entries of the game, then a size. It is decoded
    into a well-formed message.
    Reward: 1 for a win and otherwise 0; or, with `reward="shaped"`, a margin to learn from.
    Info: `is_success` (the win), `accepted` and `excess_loss`, when an episode ends.

    Options: the game's; `reward`; those of Gymnasium's `make` and `SyncVectorEnv`; and
    `group_size`, which makes that many neighbouring lanes share a population and a sample. Such
    trials are not independent: never report their rate.
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.SAME_STEP}
    _started = _independent = False

    def __init__(
        self,
        game: GameChoice | Setup,
        num_envs: int = 1,
        *,
        group_size: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,
        copy: bool = True,
        observation_mode: str = "same",
        **options: Any,
    ) -> None:
        """The spaces always pass Gymnasium's checker, and all lanes have the same ones."""
        super().__init__(game, **options)
        among("observation_mode", observation_mode, ("same", "different"))
        modes = {key: mode for mode in AutoresetMode for key in (mode.name, mode.value)}
        name = autoreset_mode.name if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
        among("autoreset_mode", name, modes)
        self.metadata = METADATA | {"autoreset_mode": modes[name]}
        self._most_steps = None
        if max_episode_steps not in (None, -1):
            self._most_steps = limits.whole("max_episode_steps", max_episode_steps, 1, 2**62)
        self.num_envs = count = limits.whole("num_envs", num_envs, 1, 10**6)
        self.group_size = limits.whole("group_size", group_size, 1, count)
        if count % self.group_size:
            raise InputError(f"group_size {group_size} does not divide num_envs {count}")
        self.single_observation_space, self.single_action_space = seen, acted = spaces.boxes(
            self.lies[0]
        )
        self.observation_space = spaces.batched(seen, count)
        self.action_space = spaces.batched(acted, count)
        self._buffer = None if copy else np.empty(count * seen.shape[0], np.float32)
        self._lanes = Lanes(count)
        self._rngs = np.empty(count, object)

    def keep_independent(self) -> None:
        """From now on, no call of users' code is about more than one episode."""
        if self.group_size > 1:
            raise InputError(
                "frozen asks for intervals, but under group_size the trials are not independent"
            )
        self._independent = True
        self._started &= not self._apart()  # The present episodes may share a coin already.

    def _apart(self) -> bool:
        setup = self.setup
        return self._independent and not all(shares_no_coins(setup, p) for p in setup.populations)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: Record | None = None,
    ) -> tuple[Floats, Json]:
        """With a list of seeds, each lane plays as a single env with its seed would.

        The options `population` and `verifier` hold for all episodes that begin from now on.
        """
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", [True] * self.num_envs), bool)
        if mask.shape != (self.num_envs,):
            raise InputError(f"reset_mask must be {self.num_envs} booleans, one for each lane")
        chosen = mask | (not self._started)
        if isinstance(seed, Sequence | np.ndarray):
            self._seed_each(seed, chosen)
        elif seed is not None:
            super().reset(seed=seed)
            self._rngs[chosen] = None
        if options:
            self._apply(options)
        self._begin(chosen)
        self._started = True
        self._keep_for_render()
        return self._lanes.observations(self._buffer), {}

    def _seed_each(self, seeds: Sequence[int | None], chosen: Bools) -> None:
        if len(seeds) != self.num_envs:
            raise InputError(f"a list of seeds must have {self.num_envs}, not {len(seeds)}")
        if self.group_size > 1:
            raise InputError("lanes share their draws under group_size, so give one seed for all")
        for lane, seed in enumerate(seeds):
            if seed is not None and chosen[lane]:
                self._rngs[lane] = seeding.np_random(limits.whole("seed", seed, 0, 2**128))[0]

    def _begin(self, chosen: Bools) -> None:
        alone = self._rngs.astype(bool) | self._apart()
        for lane in np.argwhere(chosen & alone):
            rng = self._rngs[lane[0]] or fork(self.np_random)
            self._lanes.assign(Episodes.alone(self.setup, self.lies, rng), lane)
        together = np.flatnonzero(chosen & ~alone)
        self._lanes.begin(self.setup, self.lies, together, self.group_size, self.np_random)

    def step(self, actions: Floats) -> tuple[Floats, Floats, Bools, Bools, Json]:
        lanes = self._lanes
        mode = self.metadata["autoreset_mode"]
        waiting = ~lanes.playing
        if not self._started or (mode == AutoresetMode.DISABLED and waiting.any()):
            raise ResetNeeded(NO_EPISODE)
        actions = spaces.checked(actions, self.action_space.shape)
        (reward, *told), terminated = lanes.step(actions, self._shaped)
        truncated = ~waiting & (lanes.steps == self._most_steps)
        lanes.playing &= ~truncated
        done = terminated | truncated
        info = _info(told, terminated)
        if waiting.any():
            self._begin(waiting)
        self._keep_for_render()
        if mode == AutoresetMode.SAME_STEP and done.any():
            info |= {"final_obs": self._final_observations(done), "_final_obs": done.copy()}
            info |= {"final_info": _info(told, terminated), "_final_info": done.copy()}
            self._begin(done)
        return lanes.observations(self._buffer), reward, terminated, truncated, info

    def _final_observations(self, done: Bools) -> Array:
        rows = self._lanes.seen[done]
        final = np.empty(self.num_envs, object)
        small = len(rows) * rows[0].nbytes <= _COPIED_BYTES
        own = (row.copy() if small else np.broadcast_to(row, row.shape) for row in rows)
        final[done] = np.fromiter(own, object)
        return final

    def _keep_for_render(self) -> None:
        """An episode that has just ended is shown, and not the one that takes its lane."""
        if self.render_mode:
            self._shown = [*enumerate(self._lanes.batches)]

    def render(self) -> tuple[Any, ...] | None:
        """A frame for each lane: its last claim against the truth."""
        if self.render_mode is None:
            return None
        if not self._started:
            raise ResetNeeded(NO_EPISODE)
        return tuple(batch.frame(lane, self.render_mode) for lane, batch in self._shown)


def _info(told: list[Floats], ended: Bools) -> Json:
    """Gymnasium's form of an info that only some lanes have."""
    info: Json = {}
    for (key, kind), values in zip(INFO.items(), told, strict=True):
        info |= {key: values.astype(kind), f"_{key}": ended.copy()}
    return info if ended.any() else {}
