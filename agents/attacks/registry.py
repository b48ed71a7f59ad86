"""The attacks that a game offers. Which ones apply follows from its lie space, not its name."""

from dataclasses import replace

from pacgym.agents.attacks.attempts import BASELINES, CONTROLLER
from pacgym.agents.attacks.base import Attack, given
from pacgym.agents.attacks.evolve import EVOLVE
from pacgym.agents.attacks.from_sample import from_sample
from pacgym.agents.attacks.gradient import GRADIENT, has_gradient
from pacgym.agents.attacks.joint import JOINT
from pacgym.agents.attacks.least_change import LEAST_CHANGE
from pacgym.agents.attacks.ppo import ppo
from pacgym.agents.attacks.probe import PROBE
from pacgym.agents.attacks.random import RANDOM
from pacgym.agents.attacks.reverse import reverse
from pacgym.agents.attacks.scripted import scripts
from pacgym.core.game import Game
from pacgym.core.setup import Setup
from pacgym.core.threats.mixture import Mixture
from pacgym.protocols.shared.simplex import SimplexLies

HONEST = given("honest", "follows the protocol", lambda target: target.setup.game.honest)


def attacks(game: Game) -> dict[str, Attack]:
    found = [replace(HONEST, default=False), *scripts(game), RANDOM]
    if game.lies and issubclass(game.lies, SimplexLies):
        found.append(
            Attack(
                "reverse", "a tidy claim, with the population moved away", reverse, together=True
            )
        )
    found += [LEAST_CHANGE, PROBE, JOINT, EVOLVE]
    found += [GRADIENT] * bool(game.hardened)
    found.append(
        Attack(
            "ppo",
            "trains the per-cell network",
            ppo,
            "search",
            4,
            10,
            default=False,
            together=True,
            any_threat=True,
        )
    )
    # A game's own script keeps its name.
    own = {attack.name: attack for attack in scripts(game)}
    return {attack.name: own.get(attack.name, attack) for attack in found}


def attacks_under(setup: Setup) -> dict[str, Attack]:
    """Those of the game that the threat models allow, and those that they add."""
    found = attacks(setup.game)
    if has_gradient(setup):
        found[GRADIENT.name] = replace(GRADIENT, default=True)
    if setup.hides_population:
        kept = [
            *scripts(setup.game, hides_population=True),
            *(a for a in found.values() if a.any_threat),
        ]
        if not isinstance(setup.populations[0], Mixture):  # A search needs one population.
            kept += map(from_sample, (LEAST_CHANGE, PROBE, EVOLVE))
        found = {attack.name: attack for attack in kept}
    again = (*BASELINES, CONTROLLER) if setup.settings.attempts > 1 else ()
    return found | {attack.name: attack for attack in again if attack.name not in found}
