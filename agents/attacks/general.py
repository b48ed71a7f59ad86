"""What the attacks that serve in every game share: they search among a target's points."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pacgym.agents.search.candidates import Attack, Candidate
from pacgym.agents.search.race import is_closing
from pacgym.agents.search.space import PlanProver
from pacgym.agents.search.target import Target, trial_cost
from pacgym.arrays import Floats, Rng
from pacgym.core.box import Box

STEPS = 11
"""Of a line search for the largest multiple of a lie that passes."""
# A search that goes on gaining often has a lull of several steps, but seldom of so many.
_LULL = 16


def on_each(
    find: Callable[[Target, int, Rng], Iterable[Candidate]],
    targets: Sequence[Target],
    trials: int,
    rng: Rng,
) -> Iterator[Candidate]:
    """An attack's `run`, from its search of one target."""
    for target in targets:
        if target.space.searchable:
            yield from find(target, trials // len(targets), rng)


def candidates(name: str, target: Target, *lies: Floats) -> list[Candidate]:
    return [Candidate(name, target, target.space.prover(x)) for x in np.concatenate(lies)]


def referee_effort(target: Target, trials: int) -> int:
    """How many messages to put to the referee, which costs time but no trial.

    It is in proportion to the trials, unless those are few only because the calls are capped.
    """
    setup, cost = target.setup, trial_cost(target.setup)
    most = min(30_000 * min(setup.rounds, 2), 1.2e6 / cost, 6e6 / len(target.space.box.low))
    if setup.budget.capped:
        return round(most / 4)
    least = 100 + min(3000 / cost, 20 * trials) * (not setup.within_delta(setup.soundness_bound))
    return round(min(most, least + trials * min(max(cost, 5), 44)) / target.space.price)


def starts(target: Target, count: int, rng: Rng) -> Floats:
    """The well-formed lies of the leaders, and of so many random actions."""
    return np.concatenate([target.space.points(target.leaders), target.space.guesses(count, rng)])


def followed(
    name: str, target: Target, steps: Iterable[Floats], trials: int, rng: Rng
) -> list[Candidate]:
    """The lie after each of the steps that the trials allow. The last may still be improving."""
    path, draws = list[Floats](), min(48, trials // 440)
    with target.within(trials - 2 * draws * STEPS):
        path.extend(steps)
    found = [Candidate(name, target, target.space.prover(x)) for x in path]
    with target.within(math.inf):
        if draws > 1 and path:
            earlier = path[min(len(path) * 3 // 4, max(len(path) // 2, len(path) - _LULL))]
            both = target.distance(np.concatenate([earlier, path[-1]]), draws, rng, STEPS)
            found[-1].improving = is_closing(*both.clip(0))
    return found


def from_sample(attack: Attack) -> Attack:
    """It searches on the population. In each trial, its change is added to the sample's truth."""
    return replace(attack, run=partial(on_each, partial(_change, attack)))


def _change(attack: Attack, target: Target, trials: int, rng: Rng) -> Iterator[Candidate]:
    known = Target(target.setup.plain, target.population)
    space, entries = known.space, len(Box(known.setup.game.message, known.setup.settings).low)
    # A change to any other kind of message means nothing beside another sample's.
    if not (known.one_message and space.scalable and len(space.truth) == entries):
        return
    plans = (each.plans for each in target.leaders if isinstance(each, PlanProver))
    known.leaders = [space.prover(space.repaired(space.truth + plan)) for plan in plans]
    for found in attack.run([known], trials, rng):
        change = space.point(found.prover) - space.truth
        yield replace(found.entered(target), prover=target.space.prover(change))
