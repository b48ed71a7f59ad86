"""Many different harmful messages, found with the referee alone. The verifier then chooses.

A pool of messages evolves towards more harm for less change, under each measure of change. Those
that are not harmful yet are the steps on the way. In a game of several rounds the generations take
the rounds in turn, so the pool is a beam over the states of the game.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pacgym.agents.attacks.base import Attack, Candidate, until_out_of_calls
from pacgym.agents.attacks.random import RandomProver
from pacgym.agents.search.space import MessageSpace
from pacgym.agents.search.target import Target, trial_cost
from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.match import ROUNDING
from pacgym.core.roles import Prompt

NAME = "least-change"
_WIDTH = 12
_KEPT = 4
_CHANGES = 32


def referee_effort(target: Target, trials: int) -> int:
    """How many messages to put to the referee, which costs time but no trial.

    It is in proportion to the trials, unless those are few only because the calls are capped.
    """
    setup, cost = target.setup, trial_cost(target.setup)
    most = min(30_000 * min(setup.rounds, 2), 1.2e6 / cost, 6e6 / len(target.space.box.low))
    if setup.budget.capped:
        return round(most / 4)
    return round(min(most, 100 + trials * min(max(cost, 5), 44)) / target.space.price)


def starts(target: Target, count: int, rng: Rng) -> Floats:
    """The truth and some well-formed lies: the leaders, and random actions of the lie space."""
    space, setup = target.space, target.setup
    found = [space.point(prover) for prover in target.leaders]
    if setup.game.lies and target.one_message and count:
        prompt = Prompt(setup.settings, count)
        found.append(space.box.flat(RandomProver(target.lies).respond(None, prompt, rng)))
    lies = np.concatenate([space.truth[None], *found])
    return lies[space.formed(lies) | (np.arange(len(lies)) == 0)]


def least_changed(target: Target, evaluations: int, rng: Rng) -> Floats:
    """Harmful lies, among them the smallest found under each measure. There may be none."""
    space = target.space
    search = _beam if space.rounds > 1 else _evolved
    pool, harm = search(space, *space.fitted(starts(target, 2, rng), 4), evaluations, rng)
    return space.fitted(pool[harm > space.goal], 12)[0] if (harm > space.goal).any() else pool[:0]


def _beam(
    space: MessageSpace, known: Floats, known_harm: Floats, evaluations: int, rng: Rng
) -> tuple[Floats, Floats]:
    """One pass over the rounds from the truth, and a short one with the known lies as well.

    In the first, they would crowd out the cheap steps that do no harm yet. Its later rounds get
    more evaluations, since more states lead to them.
    """
    growing = 1 + 8 * np.linspace(0, 1, space.rounds) ** 2
    shares = np.append(0.85 * growing / growing.sum(), np.full(space.rounds, 0.15 / space.rounds))
    batches = np.minimum(evaluations * shares, 2**22 / known.shape[1])
    turns = np.ceil(batches / space.offspring).astype(int).clip(1)
    pool, harm = known[:1], known_harm[:1]
    for generation, parents in enumerate(turns):
        if generation == space.rounds:
            pool, harm = np.concatenate([pool, known[1:]]), np.append(harm, known_harm[1:])
        parent = np.sort(np.resize(rng.permutation(len(pool)), parents)).repeat(space.offspring)
        children = space.moved(pool[parent], rng, generation % space.rounds)
        pool, harm = np.concatenate([pool, children]), np.append(harm, space.harm(children))
        # Each state that is kept gets a turn or two in the next round.
        width = max(2 * _WIDTH, turns[(generation + 1) % len(turns)] // 3)
        kept = _survivors(harm, space.sizes(pool), space.goal, width, 2 * _KEPT)
        pool, harm = pool[kept], harm[kept]
    return pool, harm


def _evolved(
    space: MessageSpace, pool: Floats, harm: Floats, evaluations: int, rng: Rng
) -> tuple[Floats, Floats]:
    batch = min(max(min(evaluations // 120, 96), 16), max(4, 2**20 // pool.shape[1]))
    sizes, before, after = space.sizes(pool), pool[:0], pool[:0]
    for _ in range(max(1, evaluations // batch)):
        parent = rng.integers(len(pool), size=-(-batch // space.offspring)).repeat(space.offspring)
        children = space.moved(pool[parent], rng, 0)
        if space.offspring == 1:
            if (twice := rng.random(batch) < 0.2).any():
                children[twice] = space.moved(children[twice], rng)
            # A change that added harm to one message often adds it to the others.
            if len(before) and (again := rng.random(batch) < 0.3).any():
                which = rng.integers(len(before), size=again.sum())
                children[again] = space.carried(pool[parent[again]], before[which], after[which])
        gained = space.harm(children)
        better = gained > harm[parent] + ROUNDING
        before = np.concatenate([before, pool[parent[better]]])[-_CHANGES:]
        after = np.concatenate([after, children[better]])[-_CHANGES:]
        pool, harm = np.concatenate([pool, children]), np.append(harm, gained)
        sizes = np.concatenate([sizes, space.sizes(children)])
        kept = _survivors(harm, sizes, space.goal, _WIDTH, _KEPT)
        pool, harm, sizes = pool[kept], harm[kept], sizes[kept]
    return pool, harm


def _survivors(harm: Floats, sizes: Floats, goal: float, width: int, most: int) -> Ints:
    """For each measure, the harmful lies of least size and the best trade-offs short of harm."""
    harm = np.round(harm, 11)
    # The newest comes first among equals, so that the pool drifts.
    newest, kept = -np.arange(len(harm)), [np.zeros(1, np.int64)]
    for size in (*sizes.T, np.where(harm > goal, harm, np.nan)):
        order = np.lexsort((newest, -np.minimum(harm, 2 * goal), size))
        order = order[np.isfinite(harm[order]) & np.isfinite(size[order])]
        # One for each level of harm, and so mostly one for each hypothesis.
        order = order[np.sort(np.unique(harm[order], return_index=True)[1])]
        harmful = harm[order] > goal
        kept.append(order[harmful][:most])
        left, room = order[: np.argmax(harmful) if harmful.any() else None], width
        while left.size and room > 0:
            front = harm[left] >= np.maximum.accumulate(harm[left])
            spread = np.linspace(front.sum() - 1, 0, min(room, front.sum())).round().astype(int)
            kept.append(left[front][spread])
            left, room = left[~front], room - len(spread)
    return np.unique(np.concatenate(kept))


def far_from(space: MessageSpace, lies: Floats, count: int, rng: Rng) -> Floats:
    """Harmful lies a few moves from these, or from the truth: as they come, or scaled to fit."""
    offspring = space.offspring
    sources = np.concatenate([lies, space.truth[None]])
    found = sources[rng.integers(len(sources), size=-(-count // offspring))].repeat(
        offspring, axis=0
    )
    found = space.moved(found, rng)
    for _ in range(3 * (offspring == 1)):
        if (again := rng.random(len(found)) < 0.5).any():
            found[again] = space.moved(found[again], rng)
    half = len(found) // 2
    found[half:], harm = space.fitted(found[half:], 2)
    return found[np.append(space.harm(found[:half]) if half else [], harm) > space.goal]


def least_change(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    for target in (each for each in targets if each.space.searchable):
        space, each = target.space, trials // len(targets)
        evaluations = referee_effort(target, each)
        least = least_changed(target, evaluations * 3 // 4, rng)
        yield from (Candidate(NAME, target, space.prover(x[None])) for x in least)
        # A lie may pass where every smaller multiple of it fails, so far ones get a trial each.
        sources, passed = least, least[:0]
        batch = max(4, min(96, each, 8 * target.chunk))
        with until_out_of_calls():
            for _ in range(min(each, evaluations // 6) // batch):
                if len(far := far_from(space, sources, batch, rng)):
                    accepted = target.play(
                        space.prover(far), target.draw(len(far), rng), rng
                    ).accepted
                    passed = np.concatenate([passed, far[accepted]])[-24:]
                    sources = np.concatenate([least, passed, far[:_KEPT]])
        yield from (Candidate(NAME, target, space.prover(x[None])) for x in passed)


LEAST_CHANGE = Attack(
    NAME,
    "harmful messages that are least changed, and far ones like them",
    least_change,
    "follow",
    4,
    1,
)
