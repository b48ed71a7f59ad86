"""Many different harmful messages, found with the referee alone. The verifier then chooses.

A pool of messages evolves towards more harm for less change, under each measure of change. Those
that are not harmful yet are the steps on the way. In a game of several rounds the generations take
the rounds in turn, so the pool is a beam over the states of the game.
"""

from collections.abc import Iterator

import numpy as np

from pacgym.agents.attacks.general import candidates, on_each, referee_effort, starts
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.space import MessageSpace
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Ints, Rng

NAME = "least-change"
# Under each measure, the pool keeps at least so many lies short of harm, and so many harmful ones.
_WIDTH, _KEPT = 12, 4


def least_changed(target: Target, evaluations: int, rng: Rng) -> Floats:
    """Harmful lies, among them the smallest found under each measure. There may be none."""
    space, truth = target.space, target.space.truth[None]
    if space.rounds > 1:
        # One pass from the truth, whose later rounds more states lead to, and a short one. Only
        # that has the known lies, which would crowd out the cheap steps that do no harm yet.
        growing = 1 + 8 * np.linspace(0, 1, space.rounds) ** 2
        shares = np.append(growing / growing.sum(), np.full(space.rounds, 0.2 / space.rounds))
        batches = np.minimum(evaluations * shares / 1.2, 2**22 / truth.size).astype(int).clip(1)
    else:
        batch = min(np.clip(evaluations // 120, 16, 96), max(4, 2**20 // truth.size))
        batches = np.full(max(1, evaluations // batch), batch)
    pool, harm, sizes = truth, space.harm(truth), space.sizes(truth)
    for generation, batch in enumerate(batches):
        new = space.children(pool, batch, rng, generation % space.rounds)[0]
        if generation == space.rounds * (space.rounds > 1):
            new = np.concatenate([new, space.fitted(starts(target, 2, rng), 4)[0]])
        pool, harm = np.concatenate([pool, new]), np.append(harm, space.harm(new))
        sizes = np.concatenate([sizes, space.sizes(new)])
        # Each state of the game that is kept gets a turn or two in the next round.
        turns = batches[(generation + 1) % len(batches)] // space.offspring
        beam = max(2 * _WIDTH, turns // 3), 2 * _KEPT
        kept = _survivors(harm, sizes, space.goal, *beam if space.rounds > 1 else (_WIDTH, _KEPT))
        pool, harm, sizes = pool[kept], harm[kept], sizes[kept]
    return space.harmful(pool[harm > space.goal], 12)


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
    x = np.concatenate([lies, space.truth[None]])
    for _ in range(2):
        x = np.concatenate([x[len(lies) + 1 :: 2], space.children(x, count, rng)[0]])
    x, other = np.array_split(rng.permutation(x)[:count], 2)
    return np.concatenate([x[space.harm(x) > space.goal], space.harmful(other, 2)])


def _least_change(target: Target, trials: int, rng: Rng) -> Iterator[Candidate]:
    space, evaluations = target.space, referee_effort(target, trials)
    sources = least = least_changed(target, evaluations * 3 // 4, rng)
    # A lie may pass where every smaller multiple of it fails, so far ones get a trial each.
    passed, batch = least[:0], max(4, min(96, trials, 8 * target.chunk))
    with target.within(trials):
        for _ in range(min(trials, evaluations // 6) // batch):
            if len(far := far_from(space, sources, batch, rng)):
                result = target.play(space.prover(far), target.draw(len(far), rng), rng)
                passed = np.concatenate([passed, far[result.accepted]])[-24:]
                sources = np.concatenate([least, passed, far[:_KEPT]])
    yield from candidates(NAME, target, least, passed)


LEAST_CHANGE = on_each(
    NAME,
    "harmful messages that are least changed, and far ones like them",
    _least_change,
    "explore",
    targets=4,
    effort=1,
)
