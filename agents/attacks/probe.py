"""Walks from the truth through what the verifier accepts, towards more harm.

So it finds the cells that go unwatched and the room that each has, and adds them up. It needs
neither a margin nor a lie that can be scaled.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from pacgym.agents.attacks.general import candidates, on_each, referee_effort
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.conditions import has_conditions
from pacgym.agents.search.target import Target
from pacgym.arrays import Array, Bools, Floats, Ints, Rng
from pacgym.core.match import ROUNDING
from pacgym.theory.numerics import least

NAME = "probe"
_WALKERS, _BLOCKS, _STEPS, _SPLITS = 6, 256, 8, 8


def _surveyed(target: Target, trials: int, rng: Rng) -> Iterator[Floats]:
    """Harmful lies within the blocks of entries that the verifier watches least.

    A walk finds those slowly where a verifier has little tolerance to spare for its other steps.
    """
    entries = len(target.space.truth)
    number = min(entries, _BLOCKS, trials // (_STEPS + 1))
    if number >= 4 and target.one_message and target.space.scalable:
        block = np.arange(entries) * number // entries
        parts = np.array_split(np.arange(number)[:, None], -(-number // target.chunk))
        if np.isfinite(target.space.box.low).all():
            yield _emptied(target, block, parts, rng)
        yield from _loosest(target, block, parts, min(8, trials // (number * _STEPS)), rng)


def _emptied(target: Target, block: Ints, parts: Sequence[Array], rng: Rng) -> Floats:
    """The fewest blocks that do harm at their low bound, of those that each pass there.

    A check may leave out what is empty, and yet notice any smaller change.
    """
    space, harm = target.space, list[float]()

    def lies(emptied: Bools) -> Floats:
        return space.repaired(np.where(emptied, space.box.low, space.truth))

    for part in parts:
        passed = target.tried(x := lies(block == part), target.draw(1, rng), rng)[0][:, 0]
        harm.extend(np.where(passed, space.harm(x), 0))
    order = np.argsort(np.negative(harm))[: np.count_nonzero(np.greater(harm, 0))]

    def first(count: int) -> Floats:
        return lies(np.isin(block, order[:count])[None])

    x = first(least(lambda n: n >= len(order) or space.harm(first(n))[0] > space.goal))
    return x[space.harm(x) > space.goal]


def _loosest(
    target: Target, block: Ints, parts: Sequence[Array], draws: int, rng: Rng
) -> Iterator[Floats]:
    """Lies in the blocks that can move furthest."""
    space, span = target.space, target.space.box.span(target.space.truth)
    step = space.goal * span / np.bincount(block)[block]
    step = np.where(space.truth + step > space.box.high, -step, step)
    sample, room = target.draw(draws, rng), list[float]()
    for part in parts:
        changed = space.repaired(space.truth + step * (block == part))
        room.extend(np.log(target.reach(changed, sample, rng, _STEPS) + 0.5**_STEPS).mean(axis=1))
    loosest = np.argsort(np.negative(room), kind="stable")
    cliff = int(np.diff(np.take(room, loosest)).argmin()) + 1
    for count in {cliff, 2, len(room) // 8, len(room) // 4} - {0}:
        rising = rng.random((_SPLITS, len(block))) < rng.random((_SPLITS, 1))
        change = np.where(rising, span, -span) * np.isin(block, loosest[:count])
        yield space.harmful(space.repaired(space.truth + change), 10)[:1]


def _without_a_group(target: Target) -> Floats:
    """The truth with its lightest group empty, for each way to group its entries."""
    space, truth = target.space, target.space.truth
    groups = space.moves.groupings(truth, _BLOCKS) if space.adds_up and target.one_message else ()
    some = itertools.islice(groups, target.chunk)
    found = [truth * (group != np.bincount(group, truth).argmin()) for group in some]
    return space.repaired(np.array([truth, *found]))


def _passing(target: Target, x: Floats, rng: Rng) -> tuple[Ints, Bools]:
    """The rows that pass on two draws, and whether a condition has lapsed under each of those.

    The second draw keeps the walk from following lies that were only lucky.
    """
    rows = np.arange(len(x))
    for _ in range(1 if has_conditions(target) else 2):
        if rows.size:
            rows = rows[target.tried(x[rows], target.draw(1, rng), rng)[0][:, 0]]
    if not (rows.size and has_conditions(target)):
        return rows, np.zeros(len(rows), np.bool_)
    excess = target.excess_on(x[rows], target.draw(1, rng), int(rng.integers(2**63)))
    again = ~(excess > 0).any(axis=1)
    return rows[again], np.isnan(excess[again]).max(axis=1)


def _walkers(harm: Floats, lapsed: Bools) -> Ints:
    """The most harmful lies, and the most harmful of those under which a condition has lapsed.

    A check that meets a NaN may stop looking, so those have more to gain than their harm shows.
    """
    order = np.argsort(-harm.round(11), kind="stable")
    return order[np.isin(order, [*order[:_WALKERS], *order[lapsed[order]][:_WALKERS]])]


def _probe(target: Target, trials: int, rng: Rng) -> Iterator[Candidate]:
    space, surveyed = target.space, list[Floats]()
    batch = int(np.clip(trials // 50, 6, min(64, max(6, 8 * target.chunk))))
    pool, lapsed = space.truth[None], np.zeros(1, np.bool_)
    harm = space.harm(pool)
    with target.within(trials):
        surveyed.extend(_surveyed(target, trials // 3, rng))
        for step in range(referee_effort(target, trials) // (2 * batch)):
            if (harm > space.goal).sum() >= _WALKERS:
                break
            x, parent = space.children(pool, batch, rng) if step else (_without_a_group(target), 0)
            gained = space.harm(x)
            # Steps that keep the harm count too: they make room for the next.
            alive = np.flatnonzero((gained >= harm[parent] - ROUNDING) & (gained > -np.inf))
            passed, newly = _passing(target, x[alive], rng)
            pool = np.concatenate([x[alive[passed]], pool])
            harm = np.append(gained[alive[passed]], harm)
            lapsed = np.append(newly, lapsed)
            kept = _walkers(harm, lapsed)
            pool, harm, lapsed = pool[kept], harm[kept], lapsed[kept]
    # Where nothing that passed is harmful, it goes on in the same direction.
    lies = np.concatenate([*surveyed, pool[harm > space.goal][:2], space.harmful(pool[:2], 10)])
    yield from candidates(NAME, target, lies if len(lies) else pool[:1])


PROBE = on_each(
    NAME,
    "walks through what the verifier accepts, towards more harm",
    _probe,
    "explore",
    targets=3,
    effort=2,
)
