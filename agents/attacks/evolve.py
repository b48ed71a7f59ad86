"""An evolution strategy that needs only the verifier's yes or no.

On each draw it finds the multiple at which one lie of the generation is just accepted, and asks
whether each of the others is accepted at that multiple. So every answer is a comparison near even
odds, however rare wins are, and the luck of the draw cancels.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pacgym.agents.attacks.base import Candidate, blocks
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.lies import ScalableLies
from pacgym.core.message import Message
from pacgym.core.roles import FixedProver

_OFFSPRING = 48
_POOL = 3
_STEPS = 9
_COARSE, _FINE = 12, 128


def evolve(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    for target in targets:
        lies = target.scalable
        # Few parameters find the broad shape of a lie about many cells sooner.
        phases = [(_COARSE, 0.3), (_FINE, 0.7)] if lies.cells > _FINE else [(lies.cells, 1.0)]
        start: Floats
        if target.leader is None:
            knots = phases[0][0]
            start = lies.room * rng.standard_normal(knots)[blocks(lies.orders[0], knots)]
        else:
            start = np.nan_to_num(lies.encode(target.leader), posinf=0, neginf=0)
        for knots, share in phases:
            earlier, start = _search(target, start, knots, int(share * trials / len(targets)), rng)
            before, after = (_lies(lies, direction[None]) for direction in (earlier, start))
            improving = knots == phases[-1][0] and _gained(target, before, after, rng)
            yield Candidate("evolve", target, FixedProver(after), improving)


def _lies(lies: ScalableLies, directions: Floats) -> Message:
    return lies.decode(lies.prompt, directions, np.zeros(len(directions)))


def _directions(lies: ScalableLies, start: Floats, knots: int) -> Callable[[Floats], Floats]:
    """From (rows, knots) parameters to directions: `start` plus a step function."""
    block = blocks(lies.orders[0], knots)
    start = np.clip(start, -1e100, 1e100)
    unit = start / max(np.sqrt(np.mean((start / lies.room) ** 2)), 1e-300)
    return lambda parameters: unit + lies.room * parameters[:, block]


def _search(
    target: Target, start: Floats, knots: int, trials: int, rng: Rng
) -> tuple[Floats, Floats]:
    """The direction reached with a third of the trials left, and the last one."""
    from cmaes import SepCMA

    lies = target.scalable
    directions = _directions(lies, start, knots)
    strategy = SepCMA(
        np.zeros(knots), 0.5, seed=int(rng.integers(2**31)), population_size=_OFFSPRING
    )
    centres, spent = [np.zeros(knots)], 0
    while True:
        # Noise decides the last digits, so later generations get more draws.
        draws = 6 + 30 * spent // max(trials, 1)
        spent += draws * (_OFFSPRING + _POOL * _STEPS)
        if spent > trials:
            break
        offspring = np.array([strategy.ask() for _ in range(_OFFSPRING)])
        scores = _tournament(target, _lies(lies, directions(offspring)), draws, rng)
        strategy.tell(list(zip(offspring, -scores, strict=True)))
        centres.append(strategy.mean.copy())

    def settled(end: int) -> Floats:
        return directions(np.mean(centres[end * 3 // 5 : end], axis=0)[None])[0]

    return settled(max(1, len(centres) * 5 // 6)), settled(len(centres))


def _tournament(target: Target, messages: Message, draws: int, rng: Rng) -> Floats:
    """On how many draws each lie is harmful and passes where a rival just does."""
    lies = target.scalable
    pool = target.draw(_POOL * draws, rng)
    rivals = messages.take(rng.integers(_OFFSPRING, size=pool.trials))
    multiples = target.reach(rivals, pool, rng, _STEPS)
    # The draws on which the lie itself is nearly accepted are those that decide its win rate.
    kept = np.argsort(np.abs(multiples - 1))[:draws]
    scores = rng.random(_OFFSPRING) / 2
    for part in np.array_split(kept, min(draws, -(-draws * _OFFSPRING // target.chunk))):
        lie, draw = np.tile(np.arange(_OFFSPRING), len(part)), np.repeat(part, _OFFSPRING)
        prover = FixedProver(lies.scale(messages.take(lie), multiples[draw]))
        scores += np.bincount(lie, target.play(prover, pool.shared(draw), rng).accepted)
    return np.where(lies.harm(messages) > lies.settings.epsilon, scores, -1)


def _gained(target: Target, before: Message, after: Message, rng: Rng) -> bool:
    """Whether the verifier accepts clearly more of the later lie, which it still mostly rejects."""
    sample = target.draw(min(48, target.chunk), rng)
    old, new = (np.minimum(target.reach(lie, sample, rng, _STEPS), 1) for lie in (before, after))
    return bool((new - old).mean() > 0.01 + 3 * (new - old).std() / np.sqrt(sample.trials))
