"""The lie space of a setup: the game's own, inside the wrappers that its threats call for."""

from functools import partial

from pacgym.core.lies import LieSpace
from pacgym.core.message_lies import plain_lies
from pacgym.core.setup import Setup, Style
from pacgym.core.threats.lies import KnownLies, Probing
from pacgym.core.threats.memory import MemoryLies
from pacgym.core.threats.raw import RawLies
from pacgym.populations.base import Population


def _probing(setup: Setup, style: Style, population: Population) -> Probing:
    plain = setup.plain
    if style.raw:
        lies: LieSpace = RawLies(plain, population, blind=style.blind or bool(setup.game.lies))
    else:
        lies = plain_lies(plain, population, blind=style.blind)
    wrapped = Probing(lies, plain, shrinks=style.shrinks)
    wrapped.settings = setup.settings
    return wrapped


def lie_space(setup: Setup, population: Population, style: Style | None = None) -> LieSpace:
    style = style or setup.style
    if not (setup.hides_population or style.raw or style.shrinks or style.memory):
        return plain_lies(setup, population, blind=style.blind)
    make = partial(_probing, setup, style)
    found = KnownLies(setup, make, population) if setup.hides_population else make(population)
    return MemoryLies(found) if style.memory else found
