"""The most harmful lie that the verifier still accepts, whatever ε is.

The scripts' lies are stretched first. Then the suite is aimed at one level of harm after another.
Each of the best lies is scaled, up or down, to where it is just accepted often enough.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pacgym import limits
from pacgym.agents.attacks.base import Attack, Candidate
from pacgym.agents.search.populations import PopulationPool
from pacgym.agents.search.stretch import furthest
from pacgym.agents.search.suite import Suite, score
from pacgym.agents.search.target import Spend, Target
from pacgym.agents.search.threatened import suite_for
from pacgym.arrays import Floats, Rng
from pacgym.core.match import ROUNDING
from pacgym.core.setup import Setup

_AIMS, _BISECTIONS = 4, 7
_STEPS, _CORRECTIONS = 13, 8
MOST_TUNING = 40_000
"""The trials that settle the size of the last lie."""


class Accepted(NamedTuple):
    harm: float
    candidate: Candidate


def _at_limit(
    target: Target, x: Floats, rate: float, draws: int, rng: Rng
) -> tuple[Floats, float, int]:
    """The lie at the largest multiple that this share of the draws accepts.

    With it come the spread of the draws' limits, as a share of that multiple, and the trials spent.
    """
    spread, spent = 0.0, 0
    for _ in range(3 * target.space.moves.continuous):
        limits = np.concatenate(
            [target.reach(x, target.draw(size, rng), rng, _STEPS) for size in target.chunks(draws)]
        )
        multiple = np.quantile(limits, 1 - rate, method="lower")
        # Bisection ends between a multiple that passes and one that fails.
        x = target.space.scaled(x, np.array([(math.sqrt(multiple) - 0.5**_STEPS) ** 2]))
        upper = limits[limits >= np.median(limits)]
        spread, spent = min(0.5, 1.7 * upper.std() / multiple), spent + draws * _STEPS
        if multiple < 3.9:
            break
    return x, spread, spent


def _acceptance(target: Target, x: Floats, trials: int, rng: Rng) -> float:
    results = target.fresh(target.space.prover(x), trials, rng, counted=False)
    return sum(int(result.accepted.sum()) for result in results) / trials


def _accepted(candidate: Candidate, x: Floats) -> Accepted:
    target, space = candidate.target, candidate.target.space
    return Accepted(float(space.harm(x)[0]), Candidate(candidate.attack, target, space.prover(x)))


def stretched(candidate: Candidate, rate: float, draws: int, rng: Rng) -> Accepted | None:
    """The largest multiple of its lie that is accepted at about this rate, if one is."""
    target, space = candidate.target, candidate.target.space
    if not space.searchable or not space.formed(x := space.point(candidate.prover))[0]:
        return None
    x, *_ = _at_limit(target, x, rate, draws, rng)
    least = rate * (0.7 if space.moves.continuous else 1)
    return _accepted(candidate, x) if _acceptance(target, x, 4 * draws, rng) >= least else None


def tuned(candidate: Candidate, rate: float, trials: int, rng: Rng) -> list[Accepted]:
    """A safe multiple of a stretched lie, and then one that is accepted at nearly this rate.

    A draw's limit costs many trials, so a few give the scale, and single trials do the rest by
    the steps of Robbins and Monro.
    """
    target, space = candidate.target, candidate.target.space
    draws = int(np.clip(trials // (4 * _STEPS), 4, 400))
    x, spread, spent = _at_limit(target, space.point(candidate.prover), rate, draws, rng)
    multiple, each = np.ones(1), min(trials - spent, MOST_TUNING) // _CORRECTIONS
    for step in range(_CORRECTIONS if each > 0 else 0):
        excess = _acceptance(target, space.scaled(x, multiple), each, rng) - rate
        multiple *= np.exp(spread * np.clip(excess / (rate * (step + 1)), -1, 1))
    return [_accepted(candidate, space.scaled(x, multiple * less)) for less in (1 - spread, 1)]


def _scripted(setup: Setup, target: Target, attacks: Sequence[Attack], rng: Rng) -> list[Candidate]:
    """The scripts' lies, by turns. Some cannot do as much harm as ε, and are aimed lower."""
    less = setup.aimed_at(max(setup.settings.epsilon / 4, limits.LEAST_EPSILON))
    both = target, Target(less, target.population)
    lists = [
        max(([*attack.run([each], 0, rng)] for each in both), key=len)
        for attack in attacks
        if attack.stage == "scout" and not attack.effort
    ]
    return [each for turn in itertools.zip_longest(*lists) for each in turn if each]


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
    spent: list[int] = []

    def spending(count: int) -> None:
        spent.append(count)
        spend(count)

    first = Target(setup, known[0].target.population, spending)
    if first.one_message and first.space.searchable and first.space.moves.continuous:
        here = [each for each in known[:3] if each.target.population is first.population]
        field = here + _scripted(setup, first, attacks, rng)
        far = furthest(first, field, trials * 3 // 5, rng)[:2]
        if far:
            yield (best := _accepted(far[0], first.space.point(far[0].prover)))
        known = [*far, *known[:3]]
    else:
        known = known[:3]
    for attempt in range(_AIMS + 1):
        for candidate in known:
            target = Target(setup, candidate.target.population, spending)
            found = stretched(candidate.entered(target), rate, draws, rng)
            if found and (best is None or found.harm > best.harm + ROUNDING):
                yield (best := found)
        # Aim further after a success, and nearer after a miss.
        reached = max(best.harm, 0) if best else 0.0
        aim = reached * 1.15 if reached >= aim else reached + min(aim - reached, reached or aim) / 2
        aim = min(aim, (1 + reached) / 2)
        share = (trials - sum(spent)) * 3 // (4 * max(_AIMS - attempt, 1))
        if attempt == _AIMS or share < 1 or not limits.LEAST_EPSILON <= aim < 0.99:
            return
        aimed = setup.aimed_at(aim)
        own = [*attacks, *([_starting_from(best.candidate)] if best else [])]
        suite = Suite(aimed, PopulationPool(aimed, rng), own, share, rng, spending)
        suite.run(stop_at_sure_win=True)
        known = suite.ranking[: 3 if draws > 3 else 1]


def largest_under_threat(
    setup: Setup, attacks: Sequence[Attack], rate: float, trials: int, rng: Rng, spend: Spend
) -> Iterator[Accepted]:
    """Ever more harmful provers that seem to win at this rate, each aimed at its own harm.

    Such a prover is no one message that could be scaled, so the suite's aim is bisected.
    """
    low, high, aim, each = 0.0, 1.0, setup.settings.epsilon, trials // _BISECTIONS
    for _ in range(_BISECTIONS):
        aimed = setup.aimed_at(max(aim, limits.LEAST_EPSILON))
        suite = suite_for(aimed, PopulationPool(aimed, rng), attacks, each * 4 // 5, rng, spend)
        suite.run(stop_at_sure_win=True)
        checked = max(1, each // (3 * setup.settings.attempts))
        if suite.best and score(suite.best, checked, rng).wins >= rate * checked:
            yield Accepted(low := aim, suite.best)
        else:
            high = aim
        aim = min(2 * aim, (low + high) / 2)


def _starting_from(candidate: Candidate) -> Attack:
    def run(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
        population = candidate.target.population
        same = (target for target in targets if target.population is population)
        target = next(same, None) or Target(targets[0].setup, population)
        x, _ = target.space.fitted(target.space.point(candidate.prover), 8)
        yield Candidate(candidate.attack, target, target.space.prover(x))

    return Attack("earlier", "the most harmful lie so far, scaled up", run, together=True)
