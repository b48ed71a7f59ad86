"""Trials that are independent, as an interval needs, whatever users' code does with a batch."""

from collections.abc import Iterator
from dataclasses import replace

from pacgym.arrays import Rng
from pacgym.core.match import Result, fork
from pacgym.core.roles import Prover
from pacgym.core.setup import Setup
from pacgym.core.user_prover import UserProver
from pacgym.core.usercode import is_built_in
from pacgym.populations.base import Population
from pacgym.threats.per_trial import PerTrialSamples
from pacgym.threats.play import begin, draw, play

# Enough verifiers side by side to spread the cost of a network's answer, in little memory.
_SIDE_BY_SIDE = 256


def shares_no_coins(setup: Setup, population: Population) -> bool:
    """Whether the trials of one batch are known to be independent, the prover aside."""
    own = setup.built_in_verifier and is_built_in(setup.game.referee) and is_built_in(population)
    return own and not any(each.tester and each.tester.shares_coins for each in setup.members)


def play_independently(
    setup: Setup, population: Population, prover: Prover, trials: int, rng: Rng
) -> Iterator[Result]:
    """Play fresh trials so that no call of users' code is about more than one of them.

    Then no coin is shared, wherever it comes from. `UserTester` and `UserProver` see to that for
    the functions that they wrap.
    """
    if setup.tester and setup.tester.shares_coins:
        setup = replace(setup, tester=setup.tester.one_by_one())
    together = shares_no_coins(setup, population)
    # Side by side, a user's prover would gain no speed, and might see its data filled up.
    if not is_built_in(prover) or (type(prover) is UserProver and not together):
        for _ in range(trials):
            yield play(setup, population, prover, draw(setup, population, 1, rng), rng)
    elif together:
        yield play(setup, population, prover, draw(setup, population, trials, rng), rng)
    else:
        for first in range(0, trials, _SIDE_BY_SIDE):
            size = min(_SIDE_BY_SIDE, trials - first)
            samples = PerTrialSamples(setup, population, size, fork(rng), apart=True)
            yield begin(setup, population, samples, fork(rng)).finish(prover, fork(rng))
