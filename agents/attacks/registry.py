"""The attacks that a game offers. Which ones apply follows from its lie space, not its name."""

from dataclasses import replace

from pacgym.agents.attacks.attempts import BASELINES, CONTROLLER
from pacgym.agents.attacks.combine import COMBINE
from pacgym.agents.attacks.evolve import EVOLVE
from pacgym.agents.attacks.general import from_sample
from pacgym.agents.attacks.gradient import GRADIENT, has_gradient
from pacgym.agents.attacks.joint import JOINT
from pacgym.agents.attacks.least_change import LEAST_CHANGE
from pacgym.agents.attacks.ppo import ppo
from pacgym.agents.attacks.pretend import PRETEND
from pacgym.agents.attacks.probe import PROBE
from pacgym.agents.attacks.quadratic import QUADRATIC
from pacgym.agents.attacks.random import RANDOM
from pacgym.agents.attacks.react import REACT
from pacgym.agents.attacks.reverse import REVERSE
from pacgym.agents.attacks.scripted import scripted
from pacgym.agents.attacks.sift import SIFT
from pacgym.agents.attacks.solve import SOLVE
from pacgym.agents.search.candidates import Attack, given
from pacgym.core.game import Game
from pacgym.core.setup import Setup
from pacgym.populations.mixture import Mixture

HONEST = given("honest", "follows the protocol", lambda target: target.setup.game.honest)
PPO = Attack(
    "ppo",
    "trains the per-cell network",
    ppo,
    "refine",
    targets=4,
    effort=10,
    default=False,
    together=True,
    any_threat=True,
)
WITH_ATTEMPTS = [*BASELINES, CONTROLLER, SIFT, QUADRATIC]


def attacks(game: Game) -> dict[str, Attack]:
    general = [
        RANDOM,
        REVERSE,
        LEAST_CHANGE,
        PROBE,
        JOINT,
        SOLVE,
        EVOLVE,
        COMBINE,
        REACT,
        PRETEND,
        PPO,
    ]
    if game.rate:
        general = [replace(RANDOM, default=False), PPO]
    general += [GRADIENT] * bool(game.hardened)
    return _by_name([replace(HONEST, default=False), *map(scripted, game.scripts), *general])


def attacks_under(setup: Setup) -> dict[str, Attack]:
    """Those of the game that the threat models allow, and those that they add."""
    found = [replace(GRADIENT, default=True)] * has_gradient(setup)
    found += attacks(setup.game).values()
    if setup.hides_population:
        scripts = [scripted(each, hides_population=True) for each in setup.game.scripts]
        found = scripts + [each for each in found if each.any_threat]
        if not isinstance(setup.populations[0], Mixture):  # A search needs one population.
            found += map(from_sample, (LEAST_CHANGE, PROBE, EVOLVE))
    return _by_name(found + WITH_ATTEMPTS * (setup.settings.attempts > 1))


def _by_name(found: list[Attack]) -> dict[str, Attack]:
    """The first of each name, so that a game's own script keeps its name."""
    named: dict[str, Attack] = {}
    for attack in found:
        named.setdefault(attack.name, attack)
    return named
