"""What the attacks that serve in every game share: they search among a target's points."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from pacgym.agents.search.candidates import Attack, Candidate
from pacgym.agents.search.race import is_closing
from pacgym.agents.search.space import PlanProver
from pacgym.agents.search.target import Target, trial_cost
from pacgym.arrays import Floats, Rng
from pacgym.core.box import Box

Find: TypeAlias = Callable[[Target, int, Rng], Iterable[Candidate]]
"""The search of one target, in so many trials."""

STEPS = 11
"""Of a line search for the largest multiple of a lie that passes."""
# A search that goes on gaining often has a lull of several steps, but seldom of so many.
_LULL = 16


def _on_each(
    find: Find, applies: Callable[[Target], bool], targets: Sequence[Target], trials: int, rng: Rng
) -> Iterator[Candidate]:
    for target in filter(applies, targets):
        yield from find(target, trials // len(targets), rng)


def on_each(
    name: str,
    summary: str,
    find: Find,
    stage: Literal["explore", "refine"],
    *,
    targets: int,
    effort: int,
    applies: Callable[[Target], bool] = lambda target: target.space.searchable,
    any_threat: bool = False,
) -> Attack:
    """An attack that has `find` search each target by itself, wherever it `applies`."""
    run = partial(_on_each, find, applies)
    return Attack(
        name, summary, run, stage, targets, effort, any_threat=any_threat, applies=applies
    )


def is_one_vector(target: Target) -> bool:
    """Whether each attempt is one message about a known population, with no prompt."""
    once = target.single
    return once.one_message and once.space.searchable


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
    return replace(attack, run=partial(_on_each, partial(_change, attack), attack.applies))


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
