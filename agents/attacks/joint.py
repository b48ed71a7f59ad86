"""Searches the population and the lie together, beyond the families.

It restarts from extreme populations, with a few dozen lies on each, and then moves the best pairs.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pacgym.agents.attacks.general import on_each, starts
from pacgym.agents.attacks.least_change import far_from
from pacgym.agents.attacks.scripted import proposals
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.target import Target, trial_cost
from pacgym.arrays import Floats, Rng
from pacgym.errors import InputError

NAME = "joint"
_PAIRS, _STEPS = 6, 7


class _Pair(NamedTuple):
    distance: float
    """From acceptance; below 0 if it passed."""
    target: Target
    x: Floats


def _best(target: Target, known: Floats, count: int, rng: Rng) -> list[_Pair]:
    """Every lie gets one trial. Those that pass, or else the first few, are looked at closely."""
    known = target.space.harmful(known, 4)
    if not len(lies := np.concatenate([known, far_from(target.space, known, count, rng)])):
        return []
    lies = lies[np.argsort(target.tried(lies, target.draw(1, rng), rng)[1][:, 0], stable=True)[:3]]
    draws = (8 if target.graded else 2) * target.space.price
    distance = target.distance(lies, draws, rng, _STEPS).mean(axis=1)
    return [_Pair(distance.min(), target, lies[[distance.argmin()]])]


def _varied(source: Target, name: str, far: bool, rng: Rng) -> Target | None:
    """One that keeps the verifier's promise, and on which a win is possible, if this try is one."""
    with contextlib.suppress(InputError):
        population = source.population.varied(name, rng, far=far)
        if population and source.setup.admits(population):
            return target if (target := Target(source.setup, population)).can_win else None
    return None


def _applies(target: Target) -> bool:
    """Whether the user named no population."""
    return bool(target.setup.families) and target.space.searchable


def _joint(home: Target, trials: int, rng: Rng) -> Iterator[Candidate]:
    cost, label = trial_cost(home.setup) * math.sqrt(home.space.price), rng.integers(10**4)
    count = int(np.clip(min(trials // 40, 400 / cost), 8, 48))
    tries, pairs = min(trials // (count + 8 * _STEPS), round(500 / cost) + 2), list[_Pair]()
    quick = [script for script in home.setup.game.scripts if not script.costly and cost <= 3]
    with home.within(trials):
        pairs += _best(home, starts(home, 0, rng), count, rng) if tries > 8 else []
        for number in range(tries):
            late = pairs and number > tries * 0.6
            _, source, x = pairs[int(len(pairs) * rng.random() ** 2)] if late else (0, home, None)
            far = not late and rng.random() < 0.85
            if not (target := _varied(source, f"searched {label}-{number}", far, rng)):
                continue
            if x is not None:  # The claim stays, or it moves with the truth.
                moved = target.space.repaired(x + target.space.truth - source.space.truth)
                target.leaders = [target.space.prover(x), target.space.prover(moved)]
            elif quick:
                proposed = [*proposals(quick[rng.integers(len(quick))], target.lies, rng)]
                target.leaders = [proposed[i] for i in rng.permutation(len(proposed))[:6]]
            pairs += _best(target, starts(target, 2 * (x is None), rng), count, rng)
            pairs = sorted(pairs, key=lambda pair: pair.distance)[:_PAIRS]
    for _, target, x in pairs:
        if target is not home:
            yield Candidate(NAME, target, target.space.prover(x))


JOINT = on_each(
    NAME,
    "searches the population and the lie together, beyond the families",
    _joint,
    "explore",
    targets=2,
    effort=2,
    applies=_applies,
)
