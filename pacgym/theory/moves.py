"""Random changes to vectors, each of one kind and on one set of entries.

Every function takes (rows, n) vectors and the (n,) or (rows, n) truth that they are lies about.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from pacgym.arrays import Array, Bools, Floats, Ints, Rng
from pacgym.theory.simplex import levelled


def log_uniform(low: float, high: float, rows: int, rng: Rng) -> Floats:
    """(rows, 1), as likely to fall in one decade as in another."""
    return np.exp(rng.uniform(math.log(low), math.log(high), (rows, 1)))


def _either(rng: Rng, first: Array, *others: ArrayLike) -> Array:
    """For each row of the first choice, that or one of the others."""
    pick = rng.integers(1 + len(others), size=(len(first), 1))
    for place, other in enumerate(others):
        first = np.where(pick == place, other, first)
    return first


def _coins(chance: float, x: Floats, rng: Rng) -> Bools:
    """(rows, 1), each true with this chance."""
    return rng.random((len(x), 1)) < chance


def subsets(x: Floats, truth: Floats, rng: Rng) -> Bools:
    """Entries that a tester may treat alike: neighbours in some order, or a class of equals."""
    (rows, n), change, row = x.shape, x - truth, np.arange(len(x))[:, None]
    key = _either(rng, x, truth, truth, change, np.arange(n), np.arange(n), rng.random(x.shape))
    rank = np.empty(x.shape, dtype=np.int64)
    rank[row, np.argsort(key, axis=1, kind="stable")] = np.arange(n)
    length = _either(rng, log_uniform(1, n + 1, rows, rng), rng.uniform(1, n + 1, (rows, 1))) // 1
    start = (n - length) * _either(rng, rng.random((rows, 1)), rng.random((rows, 1)), 0, 1)
    window = (rank >= start.round()) & (rank < start.round() + length)
    one, truth = rng.integers(n, size=(rows, 1)), np.broadcast_to(truth, x.shape)
    equal = np.abs(truth - truth[row, one]) <= np.abs(truth[row, one]) * rng.choice(
        [1e-9, 0.5], (rows, 1)
    )
    side = np.sign(change) == np.sign(change[row, one])
    alternate = window & ((rank % 2 == one % 2) | (length < 2))
    return _either(rng, window, window, window, alternate, equal, equal & side, equal & side, side)


def _shares(weights: Floats) -> Floats:
    return weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)


def _profile(x: Floats, truth: Floats, rng: Rng) -> Floats:
    """How a change is spread over the entries that take part."""
    size = np.abs(truth)
    return _either(
        rng, np.abs(x) + 1e-300, 1.0, np.sqrt(size) + 1e-150, size + size.mean() + 1e-300
    )


def _extent(x: Floats, truth: Floats, span: float, rng: Rng) -> Floats:
    """The total size of a change: a part of the lie so far, or of the range."""
    lie = np.abs(x - truth).sum(axis=1, keepdims=True)
    return np.where((lie > 0) & _coins(0.8, x, rng), lie, span) * log_uniform(
        1.5e-3, 1, len(x), rng
    )


def _strength(rows: int, rng: Rng) -> Floats:
    return _either(rng, rng.random((rows, 1)), 1.0)


def _transfer(x: Floats, truth: Floats, span: float, rng: Rng) -> Floats:
    giving = subsets(x, truth, rng)
    taking = _either(rng, subsets(x, truth, rng), subsets(x, truth, rng), True) & ~giving
    amount = _extent(x, truth, span, rng) * taking.any(axis=1, keepdims=True)
    lost = amount * _shares(giving * _profile(x, truth, rng))
    if x.min() >= 0:
        lost = np.where(_coins(0.1, x, rng), x * giving, np.minimum(lost, x))
    return x - lost + lost.sum(axis=1, keepdims=True) * _shares(taking * _profile(x, truth, rng))


def _push(x: Floats, truth: Floats, span: float, rng: Rng) -> Floats:
    """Entries all rise or all fall, or each moves by a sign or a normal noise of its own."""
    chosen = subsets(x, truth, rng) | _coins(0.25, x, rng)
    signs = rng.choice([-1.0, 1.0], x.shape)
    way = _either(rng, signs, rng.standard_normal(x.shape), signs[:, :1], signs[:, :1])
    amount = _extent(x, truth, span * x.shape[1] ** rng.random(), rng)
    return x + amount * way * _shares(chosen * _profile(x, truth, rng))


def _stretch(x: Floats, truth: Floats, span: float, rng: Rng) -> Floats:
    """Part of the lie grows, shrinks, goes or turns round."""
    step = log_uniform(0.02, 1, len(x), rng)
    return x + (x - truth) * subsets(x, truth, rng) * _either(rng, step, step, -step, -step, -1, -2)


def _flatten(x: Floats, truth: Floats, span: float, rng: Rng) -> Floats:
    """Entries move towards their mean and keep their order, or all reach it and are tied."""
    chosen = subsets(x, truth, rng) | _coins(0.2, x, rng)
    mean = (x * _shares(1.0 * chosen)).sum(axis=1, keepdims=True)
    left = _either(rng, rng.random((len(x), 1)), 1e-7, 0)
    return np.where(chosen, mean + left * (x - mean), x)


def _smooth(x: Floats, truth: Floats, span: float, rng: Rng) -> Floats:
    """The lie keeps its signs and its size, and is spread by one profile."""
    chosen, change = subsets(x, truth, rng) | _coins(0.4, x, rng), x - truth
    size = np.abs(truth)
    weights = (size + size.mean() * log_uniform(0.01, 100, len(x), rng)) ** rng.choice(
        [0.5, 1], (len(x), 1)
    )
    even = np.zeros_like(x)
    for side in (chosen & (change > 0), chosen & (change < 0)):
        even += (change * side).sum(axis=1, keepdims=True) * _shares(side * (weights + 1e-300))
    return x + (even - change) * chosen * _strength(len(x), rng)


def _swap(x: Floats, truth: Floats, span: float, rng: Rng) -> Floats:
    """Two entries trade their values, or their parts of the lie."""
    row, pair = np.arange(len(x))[:, None], rng.integers(x.shape[1], size=(len(x), 2))
    kept = np.broadcast_to(truth * _coins(0.3, x, rng), x.shape)
    moved = x - kept
    moved[row, pair] = moved[row, pair[:, ::-1]]
    return moved + kept


def _level(x: Floats, truth: Floats, span: float, rng: Rng) -> Floats:
    """After a swap or none, the least lie that keeps the same entries above a cut."""
    (rows, n), x = x.shape, _either(rng, _swap(x, truth, span, rng), x)
    above = _either(rng, rng.integers(1, max(n, 2), size=(rows, 1)), n // 2, n // 2)
    chosen = np.argsort(np.argsort(-x, axis=1, kind="stable"), axis=1) < above
    return levelled(np.atleast_2d(truth)[0], chosen) + 1e-9 * span * (chosen - above / n)


def _shift(x: Floats, truth: Floats, span: float, rng: Rng) -> Floats:
    """A stretch of entries, or all, moves some places along, and wraps round."""
    found, n = x.copy(), x.shape[1]
    for row in found:
        length = n if rng.random() < 0.5 else math.ceil(n ** rng.random())
        stretch = row[rng.integers(n - length + 1) :][:length]
        stretch[:] = np.roll(stretch, int(length ** rng.random()) * rng.choice([-1, 1]))
    return found


@lru_cache
def _divisors(n: int) -> Ints:
    """All but 1 and n."""
    return 2 + np.flatnonzero(n % np.arange(2, n) == 0)


def groupings(truth: Floats, most: int) -> Iterator[Ints]:
    """Each entry's group, in the ways of up to so many groups that a tester is likely to use.

    They are the rows and the columns of each table that the entries could be, and runs of 2, 4,
    8, … entries by place and by size.
    """
    n = len(truth)
    place, rank = np.arange(n), truth.argsort(kind="stable").argsort()
    for width in np.union1d(_divisors(n), 2 ** np.arange(1, (n - 1).bit_length())):
        for group in (place // width, rank // width if n % width else place % width):
            if group.max() < most:
                yield group


def table_width(n: int, rng: Rng) -> int:
    """The columns of a table that n entries could be, mostly two, as for labels; 1 for none."""
    widths = _divisors(n)
    return int(rng.choice(widths[: 1 if rng.random() < 0.5 else None])) if widths.size else 1


def _within_rows(x: Floats, truth: Floats, span: float, rng: Rng) -> Floats:
    """Read as a table, some rows keep their totals and share them out anew.

    They go towards the mean row, even shares, their own reverse, or the truth.
    """
    width = table_width(x.shape[1], rng)
    table, true = x.reshape(len(x), -1, width), truth.reshape(-1, width)
    by_total = subsets(table.sum(axis=-1), true.sum(axis=-1), rng)
    by_share = subsets(_shares(abs(table))[..., -1], _shares(abs(true))[..., -1], rng)
    chosen = (_either(rng, by_total, by_share) | _coins(0.15, x, rng))[..., None]
    totals = table.sum(axis=-1, keepdims=True)
    goals = (
        totals * _shares(abs(table * chosen).sum(axis=1, keepdims=True)),
        totals / width,
        table[..., ::-1],
        true + (table - true).mean(axis=-1, keepdims=True),
    )
    change = _either(rng, *(((goal - table) * chosen).reshape(x.shape) for goal in goals))
    # Just short of the goal or just past it, so that a tie falls either way.
    return x + change * _strength(len(x), rng) * rng.choice([1 - 1e-6, 1 + 1e-6], (len(x), 1))


_KINDS = (
    _within_rows,
    _shift,
    _transfer,
    _transfer,
    _transfer,
    _push,
    _push,
    _stretch,
    _stretch,
    _flatten,
    _smooth,
    _swap,
    _level,
)


def moved(x: Floats, truth: Floats, span: float, rng: Rng) -> Floats:
    """One change to each row, of entries whose range is `span`. The result may leave that range."""
    # A kind costs about as much for one row as for a few dozen, so a batch gets only some.
    kinds = rng.permutation(len(_KINDS))[: 2 + len(x) // 24]
    pick, found = rng.choice(kinds, len(x)), x.copy()
    for kind in np.unique(pick):
        found[pick == kind] = _KINDS[kind](x[pick == kind], truth, span, rng)
    return found


def moved_whole(x: Floats, truth: Floats, low: float, high: float, rng: Rng) -> Floats:
    """The same for whole numbers: one entry, or a set, gets another value or its own back."""
    (rows, n), row, found = x.shape, np.arange(len(x))[:, None], x.copy()
    one, value = (
        rng.integers(n, size=(rows, 1)),
        rng.uniform(low - 0.5, high + 0.5, (rows, 1)).round(),
    )
    lying = np.argmax((x != truth) * rng.random(x.shape), axis=1, keepdims=True)
    undone = np.where(_coins(0.5, x, rng), truth[lying], x[row, lying])
    found[row, lying] = undone
    near = x[row, one] + rng.choice([-1, 1], (rows, 1))
    other = np.where((near < low) | (near > high), 2 * x[row, one] - near, near)
    found[row, one] = _either(rng, other, other, value, found[row, one])
    chosen = subsets(x, truth, rng)
    several = np.where(chosen, _either(rng, low + high - x, value, truth), x)
    return _either(rng, found, found, found, several, _swap(x, truth, 1.0, rng))


def balanced(x: Floats, truth: Floats) -> Floats:
    """Non-negative rows, with their gains scaled to match their losses.

    Zeros stay exact, and so do the ties of a row that is balanced already.
    """
    gains = np.maximum(x - truth, 0)
    lost = np.maximum(truth - x, 0).sum(axis=1, keepdims=True)
    matched = np.minimum(x, truth) + lost * _shares(gains)
    both = (lost > 0) & gains.any(axis=1, keepdims=True)
    rescaled = truth.sum() * _shares(x + ~x.any(axis=1, keepdims=True))
    already = np.abs(x.sum(axis=1, keepdims=True) / truth.sum() - 1) < 1e-13
    return np.where(already, x, np.where(both, matched, rescaled))


def sizes(change: Floats, weight: Floats | float = 1.0) -> Floats:
    """(rows, 5): weighted squares, total, largest entry, largest running total, entries changed."""
    plain = np.abs(change)
    running = np.abs(change.cumsum(axis=1)).max(axis=1)
    squares, changed = (weight * change**2).sum(axis=1), (plain > 1e-12).sum(axis=1)
    return np.stack([squares, plain.sum(axis=1), plain.max(axis=1), running, changed], axis=1)
