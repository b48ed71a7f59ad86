"""The most harmful lie that the verifier still accepts, whatever ε is.

The suite is aimed at one level of harm after another. Each of its best lies is then scaled, up or
down, to where it is just accepted often enough.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pacgym import limits
from pacgym.agents.attacks.base import Attack, Candidate
from pacgym.agents.search.populations import PopulationPool
from pacgym.agents.search.suite import Suite
from pacgym.agents.search.target import Spend, Target
from pacgym.arrays import Rng
from pacgym.core.play import ROUNDING
from pacgym.core.roles import Verifier
from pacgym.core.settings import Settings
from pacgym.core.setup import Setup

_AIMS = 4
_STEPS = 13


class Accepted(NamedTuple):
    harm: float
    candidate: Candidate


def _verifier(
    make: Callable[..., Verifier], own: Settings, aimed: Settings, tester: object
) -> Verifier:
    return make(own, tester)


def aimed_at(setup: Setup, harm: float) -> Setup:
    """The same verifier, with the referee and the lies taking this much harm for a win."""
    spec = replace(setup.spec, verifier=partial(_verifier, setup.spec.verifier, setup.settings))
    return replace(setup, settings=replace(setup.settings, epsilon=harm), spec=spec)


def stretched(candidate: Candidate, rate: float, draws: int, rng: Rng) -> Accepted | None:
    """The largest multiple of its lie that is accepted at about this rate, if one is."""
    target, space = candidate.target, candidate.target.space
    if not space.searchable or not space.formed(x := space.point(candidate.prover))[0]:
        return None
    for _ in range(3 * space.moves.continuous):
        multiples = [
            target.reach(x, target.draw(size, rng), rng, _STEPS) for size in target.chunks(draws)
        ]
        multiple = np.quantile(np.concatenate(multiples), 1 - rate, method="lower")
        # Bisection ends between a multiple that passes and one that fails.
        x = space.scaled(x, np.array([(math.sqrt(multiple) - 0.5**_STEPS) ** 2]))
        if multiple < 3.9:
            break
    results = target.fresh(space.prover(x), 4 * draws, rng, counted=False)
    if sum(int(result.accepted.sum()) for result in results) < 4 * draws * rate * (
        0.7 if space.moves.continuous else 1
    ):
        return None
    return Accepted(float(space.harm(x)[0]), Candidate(candidate.attack, target, space.prover(x)))


def largest_harm(
    setup: Setup,
    known: Sequence[Candidate],
    attacks: Sequence[Attack],
    rate: float,
    trials: int,
    rng: Rng,
    spend: Spend,
) -> Iterator[Accepted]:
    """Ever more harmful lies that seem to be accepted at this rate, starting from those known."""
    draws, best, aim = int(np.clip(trials // 1000, 3, 1000)), None, setup.settings.epsilon
    for attempt in range(_AIMS + 1):
        for candidate in known[:3]:
            target = Target(setup, candidate.target.population, spend)
            found = stretched(candidate.entered(target), rate, draws, rng)
            if found and (best is None or found.harm > best.harm + ROUNDING):
                yield (best := found)
        # Aim further after a success, and nearer after a miss.
        reached = max(best.harm, 0) if best else 0.0
        aim = reached * 1.15 if reached >= aim else reached + min(aim - reached, reached or aim) / 2
        if attempt == _AIMS or not limits.LEAST_EPSILON <= aim < 1:
            return
        aimed = aimed_at(setup, aim)
        own = [*attacks, *([_starting_from(best.candidate)] if best else [])]
        suite = Suite(aimed, PopulationPool(aimed, rng), own, trials * 3 // (4 * _AIMS), rng, spend)
        suite.run(stop_at_sure_win=True)
        known = suite.ranking


def _starting_from(candidate: Candidate) -> Attack:
    def run(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
        population = candidate.target.population
        same = (target for target in targets if target.population is population)
        target = next(same, None) or Target(targets[0].setup, population)
        x, _ = target.space.fitted(target.space.point(candidate.prover), 8)
        yield Candidate(candidate.attack, target, target.space.prover(x))

    return Attack("earlier", "the most harmful lie so far, scaled up", run, together=True)
