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
from pacgym.core.configure import configure, named_family, prepare
from pacgym.core.independence import shares_no_coins
from pacgym.core.lie_spaces import lie_space
from pacgym.core.registry import GameChoice
from pacgym.core.settings import TABLE_OPTIONS, Settings
from pacgym.core.setup import Setup
from pacgym.envs import spaces
from pacgym.envs.episodes import INFO_TYPES, Episodes, Scene, checked, pick_one
from pacgym.errors import InputError
from pacgym.options import refuse, unknown
from pacgym.populations.base import Population

METADATA = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}
# Past this many bytes, lanes that ended on one observation share it, read-only, in `final_obs`.
_COPIED_BYTES = 2**26


def reset_options(options: dict[str, Any] | None, *more: str) -> dict[str, Any]:
    """A copy of them, once it is clear that `reset` can use each."""
    options = dict(options or {})
    known = ["population", *(TABLE_OPTIONS if "population" in options else ()), *more]
    for name in options:
        if name not in known:
            raise unknown("option of reset", name, known)
    return options


def warn(setup: Setup) -> None:
    for warning in setup.warnings:
        warnings.warn(warning, stacklevel=4)


@dataclass
class _Seated:
    """A batch, with the lane of each episode and whether it is still played there."""

    batch: Episodes
    lanes: Ints
    playing: Bools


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
    Action: a direction for each cell, any extra entries of the game, then a size. It is decoded
    into a well-formed message.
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
            if options.get("prover_samples") is not None:
                refuse(["prover_samples"], "the agent takes the honest prover's place")
            (game,) = configure(game, options)
            assert isinstance(game, Setup)
            warn(game)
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
        self.group_size = limits.whole("group_size", group_size, 1, self.num_envs)
        if self.num_envs % self.group_size:
            raise InputError(f"group_size {group_size} does not divide num_envs {num_envs}")
        self.render_mode, self.shaped = render_mode, reward == "shaped"
        self.metadata = {**METADATA, "autoreset_mode": modes[autoreset_mode]}
        self._use(game)
        self._columns = {name: getattr(game.settings, name) for name in TABLE_OPTIONS}
        self.single_observation_space = spaces.observation_space(self.lies[0])
        self.single_action_space = spaces.action_space(self.lies[0])
        if disable_env_checker is False:
            check_observation_space(self.single_observation_space)
            check_action_space(self.single_action_space)
        self.observation_space = spaces.batched(self.single_observation_space, self.num_envs)
        self.action_space = spaces.batched(self.single_action_space, self.num_envs)
        # A row for each lane. Lanes that see the same hold one array between them.
        self._seen = np.empty(self.num_envs, dtype=object)
        self._buffer = None if copy else np.empty(self.observation_space.shape, np.float32)
        self._own_rngs: dict[int, Rng] = {}
        self._batches: list[_Seated] = []
        self._idle: Bools | None = None
        self._scenes: dict[int, Scene] = {}
        self._independent = False

    def keep_independent(self) -> None:
        """From now on, no call of users' code is about more than one episode."""
        if not all(
            shares_no_coins(self.setup, each.batch.lies.population) for each in self._batches
        ):
            self._idle = None  # These episodes may share a coin already, so a reset must follow.
        self._independent = True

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
            self.change_population(**options)
        if self._idle is None:
            chosen = np.ones(self.num_envs, dtype=np.bool_)
            self._idle = chosen.copy()
        if rngs is not None:
            self._own_rngs |= {lane: rng for lane, rng in rngs.items() if chosen[lane]}
        elif seed is not None and not isinstance(seed, Sequence):
            super().reset(seed=seed)
            self._own_rngs = {lane: rng for lane, rng in self._own_rngs.items() if not chosen[lane]}
        for batch in self._batches:
            batch.playing &= ~chosen[batch.lanes]
        self._begin(chosen, show=True)
        return self._observations(), {}

    def _seeded(self, seeds: Sequence[int | None]) -> dict[int, Rng]:
        if len(seeds) != self.num_envs:
            raise InputError(f"a list of seeds must have {self.num_envs}, not {len(seeds)}")
        if self.group_size > 1:
            raise InputError("lanes share their draws under group_size, so give one seed for all")
        return {
            lane: seeding.np_random(limits.whole("seed", seed, 0, 2**128))[0]
            for lane, seed in enumerate(seeds)
            if seed is not None
        }

    def change_population(self, population: Any, **columns: Any) -> None:
        """A table is read by the columns that were named last."""
        game = self.setup.game
        no_file = named_family(game, population) or isinstance(population, Population | None)
        earlier = {n: getattr(Settings, n) for n in self._columns} if no_file else self._columns
        settings = replace(self.setup.given, population=population, **earlier | columns)
        setup = replace(
            prepare(game, settings, columns, self.setup.budget), origin=self.setup.origin
        )
        if (
            spaces.observation_space(lie_space(setup, setup.populations[0]))
            != self.single_observation_space
        ):
            raise InputError(f"{setup.populations[0].name} does not fit this env's spaces")
        warn(setup)
        self._use(setup)
        self._columns |= columns

    def _use(self, setup: Setup) -> None:
        self.setup, self.lies = setup, [lie_space(setup, each) for each in setup.populations]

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
        actions = checked(actions, self.action_space.shape)
        waiting = self._idle.copy()
        reward = np.zeros(self.num_envs)
        last = {key: np.zeros(self.num_envs, dtype=kind) for key, kind in INFO_TYPES.items()}
        terminated, truncated = np.zeros((2, self.num_envs), dtype=np.bool_)
        # The comprehension leaves no name that would keep a finished batch's arrays in memory.
        for ended, cut in [self._advance(each, actions, reward, last) for each in self._batches]:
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
        self._batches = [batch for batch in self._batches if batch.playing.any()]
        self._idle &= ~chosen
        together = chosen.copy()
        for lane, rng in self._own_rngs.items():
            if chosen[lane]:
                together[lane] = False
                lies = self.lies[pick_one(len(self.lies), rng)]
                self._seat(Episodes.alone(self.setup, lies, rng), np.array([lane]), show)
        if together.any():
            self._draw(np.flatnonzero(together), self.np_random, show)

    def _draw(self, lanes: Ints, rng: Rng, show: bool) -> None:
        groups, group = np.unique(lanes // self.group_size, return_inverse=True)
        pick = rng.integers(len(self.lies), size=len(groups))
        for which in np.unique(pick):
            here, draws = pick[group] == which, np.cumsum(pick == which) - 1
            lies, batches = self.lies[which], [(draws[group[here]], lanes[here])]
            if self._independent and not shares_no_coins(self.setup, lies.population):
                batches = [(np.zeros(1, np.int64), lane) for lane in lanes[here, None]]
            for samples, seats in batches:
                self._seat(Episodes.drawn(self.setup, lies, samples, rng), seats, show)

    def _seat(self, batch: Episodes, lanes: Ints, show: bool) -> None:
        self._batches.append(_Seated(batch, lanes, np.ones(len(lanes), np.bool_)))
        self._see(lanes, batch.observe())
        if show:
            self._show(self._batches[-1])

    def _advance(
        self, seated: _Seated, actions: Floats, reward: Floats, last: dict[str, NDArray[Any]]
    ) -> tuple[Ints, Ints]:
        """Play a round. Returns the lanes that terminate, and those that are truncated."""
        batch, lanes, playing = seated.batch, seated.lanes, seated.playing
        batch.play(actions[lanes])
        if batch.result is None:
            seen = batch.observe()
            self._see(lanes[playing], seen[playing] if len(seen) > 1 else seen)
        if (ended := playing & batch.ended).any():
            rng = self._own_rngs.get(int(lanes[ended][0]), self.np_random)
            reward[lanes[ended]] = batch.reward(self.shaped, rng)[ended]
            for key, values in batch.info().items():
                last[key][lanes[ended]] = values[ended]
        self._show(seated)
        cut = playing & (batch.prompt.step + 1 == self._most_steps)
        seated.playing = playing & ~ended & ~cut
        return lanes[ended], lanes[cut]

    def _show(self, seated: _Seated) -> None:
        for row in np.flatnonzero(seated.playing).tolist() if self.render_mode else ():
            self._scenes[seated.lanes[row]] = seated.batch.scene(row)

    def render(self) -> tuple[Any, ...] | None:
        """A frame for each lane: its last claim against the truth."""
        if self.render_mode is None:
            return None
        if self._idle is None:
            raise ResetNeeded("call reset before render")
        return tuple(self._scenes[lane].frame(self.render_mode) for lane in range(self.num_envs))
