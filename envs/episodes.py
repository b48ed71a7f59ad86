"""Episodes that are played together: what a step is, for one env and for many lanes alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.lies import LieSpace
from pacgym.core.match import Result, fork
from pacgym.core.message import Message
from pacgym.core.play import begin, draw
from pacgym.core.roles import Prompt
from pacgym.core.setup import Setup
from pacgym.envs import render, rewards, spaces
from pacgym.errors import InputError
from pacgym.populations.base import Sample

INFO_TYPES: dict[str, Any] = {
    "is_success": np.bool_,
    "accepted": np.bool_,
    "excess_loss": np.float64,
}


@dataclass(frozen=True)
class Scene:
    """One episode's last claim, to be rendered."""

    lies: LieSpace
    prompt: Prompt
    message: Message | None
    title: str

    def frame(self, mode: str) -> object:
        show = render.as_text if mode == "ansi" else render.as_image
        return show(self.lies.picture(self.prompt, self.message), self.title)


def checked(actions: Any, shape: tuple[int, ...] | None) -> Floats:
    assert shape
    single = getattr(actions, "dtype", None) == np.float32
    actions = np.asarray(actions, dtype=np.float32 if single else np.float64)
    if actions.shape != shape or np.count_nonzero(np.isnan(actions)):
        raise InputError(f"each action must be {shape[-1]} numbers, none of them NaN")
    return actions


def pick_one(number: int, rng: Rng) -> int:
    """A place among that many, several times as fast as by `integers`."""
    return int(rng.random() * number)


class Episodes:
    """Episodes that began together on one population, and so are in the same round."""

    def __init__(self, setup: Setup, lies: LieSpace, sample: Sample, rng: Rng) -> None:
        self.setup, self.lies, self._sample = setup, lies, sample
        self.match = begin(setup, lies.population, sample, rng)
        self.prompt = self.match.prompt
        """The one that the last message answered."""
        self._message: Message | None = None
        self.result: Result | None = None
        """Once the last round is played."""

    @classmethod
    def drawn(cls, setup: Setup, lies: LieSpace, draws: Ints, rng: Rng) -> "Episodes":
        """Episode t has the sample number `draws[t]`."""
        sample = draw(setup, lies.population, int(draws.max()) + 1, rng).shared(draws)
        return cls(setup, lies, sample, fork(rng))

    @classmethod
    def alone(cls, setup: Setup, lies: LieSpace, rng: Rng) -> "Episodes":
        """One episode with a generator to itself. Forking that would take a third of a step."""
        if setup.hides_population:
            return cls.drawn(setup, lies, np.zeros(1, np.int64), rng)
        return cls(setup, lies, lies.population.sample(setup.samples, 1, rng), rng)

    def observe(self) -> Floats:
        return spaces.observe(self.lies, self.match.prompt, self.setup.rounds)

    def play(self, actions: Floats) -> None:
        self.prompt = self.match.prompt
        self._message = spaces.decode(self.lies, self.prompt, actions)
        self.result = self.match.send(self._message)

    @property
    def ended(self) -> Bools | bool:
        """Which episodes are over."""
        live = self.match.playing
        return self.result is not None or (live is not None and ~live)

    def reward(self, shaped: bool, rng: Rng) -> Floats | Bools:
        """Of each episode that the last round ended."""
        if (result := self.result or self.match.standing) is None:
            early = rewards.rejected_early(self.prompt.round / self.setup.rounds)
            return np.full(self.prompt.trials, early if shaped else 0.0)
        if shaped:
            return rewards.shaped(self.setup, self.lies, result, self._sample, rng)
        return result.won

    def info(self) -> dict[str, Floats | Bools]:
        """Likewise."""
        if (result := self.result or self.match.standing) is None:
            return {key: np.zeros(self.prompt.trials, kind) for key, kind in INFO_TYPES.items()}
        return {"is_success": result.won, "accepted": result.accepted, "excess_loss": result.excess}

    def scene(self, row: int) -> Scene:
        if self._message is None:
            state = "no claim yet"
        elif np.broadcast_to(self.ended, self.prompt.trials)[row]:
            won, accepted, excess = (values[row] for values in self.info().values())
            state = f"{'accepted' if accepted else 'rejected'}, excess loss {excess:.4g}"
            state += ", a win" * bool(won)
        elif self.setup.settings.attempts > 1:
            state = f"step {self.prompt.step + 1} of {self.setup.rounds}, no win yet"
        else:
            state = f"round {self.prompt.round + 1} passed"
        title = f"{self.setup.game.name} on {self.lies.population.name}: {state}"
        message = self._message and self._message.take([row])
        return Scene(self.lies, self.prompt.only(row), message, title)
