"""What a game is generic in. Left out, each stands for anything, so plain subclasses need none."""

from typing import Any

from typing_extensions import TypeVar

SettingsT = TypeVar("SettingsT", bound=Any, default=Any)  # `Settings` would close a circle.
PopulationT = TypeVar("PopulationT", default=Any)
MessageT = TypeVar("MessageT", default=Any)
