"""Searches the population and the lie together, beyond the families.

It restarts from extreme populations, with a few dozen lies on each, and then moves the best pairs.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pacgym.agents.attacks.base import Attack, Candidate, until_out_of_calls
from pacgym.agents.attacks.evolve import nearness
from pacgym.agents.attacks.least_change import far_from, least_changed, starts
from pacgym.agents.attacks.scripted import proposals, scripts_of
from pacgym.agents.search.target import Target, trial_cost
from pacgym.arrays import Floats, Rng
from pacgym.errors import InputError

NAME = "joint"
_PAIRS = 6
_STEPS = 7


class _Pair(NamedTuple):
    distance: float
    """From acceptance; below 0 if it passed."""
    target: Target
    x: Floats


def _lies(target: Target, carried: Floats | None, count: int, rng: Rng) -> Floats:
    """Harmful ones: from a script, random actions and moves, or near the parent's lie."""
    space, setup = target.space, target.setup
    if carried is None:
        if trial_cost(setup) <= 3 and (
            quick := [script for script in scripts_of(setup.game) if not script.costly]
        ):
            proposed = proposals(quick[rng.integers(len(quick))], target, rng)
            target.leaders = [proposed[i] for i in rng.permutation(len(proposed))[:6]]
        carried = starts(target, 2, rng)[1:]
    if not len(carried) and count < 48:
        return least_changed(target, 8 * count, rng)
    if len(carried):
        carried, harm = space.fitted(carried, 4)
        carried = carried[harm > space.goal]
    return np.concatenate([carried, far_from(space, carried, count, rng)])


def _best(target: Target, lies: Floats, rng: Rng) -> _Pair:
    """Every lie gets one trial. Those that pass, or else the first few, are looked at closely."""
    accepted, margin = target.each_on_each(lies, target.draw(1, rng), rng)
    order = np.argsort(~accepted[:, 0] if margin is None else margin[:, 0], kind="stable")[:3]
    draws = (8 if target.has_margin else 2) * target.space.price
    distance = nearness(target, lies[order], draws, rng, _STEPS).mean(axis=1)
    return _Pair(float(distance.min()), target, lies[order[[distance.argmin()]]])


def joint(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    setup = targets[0].setup
    if not setup.families or not targets[0].space.searchable:
        return  # The user named the population.
    cost = trial_cost(setup) * math.sqrt(targets[0].space.price)
    count = int(np.clip(min(trials // 40, 400 / cost), 8, 48))
    tries, label = min(trials // (count + 8 * _STEPS), round(500 / cost) + 2), rng.integers(10**4)
    known = ((target, starts(target, 0, rng)[1:]) for target in targets if tries > 8)
    known = ((target, x[target.space.harm(x) > target.space.goal]) for target, x in known if len(x))
    pairs = sorted((_best(t, x, rng) for t, x in known if len(x)), key=lambda pair: pair.distance)
    tries -= len(pairs)
    with until_out_of_calls():
        for number in range(tries):
            parent = (
                pairs[int(len(pairs) * rng.random() ** 2)]
                if pairs and number > tries * 0.6
                else None
            )
            source = parent.target if parent else targets[int(rng.integers(len(targets)))]
            target = _varied(
                source, f"searched {label}-{number}", not parent and rng.random() < 0.85, rng
            )
            if target is None:
                continue
            carried = None
            if parent:  # The claim stays, or it moves with the truth.
                space = target.space
                carried = np.concatenate(
                    [parent.x, space.repaired(parent.x + space.truth - source.space.truth)]
                )
                carried = carried[space.formed(carried)]
            if len(lies := _lies(target, carried, count, rng)):
                pairs = sorted([*pairs, _best(target, lies, rng)], key=lambda pair: pair.distance)[
                    :_PAIRS
                ]
    for _, target, x in pairs:
        if target not in targets:
            yield Candidate(NAME, target, target.space.prover(x))


def _varied(source: Target, name: str, far: bool, rng: Rng) -> Target | None:
    """One that keeps the verifier's promise, and on which a win is possible."""
    for _ in range(4):
        with contextlib.suppress(InputError):
            if (population := source.population.varied(name, rng, far=far)) is None:
                return None
            if (
                source.setup.admits(population)
                and (target := Target(source.setup, population, source.spend)).can_win
            ):
                return target
    return None


JOINT = Attack(
    NAME, "searches the population and the lie together, beyond the families", joint, "follow", 2, 2
)
