"""Searches for a false population whose honest answers do harm, and pass."""

from collections.abc import Iterator
from dataclasses import replace

from pacgym.agents.attacks.evolve import EVOLVE
from pacgym.agents.attacks.general import on_each
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.pretence import Pretence, Pretender
from pacgym.agents.search.target import Target
from pacgym.arrays import Rng
from pacgym.populations.categorical import Categorical

NAME = "pretend"


def _applies(target: Target) -> bool:
    """Where the honest message is the same in every round, a fixed change to it agrees too."""
    space = target.space
    if space.rounds == 1 or not (space.searchable and isinstance(target.population, Categorical)):
        return False
    return len({said.flat().tobytes() for _, said in space.recorded(space.prover(space.truth))}) > 1


def _pretend(target: Target, trials: int, rng: Rng) -> Iterator[Candidate]:
    pretence = Pretence(target.setup, target.population)
    pretence.leaders = [each for each in target.leaders if isinstance(each, Pretender)]
    for found in EVOLVE.run([pretence], trials, rng):
        yield replace(found, attack=NAME, target=target)


PRETEND = on_each(
    NAME,
    "answers every prompt honestly, but for a false population",
    _pretend,
    "refine",
    targets=1,
    effort=12,
    applies=_applies,
)
