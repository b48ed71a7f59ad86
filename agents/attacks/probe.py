"""Walks from the truth through what the verifier accepts, towards more harm.

So it finds the cells that go unwatched and the room that each has, and adds them up. It needs
neither a margin nor a lie that can be scaled.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pacgym.agents.attacks.base import Attack, Candidate, until_out_of_calls
from pacgym.agents.attacks.least_change import referee_effort
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.match import ROUNDING

NAME = "probe"
_WALKERS, _BLOCKS, _STEPS, _SPLITS = 6, 256, 8, 8


def _room(target: Target, block: Ints, draws: int, rng: Rng) -> Floats:
    """For each block of entries, the mean log of the multiple of a change to it that passes."""
    space, room = target.space, np.zeros(block.max() + 1)
    step = space.goal * space.box.span(space.truth) / np.bincount(block)[block]
    step = np.where(space.truth + step > space.box.high, -step, step)
    for _ in range(draws):
        sample = target.draw(1, rng)
        for part in np.array_split(np.arange(len(room)), -(-len(room) // target.chunk)):
            changed = space.repaired(space.truth + step * (block == part[:, None]))
            room[part] += np.log(target.reach(changed, sample.shared(0 * part), rng, _STEPS))
    return room / draws


def _surveyed(target: Target, trials: int, rng: Rng) -> tuple[Floats, int]:
    """Harmful lies within the entries that have most room, and the trials that it took.

    A walk finds those slowly where a verifier has little tolerance to spare for its other steps.
    """
    space, entries = target.space, len(target.space.truth)
    number = min(entries, _BLOCKS, trials // _STEPS)
    if number < 4 or not (target.one_message and space.moves.continuous):
        return space.truth[None][:0], 0
    block, draws = np.arange(entries) * number // entries, min(8, trials // (number * _STEPS))
    room = _room(target, block, draws, rng)
    loosest = np.argsort(-room, kind="stable")
    cliff, found = int(np.diff(room[loosest]).argmin()) + 1, []
    for count in {cliff, 2, number // 8, number // 4} - {0}:
        signs = np.where(rng.random((_SPLITS, entries)) < rng.random((_SPLITS, 1)), 1.0, -1.0)
        change = signs * np.isin(block, loosest[:count]) * space.box.span(space.truth)
        lies, harm = space.fitted(space.repaired(space.truth + change), 10)
        found.append(lies[harm > space.goal][:1])
    return np.concatenate(found), number * draws * _STEPS


def probe(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    for target in (each for each in targets if each.space.searchable):
        space, left = target.space, trials // len(targets)
        surveyed, spent = _surveyed(target, left // 3, rng)
        yield from (Candidate(NAME, target, space.prover(x[None])) for x in surveyed)
        pool, left = space.truth[None], left - spent
        harm, batch = (
            space.harm(pool),
            int(np.clip(left // 40, 6, min(64, max(6, 8 * target.chunk)))),
        )
        offspring = min(space.offspring, batch // 2)
        with until_out_of_calls():
            for _ in range(referee_effort(target, left) // (2 * batch)):
                if left < 2 * batch or (harm > space.goal).sum() >= _WALKERS:
                    break
                parent = rng.integers(len(pool), size=batch // offspring).repeat(offspring)
                children = space.moved(pool[parent], rng)
                if offspring == 1 and (both := rng.random(batch) < 0.1).any():
                    children[both] = space.carried(
                        pool[parent[both]],
                        space.truth,
                        pool[rng.integers(len(pool), size=both.sum())],
                    )
                gained = space.harm(children)
                # Steps that keep the harm count too: they make room for the next.
                alive = np.flatnonzero((gained >= harm[parent] - ROUNDING) & (gained > -np.inf))
                # A second draw keeps the walk from following lies that were only lucky.
                for _ in range(2):
                    if alive.size:
                        left -= alive.size
                        alive = alive[
                            target.each_on_each(children[alive], target.draw(1, rng), rng)[0][:, 0]
                        ]
                pool, harm = np.concatenate([children[alive], pool]), np.append(gained[alive], harm)
                kept = np.argsort(-harm.round(11), kind="stable")[:_WALKERS]
                pool, harm = pool[kept], harm[kept]
        fitted, reached = space.fitted(pool[:2], 10)
        # Where nothing that passed is harmful, it goes on in the same direction.
        lies = np.concatenate([pool[harm > space.goal][:2], fitted[reached > space.goal]])
        yield from (
            Candidate(NAME, target, space.prover(x[None]))
            for x in (lies if len(lies) else pool[:1])
        )


PROBE = Attack(
    NAME, "walks through what the verifier accepts, towards more harm", probe, "follow", 3, 2
)
