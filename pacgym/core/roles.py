"""The two parties of a protocol, and what passes between them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, Self

import numpy as np

from pacgym.arrays import Bools, Floats, Rng
from pacgym.core.message import Message
from pacgym.core.testers import IdentityTester
from pacgym.core.typevars import MessageT, SettingsT
from pacgym.populations.base import Sample


@dataclass(frozen=True)
class Prompt(Generic[SettingsT]):
    """Everything that the verifier reveals before a round, for a batch of trials."""

    settings: SettingsT
    trials: int
    round: int = 0
    live: Bools | None = None
    """The trials not rejected yet, or None for all. Messages to the others are ignored."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """The game's own arrays, with a row per trial."""

    def only(self, trial: int) -> Self:
        """One trial's prompt, in arrays of its own."""
        data = {name: array[[trial]] for name, array in self.data.items()}
        return replace(self, trials=1, live=None, data=data)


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

    def __init__(self, settings: SettingsT, tester: IdentityTester) -> None:
        self.settings, self.tester = settings, tester

    def start(self, sample: Sample, rng: Rng) -> Prompt:
        """Keep the batch's sample and coins, and give the first round's prompt."""
        self.sample, self.rng = sample, rng
        return Prompt(self.settings, sample.trials)

    @abstractmethod
    def receive(self, message: MessageT) -> Prompt | Outcome:
        """Take one round's message, which has the right shapes but may hold any floats."""


class Prover(Protocol):
    """Honest, scripted, searched and learned provers are all this."""

    def respond(self, population: Any, prompt: Prompt, rng: Rng) -> object:
        """A message for each trial of the prompt, or one for all if it draws nothing at random."""


class Revivable(Prover, Protocol):
    """A prover of a script that has `revive`."""

    def arrays(self) -> dict[str, Floats]:
        """The keywords from which `revive` makes it again."""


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


def adds_up(masses: Floats, tolerance: float) -> Bools:
    """Whether each vector along the last axis is non-negative and adds up to 1. NaN never is."""
    with np.errstate(all="ignore"):
        return (masses.min(axis=-1) >= 0) & (np.abs(masses.sum(axis=-1) - 1) <= tolerance)
