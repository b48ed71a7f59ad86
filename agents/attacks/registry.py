"""The attacks that a game offers. Which ones apply follows from its lie space, not its name."""

from dataclasses import replace

from pacgym.agents.attacks.base import Attack, given
from pacgym.agents.attacks.evolve import evolve
from pacgym.agents.attacks.ppo import ppo
from pacgym.agents.attacks.probe import probe
from pacgym.agents.attacks.random import RANDOM
from pacgym.agents.attacks.reverse import reverse
from pacgym.agents.attacks.scripted import scripts
from pacgym.core.game import Game
from pacgym.core.lies import ScalableLies
from pacgym.protocols.shared.simplex import SimplexLies

HONEST = given("honest", "follows the protocol", lambda target: target.setup.game.honest)


def attacks(game: Game) -> dict[str, Attack]:
    found = [replace(HONEST, default=False), *scripts(game), RANDOM]
    if game.lies and issubclass(game.lies, SimplexLies):
        found.append(Attack("reverse", "a tidy claim, with the population moved away", reverse))
    if game.lies and issubclass(game.lies, ScalableLies):
        found += [
            Attack("probe", "finds cells that go unwatched, and lies there", probe, "follow", 3, 1),
            Attack("evolve", "an evolution strategy on shared draws", evolve, "search", 1, 7),
        ]
    found.append(Attack("ppo", "trains the per-cell network", ppo, "search", 4, 7, default=False))
    return {attack.name: attack for attack in found}
