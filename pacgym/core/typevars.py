"""What a game is generic in. Left out, each stands for anything, so plain subclasses need none."""

from typing import Any

from typing_extensions import TypeVar

from pacgym.populations.base import Population

SettingsT = TypeVar("SettingsT", bound=Any, default=Any)  # `Settings` would close a circle.
PopulationT = TypeVar("PopulationT", bound=Population, default=Any)
MessageT = TypeVar("MessageT", default=Any)
