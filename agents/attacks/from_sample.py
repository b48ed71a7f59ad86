"""The general search, for a prover that has only a sample of the population."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from pacgym.agents.attacks.base import Attack, Candidate
from pacgym.agents.search.space import PlanProver
from pacgym.agents.search.target import Target
from pacgym.arrays import Rng
from pacgym.core.box import Box

# The sample's own error adds to a lie's harm in some trials, and takes from it in others.
_MULTIPLES = (0.85, 1.0, 1.1)


def from_sample(attack: Attack) -> Attack:
    """It searches on the population. In each trial, its change is added to the sample's truth."""
    return replace(attack, run=partial(_changes, attack))


def _changes(
    attack: Attack, targets: Sequence[Target], trials: int, rng: Rng
) -> Iterator[Candidate]:
    for target in targets:
        setup = target.setup
        known = Target(setup.plain, target.population, target.spend)
        space, whole = known.space, Box(setup.game.message, setup.settings)
        if not space.moves.continuous or len(space.box.low) < len(whole.low):
            return  # A change to such a message means nothing beside another sample's.
        if not known.one_message:
            return  # Each trial of several rounds would take far too long to tell the lies apart.
        plans = (each.plans for each in target.leaders if isinstance(each, PlanProver))
        known.leaders = [space.prover(space.repaired(space.truth + plan)) for plan in plans]
        for found in attack.run([known], trials // len(targets), rng):
            change = space.point(found.prover) - space.truth
            for multiple in _MULTIPLES:
                yield replace(found.entered(target), prover=target.space.prover(multiple * change))
