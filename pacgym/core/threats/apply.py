"""Which wrappers the settings call for, and in what order."""

from functools import partial

from pacgym.arrays import Rng
from pacgym.core.lies import LieSpace
from pacgym.core.play import Match, fork
from pacgym.core.setup import Setup, Style
from pacgym.core.threats.attempts import Attempts
from pacgym.core.threats.lies import KnownLies, Probing
from pacgym.core.threats.memory import MemoryLies
from pacgym.core.threats.raw import RawLies
from pacgym.core.threats.worlds import Worlds, WorldsMatch
from pacgym.populations.base import Population, Sample


def match(setup: Setup, population: Population, sample: Sample, rng: Rng) -> Match:
    def begin() -> Match:
        coins = fork(rng)  # Each attempt has its own, even for a verifier that only copies them.
        if isinstance(sample, Worlds):
            return WorldsMatch(setup, sample, coins)
        return Match(setup, population, sample, coins)

    return Attempts(setup, begin) if setup.settings.attempts > 1 else begin()


def _probing(setup: Setup, style: Style, population: Population) -> Probing:
    plain = setup.plain
    if style.raw:
        lies: LieSpace = RawLies(plain, population, blind=style.blind or bool(setup.game.lies))
    else:
        lies = plain.lies(population, Style(blind=style.blind))
    wrapped = Probing(lies, plain, shrinks=style.shrinks)
    wrapped.settings = setup.settings
    return wrapped


def lies(setup: Setup, population: Population, style: Style) -> LieSpace:
    make = partial(_probing, setup, style)
    found = KnownLies(setup, make, population) if setup.veiled else make(population)
    return MemoryLies(found) if style.memory else found
