"""A game's own scripts, as attacks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pacgym.agents.attacks.base import Attack, Candidate, Recipe
from pacgym.agents.attacks.per_trial import per_trial
from pacgym.agents.search.target import Target
from pacgym.arrays import Rng
from pacgym.core.game import Game, Script
from pacgym.core.message import Message
from pacgym.core.roles import FixedProver
from pacgym.protocols.shared.simplex import SimplexLies
from pacgym.protocols.shared.simplex_scripts import SIMPLEX_SCRIPTS


def scripted(script: Script, *, veiled: bool = False) -> Attack:
    """If `veiled`, it is run anew in each trial, on what the prover knows there."""
    if veiled:
        return per_trial(script)

    def run(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
        for target in targets:
            state = rng.bit_generator.state
            for place, lie in enumerate(script.propose(target.lies, rng)):
                prover = FixedProver(lie) if isinstance(lie, Message) else lie
                yield Candidate(script.name, target, prover, recipe=Recipe(state, place))

    return Attack(script.name, script.summary, run, "follow" if script.costly else "scout")


def scripts_of(game: Game) -> list[Script]:
    shared = SIMPLEX_SCRIPTS if game.lies and issubclass(game.lies, SimplexLies) else ()
    return [*shared, *game.scripts]


def scripts(game: Game, *, veiled: bool = False) -> list[Attack]:
    """A script that takes too long for every trial runs only when it is named."""
    return [
        replace(scripted(script, veiled=veiled), default=not (veiled and script.costly))
        for script in scripts_of(game)
    ]
