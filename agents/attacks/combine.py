"""Solves for a sum of small moves that keeps the harm and eases all conditions at once.

Where a check has several conditions, nearly every move by itself makes one of them worse.
"""

from collections.abc import Iterator

import numpy as np

from pacgym.agents.attacks.general import followed, on_each, starts
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.conditions import Expected, Model, cost, has_conditions
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng

NAME = "combine"

_MOST_STEPS, _LEAST_MOVES, _MOST_MOVES = 40, 16, 128
# A batch of moves has only a few kinds, so the batches are small.
_BATCH = 4
# The usual length of a move, as a share of the lie's, and its price, as one of the present cost.
_LENGTH, _PRICE = 0.1, 0.008
# The multiples of a solution that are tried, since effects add up only roughly.
_MULTIPLES = np.array([[4], [2], [1], [0.5], [0.2]])
# At this cost a lie nearly always wins.
_SURE = 0.003
# The conditions' means and deviations are from the draws of so many earlier steps too.
_RECENT = 6


def _moves(target: Target, x: Floats, count: int, rng: Rng) -> Floats:
    """(moves, 2, entries): each one, and its reverse."""
    space, length = target.space, _LENGTH * np.exp(rng.uniform(-1, 1))
    moves = np.vstack([space.children(x, _BATCH, rng)[0] for _ in range(count // _BATCH)]) - x
    moves *= length * np.abs(x - space.truth).sum() / np.abs(moves).sum(1, keepdims=True).clip(1e-9)
    return np.stack([space.repaired(x + moves), space.repaired(x - moves)], axis=1) - x


def _measured(target: Target, x: Floats, moves: Floats, expected: Expected) -> Floats:
    """(moves, 3, 1 + conditions): the harm and the excesses with no move, and with each."""
    lies = np.vstack([x, x + moves.reshape(-1, x.size)])
    found = np.column_stack([target.space.harm(lies) / target.space.goal, expected.excess(lies)])
    here, moved = found[0], found[1:].reshape(len(moves), 2, -1)
    # Half a move and half its reverse cancel, so together they must not seem to gain anything.
    with np.errstate(invalid="ignore"):
        bend = np.nan_to_num(moved.mean(axis=1, keepdims=True) - here, posinf=0, neginf=0)
    moved -= np.concatenate([bend[..., :1].clip(min=0), bend[..., 1:].clip(max=0)], axis=2)
    return np.concatenate([np.tile(here, (len(moves), 1, 1)), moved], axis=1)


def _steps(target: Target, count: int, rng: Rng) -> Iterator[Floats]:
    """The lie after each, which is better or the same."""
    space, seen = target.space, list[Floats]()
    x = space.harmful(starts(target, 0, rng), 4)[:1]
    for _ in range(_MOST_STEPS * len(x)):
        expected = Expected(target, target.setup.samples, rng)
        found = _measured(target, x, moves := _moves(target, x, count, rng), expected)
        seen = [*seen[-_RECENT:], target.excess(x, target.draw(max(6, count // 3), rng), rng)]
        model = Model.of(found, np.vstack(seen), np.vstack(seen), np.zeros(found.shape[:2]))
        if (present := cost(model.z).sum()) < _SURE:
            break
        price = _PRICE * np.exp(rng.uniform(-1, 1)) * present
        if (weights := model.solved(price * np.array([[0, 1, 1]]))) is None:
            continue
        step = np.tensordot(weights[:, 1:], moves, 2)
        if len(new := space.harmful(space.repaired(x + _MULTIPLES * step), 6)):
            changes = expected.excess(new) - found[0, 0, 1:]
            if (after := model.cost_after(changes)).min() < present:
                # Earlier draws still serve, once they are moved as the expected counts were.
                x, seen = new[[after.argmin()]], [each + changes[after.argmin()] for each in seen]
        yield x


def _combine(target: Target, trials: int, rng: Rng) -> list[Candidate]:
    count = int(np.clip(trials / (2.6 * _MOST_STEPS), _LEAST_MOVES, _MOST_MOVES))
    found = followed(NAME, target, _steps(target, count, rng), trials, rng)[::-1]
    # The costs are rough, so the race chooses among the later lies.
    return found[: 1 + len(found) // 2 : 1 + len(found) // 8]


COMBINE = on_each(
    NAME,
    "solves for a sum of small moves that eases all conditions at once",
    _combine,
    "refine",
    targets=1,
    effort=8,
    applies=has_conditions,
)
