"""The space of lies on which actions, searches and most scripts are built."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Generic, NamedTuple

import numpy as np

from pacgym.arrays import Array, Bools, Floats
from pacgym.core.message import Message
from pacgym.core.roles import Prompt
from pacgym.core.typevars import MessageT, PopulationT, SettingsT

Columns = Sequence[tuple[str, Array]]
"""A table, as each column's name and values."""

JUST_OVER = 1e-9
"""How far past ε the smallest lie aims: well clear of the referee's rounding margin."""


class Curve(NamedTuple):
    """An error rate against something that the cheat chooses."""

    x: Floats
    rate: Floats
    delta: float
    label: str
    """What x is."""


@dataclass(frozen=True)
class Picture:
    """Truth against claim, cell by cell, and the same in words."""

    truth: Floats
    claim: Floats | None
    cell: str
    value: str
    words: str = ""
    chosen: Bools | None = None
    """The cells that the verifier's hypothesis would pick, in games where it picks some."""
    curve: Curve | None = None
    """It is drawn in place of the difference between claim and truth."""


class LieSpace(ABC, Generic[SettingsT, PopulationT, MessageT]):
    """The lies open to a prover who knows one population.

    A lie is a direction, one number per cell, and a size from 0 (just harmful) to 1.
    """

    features_per_cell: int
    centred: ClassVar[bool] = False
    """Whether good directions have about as many cells up as down, so that a learner should too."""
    graded: ClassVar[bool] = True
    """Whether a good direction is longer in some cells than in others. If not, a learner keeps to
    one length, since a longer one would only drown the noise that it explores with."""
    normalised: ClassVar[bool] = False
    """Whether a learner keeps its direction at one overall length. Where noise alone is a fair lie,
    it could else shrink a poor direction to nothing, from where no gradient leads on."""
    sized: ClassVar[bool] = True
    """Whether an action ends with a size."""
    summary_size: ClassVar[int] = 0
    extras: ClassVar[int] = 0
    """How many entries an action has between its direction and its size. `decode` gets them after
    the direction, or none of them, which must mean the same as zeros."""

    def __init__(self, settings: SettingsT, population: PopulationT) -> None:
        self.settings, self.population = settings, population

    @cached_property
    def goal(self) -> float:
        """The harm at which the smallest lie aims."""
        return self.settings.epsilon + JUST_OVER

    @cached_property
    def prompt(self) -> Prompt:
        """That of one trial, in a game that reveals nothing."""
        return Prompt(self.settings, 1)

    @property
    def cells(self) -> int:
        """The length of a direction. It depends on the settings alone, and is their size."""
        return self.settings.size

    @property
    def entries(self) -> int:
        """About how many numbers a trial holds. It limits the size of a batch."""
        return self.cells

    @property
    def most_harm(self) -> float:
        """The largest excess loss of any hypothesis, if that is known."""
        return math.inf

    def as_released(self) -> "LieSpace":
        """The space of a network that 0.1.0 stored, if the game's actions have changed since."""
        return self

    @abstractmethod
    def features(self, prompt: Prompt) -> Floats:
        """(trials or 1, cells, features_per_cell), each in [-1, 1]."""

    def mask(self, prompt: Prompt) -> Bools:
        """(trials or 1, cells): the cells that this round uses."""
        return np.ones((1, self.cells), dtype=np.bool_)

    def summary(self, prompt: Prompt) -> Floats:
        """(trials or 1, summary_size): features that belong to no cell, each in [-1, 1]."""
        return np.zeros((1, self.summary_size))

    def true_message(self, prompt: Prompt) -> Message:
        """The message that lies are measured from."""
        rows = prompt.trials if prompt.data or prompt.known is not None else 1
        return self.decode(prompt, np.zeros((rows, self.cells)), np.zeros(rows))

    @abstractmethod
    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Message:
        """(rows, cells) and (rows,) give well-formed messages. A zero direction is the truth."""

    @abstractmethod
    def picture(self, prompt: Prompt, message: MessageT) -> Picture:
        """The first row of `message`, against the truth."""

    def table(self, message: MessageT) -> Columns:
        """The same as named columns, if a witness should also be written as a CSV file."""
        return ()


class ScalableLies(LieSpace[SettingsT, PopulationT, MessageT]):
    """For games of one message, in which a lie can be made larger or smaller.

    The largest multiple that a verifier accepts is then a margin that needs only its yes or no.
    """

    centred = True

    @abstractmethod
    def harm(self, message: MessageT) -> Floats:
        """The excess loss that each well-formed message causes if it is accepted."""

    @abstractmethod
    def scale(self, message: MessageT, multiple: Floats) -> Message:
        """Truth + multiple · (message - truth), row by row. A multiple of 1 changes nothing."""
