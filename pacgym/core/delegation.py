"""What a game needs in order to be played for real, between two parties with a table each."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic

import numpy as np

from pacgym.arrays import Floats, Json, Rng
from pacgym.core.message import Message
from pacgym.core.typevars import SettingsT
from pacgym.populations.base import Sample

if TYPE_CHECKING:
    from pacgym.tables.table import Table


class RejectionError(Exception):
    """The claim is no message of this protocol. The text is the reason."""


@dataclass(frozen=True)
class Claimed(Generic[SettingsT]):
    """A claim as the verifier has understood it."""

    settings: SettingsT
    """The verifier's own, with only the size of the table taken from the claim."""
    message: Message
    names: list[str]
    """The categories, in games that have some."""
    warnings: tuple[str, ...] = ()


class TableAdapter(ABC, Generic[SettingsT]):
    """One party's table, with the values in it checked."""

    warnings: tuple[str, ...] = ()
    settings_advice = ""
    """Follows the advice to change ε or the verifier, in a game whose claims depend on them."""
    seeded = True
    """Whether `claim` draws random numbers, so that `prove --seed` applies."""

    @staticmethod
    @abstractmethod
    def columns(settings: SettingsT) -> list[str]:
        """The names of the columns to read."""

    @abstractmethod
    def __init__(self, table: "Table") -> None: ...

    @abstractmethod
    def claim(self, settings: SettingsT, exact: bool, rng: Rng) -> Json:
        """The honest claim, in plain JSON values. If `exact`, the rows are the whole population."""

    @staticmethod
    @abstractmethod
    def understand(settings: SettingsT, claim: Json) -> Claimed:
        """The claim's message. It is untrusted: raise `RejectionError` unless it is well formed."""

    @abstractmethod
    def sample(self, claimed: Claimed, size: int, rng: Rng) -> Sample:
        """This many of the rows. Which ones must not depend on the claim."""

    @abstractmethod
    def digest(self) -> bytes:
        """A hash of the rows, from which `verify` takes its coins.

        It must be the same for the same rows in any order and in any form of file.
        """

    @staticmethod
    @abstractmethod
    def hypothesis(claimed: Claimed, output: Any) -> object:
        """The verifier's output in the user's terms, in plain JSON values."""

    @staticmethod
    def loosened(given: SettingsT, claimed: Claimed, epsilon: float) -> SettingsT:
        """The settings that a claim like this one would be checked under at another ε."""
        return replace(claimed.settings, epsilon=epsilon)

    def remark(self, claimed: Claimed) -> str:
        """What else may explain a rejection."""
        return ""


def numbers(claim: Json, name: str, shape: tuple[int, ...]) -> Floats:
    """A field of a claim, with one row. Its types are checked before numpy can be misled."""
    try:
        values = np.array(claim.get(name), dtype=object)
        if values.shape == shape and {*map(type, values.flat)} <= {int, float}:
            return values.astype(np.float64)[None]
    except (ValueError, OverflowError):
        pass
    size = " × ".join(f"{length:,}" for length in shape)
    raise RejectionError(f"The claim is malformed: {name!r} is not a list of {size} numbers.")
