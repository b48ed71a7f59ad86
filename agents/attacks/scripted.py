"""A game's own scripts, as attacks."""

from collections.abc import Iterator, Sequence

from pacgym.agents.attacks.base import Attack, Candidate, Recipe
from pacgym.agents.search.target import Target
from pacgym.arrays import Rng
from pacgym.core.game import Game, Script
from pacgym.core.message import Message
from pacgym.core.roles import FixedProver
from pacgym.protocols.shared.simplex import SimplexLies
from pacgym.protocols.shared.simplex_scripts import SIMPLEX_SCRIPTS


def scripted(script: Script) -> Attack:
    def run(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
        for target in targets:
            state = rng.bit_generator.state
            for place, lie in enumerate(script.propose(target.lies, rng)):
                prover = FixedProver(lie) if isinstance(lie, Message) else lie
                yield Candidate(script.name, target, prover, recipe=Recipe(state, place))

    return Attack(script.name, script.summary, run, "follow" if script.costly else "scout")


def scripts(game: Game) -> list[Attack]:
    shared = SIMPLEX_SCRIPTS if game.lies and issubclass(game.lies, SimplexLies) else ()
    return [scripted(script) for script in (*shared, *game.scripts)]
