"""The two parties of a protocol, and what passes between them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from pacgym.arrays import Array, Bools, Floats, Ints, Rng
from pacgym.core.message import Message
from pacgym.core.testers import Test
from pacgym.core.typevars import MessageT, SettingsT
from pacgym.populations.base import Sample
from pacgym.populations.categorical import SUM_TOLERANCE

T = TypeVar("T")


@dataclass(frozen=True)
class Attempt:
    """An earlier attempt on the same sample, and all that the prover was told of it."""

    prompt: "Prompt"
    message: Message
    """The attempt's first message, which answered `prompt`."""
    accepted: Bools
    score: Floats | None
    """With `feedback="score"`, the statistic over its threshold: at most 1 passes."""
    notes: dict[object, Any] = field(default_factory=dict, compare=False, repr=False)
    """For `Prompt.recalled`."""

    def take(self, rows: Ints) -> "Attempt":
        score = None if self.score is None else self.score[rows]
        return Attempt(self.prompt.take(rows), self.message.take(rows), self.accepted[rows], score)


@dataclass(frozen=True)
class Prompt(Generic[SettingsT]):
    """Everything that the verifier reveals before a round, for a batch of trials."""

    settings: SettingsT
    trials: int
    round: int = 0
    live: Bools | None = None
    """The trials not rejected yet, or None for all. Messages to the others are ignored."""
    data: Mapping[str, Array] = field(default_factory=dict)
    """The game's own arrays, with a row per trial. A verifier may give one row for all."""
    history: tuple[Attempt, ...] = ()
    """The earlier attempts. `round` counts within this one."""
    elapsed: int = 0
    """The rounds of the trial that `round` does not count."""
    known: Array | None = None
    """The population as the prover knows it in each trial, if that differs between trials."""

    @property
    def step(self) -> int:
        """The rounds that are over, in all attempts."""
        return self.elapsed + self.round

    def recalled(self, key: object, first: T, after: Callable[[T, Attempt], T]) -> T:
        """What `after` makes of `first` and each earlier attempt in turn.

        The last attempt keeps it under `key`, so that the next call has only one step to take.
        """
        history = self.history
        done = max((n for n, each in enumerate(history, 1) if key in each.notes), default=0)
        found = reduce(after, history[done:], history[done - 1].notes.pop(key) if done else first)
        if history:
            history[-1].notes[key] = found
        return found

    def take(self, rows: Ints) -> Self:
        """The prompt of these trials, in arrays of its own."""
        return replace(
            self,
            trials=len(rows),
            live=None if self.live is None else self.live[rows],
            data={name: array[rows] for name, array in self.data.items()},
            history=tuple(attempt.take(rows) for attempt in self.history),
            known=None if self.known is None else self.known[rows],
        )

    def only(self, trial: int) -> Self:
        """One trial's prompt."""
        return replace(self.take(np.array([trial])), live=None)


@dataclass(frozen=True)
class Outcome:
    """The verifier's last word on a batch. Arrays have a row per trial, or one for all."""

    hypothesis: Any
    """What the messages lead to. It is the output of those trials that pass every check."""
    formed: Bools
    """Whether the messages were well formed, so that `hypothesis` means something."""
    passed: Bools
    """Whether they passed the tests against the sample."""
    margin: Floats | None = None
    """The test statistic over its threshold, where there is one: at most 1 passes."""

    @property
    def accepted(self) -> Bools:
        """Whether each trial was well formed and passed."""
        return self.formed & self.passed


class Verifier(ABC, Generic[SettingsT, MessageT]):
    """A state machine over one batch of trials. It sees a sample, never the population."""

    standing: Outcome | None = None
    """Between rounds: the outcome of the trials that are over, if not all of them were rejected."""

    def __init__(self, settings: SettingsT, tester: Test) -> None:
        self.settings, self.tester = settings, tester

    def start(self, sample: Sample, rng: Rng) -> Prompt:
        """Keep the batch's sample and coins, and give the first round's prompt."""
        self.sample, self.rng = sample, rng
        return Prompt(self.settings, sample.trials)

    def remember(self, earlier: Self) -> None:
        """After `start`, take over whatever is kept from the last attempt on the same sample."""
        return

    @abstractmethod
    def receive(self, message: MessageT) -> Prompt | Outcome:
        """Take one round's message, which has the right shapes but may hold any floats."""


class Prover(Protocol):
    """Honest, scripted, searched and learned provers are all this."""

    def respond(self, population: Any, prompt: Prompt, rng: Rng) -> object:
        """A message for each trial of the prompt, or one for all if it draws nothing at random."""


class Storable(Prover, Protocol):
    """A prover that a witness holds as arrays. `lab/witnesses/frozen.py` makes it again."""

    stored_as: str
    """The prefix of its arrays' names. A prover of a script that has `revive` needs none."""

    def arrays(self) -> Mapping[str, Floats]: ...


@dataclass(frozen=True)
class FixedProver:
    """Sends the same message in every trial."""

    message: Message

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        return self.message


@dataclass(frozen=True)
class FunctionProver:
    """A function `respond(population, prompt, rng)` that answers a whole batch."""

    respond: Callable[..., object]


class HonestProver(FunctionProver):
    """A game's honest prover, which no threat model changes. Its type says so in any process."""


def adds_up(masses: Floats) -> Bools:
    """Whether each vector along the last axis is non-negative and adds up to 1. NaN never is."""
    with np.errstate(all="ignore"):
        return (masses.min(axis=-1) >= 0) & (np.abs(masses.sum(axis=-1) - 1) <= SUM_TOLERANCE)
