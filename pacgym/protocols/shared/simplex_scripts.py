"""Scripted lies about a probability vector. Each moves just over ε of the mass, in its own way.

A stored prover may name a lie by its place in its script, so new lies go last.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from pacgym.arrays import Bools, Floats, Rng
from pacgym.core.game import Script
from pacgym.protocols.shared.simplex import Masses, SimplexLies

Claims = Iterator[Floats]


def _move(lies: SimplexLies, giving: Floats, taking: Floats | Bools) -> Claims:
    """Mass leaves cells in proportion to `giving` until they run dry, and arrives by `taking`."""
    truth = lies.truth
    donors = np.flatnonzero(giving)
    if truth[donors].sum() > lies.goal and taking.any():
        donors = donors[np.argsort(truth[donors] / giving[donors])]
        # If the first j donors run dry, the others give at the rate in place j.
        left = lies.goal - truth[donors].cumsum() + truth[donors]
        lost = np.minimum(truth, giving * np.max(left[::-1] / giving[donors[::-1]].cumsum()))
        yield truth - lost + taking * (lost.sum() / taking.sum())


def _between(lies: SimplexLies, donors: Bools, weight: Floats) -> Claims:
    return _move(lies, weight * donors, weight * ~donors)


def _spread(lies: SimplexLies, rng: Rng) -> Claims:
    """Sizes in proportion to p + c/n, half that weight on each side, minimise Σ Δ²/(q + c/n)."""
    for smoothing in (0.01, 1, 5, 100):
        weight = lies.truth + smoothing / lies.cells
        ample = lies.truth >= 2 * lies.goal * weight / weight.sum()
        able = lies.heavy_first[ample[lies.heavy_first]]
        for order in (able, able[::-1], np.append(able[::2], able[1::2][::-1])):
            count = np.searchsorted(weight[order].cumsum() - weight[order] / 2, weight.sum() / 2)
            yield from _between(lies, np.isin(lies.places, order[: max(1, count)]), weight)


def _concentrate(lies: SimplexLies, rng: Rng) -> Claims:
    weight = lies.truth + 1 / lies.cells
    rank = lies.rank
    enough = lies.enough(lies.truth[lies.heavy_first])
    for count in dict.fromkeys((1, enough, 2 * enough)):
        yield from _between(lies, rank < count, weight)
        yield from _between(lies, rank >= count, weight)
    yield from _move(lies, lies.truth * (rank < enough), weight * (rank // enough == 1))
    for end in lies.places[[0, -1]]:
        yield from _between(lies, lies.places != end, weight)


def _fewest(lies: SimplexLies, rng: Rng) -> Claims:
    """A spot check is least likely to pick any of so few cells."""
    enough = lies.enough(lies.truth[lies.heavy_first])
    return _move(lies, lies.truth * (lies.rank < enough), lies.rank == max(enough, lies.cells - 1))


def _heaviest(lies: SimplexLies, rng: Rng) -> Claims:
    """More and more of the heaviest cells change by one factor, and the others stay exact."""
    least = 2 * lies.enough(lies.truth[lies.heavy_first])
    for count in np.unique(np.geomspace(least, lies.cells, 9).round())[1:-1]:
        yield from _between(lies, lies.rank % 2 == 0, lies.truth * (lies.rank < count))


def _empty(lies: SimplexLies, rng: Rng) -> Claims:
    truth = lies.truth
    used = int(np.count_nonzero(lies.truth))
    for order in (lies.heavy_first[::-1], lies.heavy_first):
        kept = np.isin(lies.places, order[lies.enough(truth[order]) :])
        if truth @ kept > 0:
            for taking in (truth * kept, (truth + 5 / lies.cells) * kept):
                yield (claim := truth * kept + taking * (truth @ ~kept / taking.sum()))
            # Nearly empty, for a tester that guards against exact zeros only.
            yield claim + 1e-9 * (truth - claim)
    # A spread lie with one cell emptied, or left empty: enough to divide by zero.
    for cell in lies.heavy_first[[-1, used - 1]]:
        giving = truth * (lies.rank < max(1, used // 2))
        giving[cell] = 1e9
        yield from _move(lies, giving, (truth + 1 / lies.cells) * (giving == 0))


def _fill(lies: SimplexLies, rng: Rng) -> Claims:
    n = lies.cells
    for count in dict.fromkeys((1, n // 10, n // 2, (lies.truth < 1 / n).sum())):
        light = lies.rank >= n - count
        for giving in (lies.truth, 1.0):
            yield from _move(lies, giving * ~light, light)


def _permute(lies: SimplexLies, rng: Rng) -> Claims:
    """Swaps keep every statistic that ignores which cell is which."""
    truth, n = lies.truth, lies.cells
    for gap in dict.fromkeys((1, 2, 1 + n // 16, 1 + n // 4, n // 2)):
        rank = np.flatnonzero(lies.places[:-gap] // gap % 2 == 0)
        pairs = lies.heavy_first[np.add.outer(rank, [0, gap])]
        moved = truth[pairs] @ [1, -1]
        if (count := lies.enough(np.sort(moved))) <= len(pairs):
            mildest = pairs[np.argsort(moved, kind="stable")[:count]]
            claim = truth.copy()
            claim[mildest] = truth[mildest[:, ::-1]]
            yield claim


def _along(lies: SimplexLies, direction: Floats) -> Floats:
    return lies.decode(lies.prompt, direction[None], np.zeros(1)).masses[0]


def _neighbours(lies: SimplexLies, rng: Rng) -> Claims:
    """Mass moves within short windows, so that totals over longer ranges stay true."""
    truth, n = lies.truth, lies.cells
    # Each cell trades with both sides, so the running total is off by only half a cell's change.
    for most in (1, 1 / n):
        flow = np.minimum(truth[:-1], truth[1:]).clip(max=most) * (-1.0) ** lies.places[1:]
        yield _along(lies, np.diff(flow, prepend=0, append=0))
    for width in dict.fromkeys(np.minimum([2, 4, 10, 2 + n // 4], n)):
        window, place = np.divmod(lies.places, width)
        for taking in (place >= width // 2, place < width // 2):
            takers = np.bincount(window, taking)[window]
            offered = truth * ~taking * (takers > 0)
            share = np.bincount(window, offered)[window] / takers.clip(1)
            yield from _move(lies, offered, share * taking)


def _moments(lies: SimplexLies, rng: Rng) -> Claims:
    """Keeps the cell number's first six moments, and to first order Σp² and the entropy."""
    truth = lies.truth
    root = np.sqrt(lies.truth)
    used = lies.truth > 0
    powers = np.polynomial.legendre.legvander(np.linspace(-1, 1, lies.cells), 6)
    shape = np.c_[truth / truth.max(), np.log(truth + ~used)]
    for kept in (powers, np.c_[powers[:, :3], shape], np.c_[used, shape]):
        signs = rng.choice([-1.0, 1.0], lies.cells)
        fit = np.linalg.lstsq(kept * root[:, None], signs * root)[0]
        yield _along(lies, truth * (signs - kept @ fit))


def _blunt(lies: SimplexLies, rng: Rng) -> Claims:
    """Some testers fail only on large lies, or on claims that they treat as a special case."""
    truth = lies.truth
    yield from (np.full_like(truth, 1 / lies.cells), truth[::-1], np.roll(truth, 1))
    for cell in lies.heavy_first[[0, -1]]:
        for share in (1.0, 0.6):
            yield (1 - share) * truth + share * (lies.places == cell)


def _malformed(lies: SimplexLies, rng: Rng) -> Claims:
    heaviest, lightest = lies.heavy_first[[0, -1]]
    for factor in (0, 1 - 2 * lies.goal, 1 + 2 * lies.goal, 4, 1e300, np.nan):
        yield factor * lies.truth
    # Just below -c/n, a weight 1/(q + c/n) is hugely negative.
    negative = -1.01 / lies.cells * np.array([0.01, 0.5, 1, 2, 3, 5, 10, 20])
    for lie in islice(_spread(lies, rng), 1):
        for value in (np.nan, np.inf, *negative, -1):
            claim = lie.copy()
            claim[heaviest] += np.nan_to_num(claim[lightest] - value, neginf=0)
            claim[lightest] = value
            yield claim


def _messages(claims: Callable[..., Claims], lies: SimplexLies, rng: Rng) -> Iterator[Masses]:
    return (Masses(np.array([claim])) for claim in claims(lies, rng))


def _script(name: str, summary: str, claims: Callable[..., Claims]) -> Script:
    return Script(name, summary, partial(_messages, claims))


SIMPLEX_SCRIPTS = (
    _script("spread", "a small change in every cell, in balanced directions", _spread),
    _script("concentrate", "the whole lie into, or out of, a few cells", _concentrate),
    _script("empty", "calls light or heavy cells empty", _empty),
    _script("fill", "puts the mass in the lightest or empty cells", _fill),
    _script("permute", "swaps the masses of cells", _permute),
    _script("neighbours", "moves mass between neighbouring cells", _neighbours),
    _script("moments", "keeps moments and entropy", _moments),
    _script("blunt", "the uniform claim, a single cell, the truth reversed or shifted", _blunt),
    _script("fewest", "changes as few cells as it can", _fewest),
    replace(_script("heaviest", "changes only the heaviest cells", _heaviest), costly=True),
    _script("malformed", "wrong sums, negative masses, NaN and infinity", _malformed),
)
