"""Moves one harmful lie, a generation at a time, to where the verifier comes nearest to accepting.

Lies are compared on the same draws, so that luck cancels. The measure is the verifier's margin if
it has one. With only yes or no, it is the largest multiple of the lie that each draw accepts.
"""

import itertools
import math
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from pacgym.agents.attacks.general import STEPS, followed, on_each, referee_effort, starts
from pacgym.agents.attacks.least_change import least_changed
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng

NAME = "evolve"
_FINALISTS = 5
# After so many generations in a row in which every draw accepted, there is no more to gain.
_ENOUGH = 25


def _scores(distance: Floats, delta: float) -> Floats:
    """Lower is better. A rare win needs a lucky draw, so spread counts for as much as it helps.

    The first row is the lie to beat.
    """
    mean, spread = distance.mean(axis=1), distance.std(axis=1)
    if distance.shape[1] < 8:
        return mean
    most = NormalDist().inv_cdf(1 - min(delta, 0.05)) + 1
    return mean - np.clip(mean[0] / max(spread[0], 1e-12), -2, most) * spread


def _finalists(target: Target, x: Floats, offspring: int, draws: int, rng: Rng) -> Floats:
    """The harmful children of `x` that look best on a few draws, and blends of them."""
    space, bisections = target.space, 6 * target.one_message
    children = space.children(x, offspring, rng)[0]
    raw, others = np.split(children, [offspring // 4])
    children = np.concatenate(
        [raw[space.harm(raw) > space.goal], space.harmful(others, bisections)]
    )
    if not len(children := children[(children != x).any(axis=1)]):
        return children
    if target.graded:
        distance = target.distance(np.concatenate([x, children]), draws, rng, STEPS)
        scores = _scores(distance, target.setup.settings.delta)[1:]
    else:
        # Asked where the parent just fails, each yes or no is a comparison near even odds.
        sample = target.draw(draws, rng)
        limit = target.reach(x, sample, rng, STEPS).repeat(len(children), axis=0)
        passes = target.tried(children, sample, rng, limit * 1.003 + 0.5**STEPS)[0].sum(axis=1)
        passes += target.tried(children, target.draw(1, rng), rng)[0][:, 0]
        scores = rng.random(len(children)) / 2 - passes
    best = children[np.argsort(scores)[:_FINALISTS]]
    if not space.scalable or len(best) < 2:
        return best
    # Good moves often combine, and their mean has less of their noise.
    steps = best[:3] - x
    blends = space.repaired(x + np.stack([steps.mean(axis=0), steps.sum(axis=0)]))
    return np.concatenate([best, space.harmful(blends, bisections)])


def _generations(target: Target, x: Floats, trials: int, rng: Rng) -> Iterator[Floats]:
    """The lie after each. It changes only for one that is clearly better."""
    offspring = int(np.clip(trials // 200, 8, min(48, max(8, 4 * target.chunk))))
    draws = fewest = 1.0
    if (most := max(1, trials / (offspring * 80))) >= 4:
        # Where luck decides the wins, a few draws would lead it away from a good start.
        distance = target.distance(x, 32, rng, STEPS)
        if abs(distance.mean()) < 4 * distance.std():
            draws = fewest = max(2, most / 5)
    streak = 0
    while streak < _ENOUGH:
        field = np.concatenate([x, _finalists(target, x, offspring, round(draws), rng)])
        if len(field) > 1:
            distance = target.distance(field, 4 * round(draws), rng, STEPS)
            gains = -_scores(distance, target.setup.settings.delta)
            gains, noise = gains - gains[0], (distance - distance[0]).std(axis=1)
            best, count = int(gains.argmax()), distance.shape[1]
            winner = best * (gains[best] > (2 + 4 / count) * noise[best] / math.sqrt(count))
            # More draws help only where luck, and not the moves, keeps a gain from showing.
            noisy = np.mean(noise[1:] > np.abs(gains[1:]) * math.sqrt(draws)) > 0.25
            draws = min(max(draws * (1.3 if noisy and not winner else 0.93), fewest), most)
            x, streak = field[[winner]], (streak + 1) * (distance[winner].max() <= 0)
        yield x


def _start(target: Target, trials: int, rng: Rng) -> Floats:
    """The best harmful leader, or else the best of some least changed lies, or none."""
    space, found = target.space, starts(target, 0, rng)[:1]
    # One that is harmful as it stands may owe its success to its exact values.
    if len(found) and space.harm(found)[0] > space.goal:
        return found
    if len(found := space.harmful(starts(target, 0, rng), 8)):
        return found[:1]
    found = least_changed(target, referee_effort(target, trials) // 4, rng)
    if draws := len(found) and min(16, trials // (20 * STEPS * len(found))):
        return found[[target.distance(found, draws, rng, STEPS).mean(axis=1).argmin()]]
    return found[:1]


def _evolve(target: Target, trials: int, rng: Rng) -> list[Candidate]:
    if not len(x := _start(target, trials, rng)):
        return []
    most = max(8, referee_effort(target, trials) // 80)
    steps = itertools.chain([x], itertools.islice(_generations(target, x, trials, rng), most))
    return followed(NAME, target, steps, trials, rng)[-1:]


EVOLVE = on_each(
    NAME,
    "moves the best lie to where the verifier comes nearest to accepting",
    _evolve,
    "refine",
    targets=2,
    effort=10,
)
