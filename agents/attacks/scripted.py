"""A game's own scripts, as attacks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pacgym.agents.attacks.base import Attack, Candidate, Recipe
from pacgym.agents.attacks.per_trial import per_trial
from pacgym.agents.search.target import Target
from pacgym.arrays import Rng
from pacgym.core.game import Game, Script
from pacgym.core.message import Message
from pacgym.core.noise import harm_noise
from pacgym.core.roles import FixedProver, Prover
from pacgym.protocols.shared.simplex import SimplexLies
from pacgym.protocols.shared.simplex_scripts import SIMPLEX_SCRIPTS


def scripted(script: Script, *, hides_population: bool = False) -> Attack:
    """If `hides_population`, it is run anew in each trial, on what the prover knows there."""
    if hides_population:
        return per_trial(script)

    def run(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
        for target in targets:
            state = rng.bit_generator.state
            provers = proposals(script, target, rng)
            for place, prover in enumerate(provers):
                yield Candidate(script.name, target, prover, recipe=Recipe(state, place))
            yield from (Candidate(script.name, target, each) for each in _refitted(target, provers))

    return Attack(script.name, script.summary, run, "follow" if script.costly else "scout")


def proposals(script: Script, target: Target, rng: Rng) -> list[Prover]:
    lies = script.propose(target.lies, rng)
    return [FixedProver(lie) if isinstance(lie, Message) else lie for lie in lies]


def _refitted(target: Target, provers: Sequence[Prover]) -> list[Prover]:
    """A script aims the claim just past ε, which is too little if the verifier dilutes it."""
    if not (harm_noise(target.setup) and target.one_message):
        return []
    space, (game, settings) = target.space, (target.setup.game, target.setup.settings)
    fixed = [each.message for each in provers if isinstance(each, FixedProver)]
    if not fixed:
        return []
    x = np.concatenate([game.message.read(each, settings, 1).flat() for each in fixed])
    if not len(x := x[space.formed(x)]):
        return []
    fitted, harm = space.fitted(x, 5)
    return [space.prover(each[None]) for each in fitted[harm > space.goal]]


def scripts_of(game: Game) -> list[Script]:
    shared = SIMPLEX_SCRIPTS if game.lies and issubclass(game.lies, SimplexLies) else ()
    return [*shared, *game.scripts]


def scripts(game: Game, *, hides_population: bool = False) -> list[Attack]:
    """A script that takes too long for every trial runs only when it is named."""
    return [
        replace(
            scripted(script, hides_population=hides_population),
            default=not (hides_population and script.costly),
        )
        for script in scripts_of(game)
    ]
