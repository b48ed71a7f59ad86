"""The lie space of a setup: the game's own, inside the wrappers that its threats call for."""

from pacgym.core.lies import LieSpace
from pacgym.core.setup import Setup, Style
from pacgym.lies.library import LibraryLies
from pacgym.lies.memory import MemoryLies
from pacgym.lies.of_message import plain_lies
from pacgym.lies.threatened import ThreatLies
from pacgym.populations.base import Population


def lie_space(setup: Setup, population: Population, style: Style | None = None) -> LieSpace:
    style = style or setup.style
    if style.library:
        return LibraryLies(setup, population, style)
    if style.memory:
        return MemoryLies(setup, population, style)
    if setup.hides_population or style.raw or style.shrinks:
        return ThreatLies(setup, population, style)
    return plain_lies(setup, population, released=style.released)
