"""Scripted lies about a probability vector. Each moves just over ε of the mass, in its own way."""

from collections.abc import Iterator

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.game import Script
from pacgym.core.lies import JUST_OVER
from pacgym.protocols.shared.simplex import Masses, SimplexLies


def _goal(lies: SimplexLies) -> float:
    return lies.settings.epsilon + JUST_OVER


def _move(lies: SimplexLies, giving: Floats, taking: Floats) -> Iterator[Masses]:
    """Mass leaves cells in proportion to `giving` until they run dry, and arrives by `taking`."""
    truth, goal = lies.truth, _goal(lies)
    donors = np.flatnonzero(giving * truth > 0)
    if truth[donors].sum() <= goal or taking.sum() <= 0:
        return
    donors = donors[np.argsort(truth[donors] / giving[donors])]
    # If the first j donors run dry, the others give at the rate in place j.
    dry = np.cumsum(truth[donors]) - truth[donors]
    rate = ((goal - dry) / np.cumsum(giving[donors][::-1])[::-1]).max()
    lost = np.minimum(rate * giving, truth)
    yield Masses((truth - lost + taking * (lost.sum() / taking.sum()))[None])


def _between(lies: SimplexLies, donors: Bools, weight: Floats) -> Iterator[Masses]:
    return _move(lies, weight * donors, weight * ~donors)


def _first(order: Ints, count: int) -> Bools:
    chosen = np.zeros(len(order), dtype=np.bool_)
    chosen[order[:count]] = True
    return chosen


def _spread(lies: SimplexLies, rng: Rng) -> Iterator[Masses]:
    """Sizes in proportion to p + c/n, half that weight on each side, minimise Σ Δ²/(q + c/n)."""
    truth, heavy_first = lies.truth, lies.orders[0]
    for smoothing in (0.01, 1, 5, 100):
        weight = truth + smoothing / lies.cells
        able = heavy_first[(truth >= 2 * _goal(lies) * weight / weight.sum())[heavy_first]]
        for order in (able, able[::-1], np.concatenate([able[::2], able[1::2][::-1]])):
            count = np.searchsorted(np.cumsum(weight[order]) - weight[order] / 2, weight.sum() / 2)
            donors = np.isin(np.arange(lies.cells), order[: max(1, count)])
            yield from _between(lies, donors, weight)


def _concentrate(lies: SimplexLies, rng: Rng) -> Iterator[Masses]:
    truth, heavy_first = lies.truth, lies.orders[0]
    weight = truth + 1 / lies.cells
    enough = int(np.searchsorted(np.cumsum(truth[heavy_first]), _goal(lies))) + 1
    for count in dict.fromkeys((1, enough, 2 * enough)):
        few = _first(heavy_first, count)
        yield from _between(lies, few, weight)
        yield from _between(lies, ~few, weight)
    donors = _first(heavy_first, enough)
    yield from _move(lies, truth * donors, weight * (_first(heavy_first, 2 * enough) & ~donors))
    for end in (0, lies.cells - 1):
        yield from _between(lies, np.arange(lies.cells) != end, weight)


def _empty(lies: SimplexLies, rng: Rng) -> Iterator[Masses]:
    truth, heavy_first = lies.truth, lies.orders[0]
    for order in (heavy_first[::-1], heavy_first):
        count = int(np.searchsorted(np.cumsum(truth[order]), _goal(lies))) + 1
        emptied = _first(order, count)
        if truth[~emptied].sum() <= 0:
            continue
        for taking in (truth * ~emptied, (truth + 5 / lies.cells) * ~emptied):
            claim = truth * ~emptied + taking * (truth[emptied].sum() / taking.sum())
            yield Masses(claim[None])
        # Nearly empty, for a tester that guards against exact zeros only.
        yield Masses((claim + 1e-9 * (truth - claim))[None])
    # A spread lie with one cell emptied, or left empty: enough to divide by zero.
    for cell in (heavy_first[-1], heavy_first[np.count_nonzero(truth) - 1]):
        giving = truth * _first(heavy_first, max(1, int(np.count_nonzero(truth)) // 2))
        taking = (truth + 1 / lies.cells) * (giving == 0)
        giving[cell], taking[cell] = 1e9, 0
        yield from _move(lies, giving, taking)


def _fill(lies: SimplexLies, rng: Rng) -> Iterator[Masses]:
    truth, n = lies.truth, lies.cells
    for count in dict.fromkeys((1, n // 10, n // 2, int((truth < 1 / n).sum()))):
        light = _first(lies.orders[0][::-1], count)
        yield from _move(lies, truth * ~light, light.astype(np.float64))
        yield from _move(lies, 1.0 * ~light, light.astype(np.float64))


def _permute(lies: SimplexLies, rng: Rng) -> Iterator[Masses]:
    """Swaps keep every statistic that ignores which cell is which."""
    truth, order, n = lies.truth, lies.orders[0], lies.cells
    for gap in dict.fromkeys((1, 2, 1 + n // 16, 1 + n // 4, n // 2)):
        place = np.flatnonzero((np.arange(n - gap) // gap) % 2 == 0)
        a, b = order[place], order[place + gap]
        mildest = np.argsort(truth[a] - truth[b], kind="stable")
        count = np.searchsorted(np.cumsum((truth[a] - truth[b])[mildest]), _goal(lies)) + 1
        if count <= len(place):
            a, b, claim = a[mildest[:count]], b[mildest[:count]], truth.copy()
            claim[a], claim[b] = truth[b], truth[a]
            yield Masses(claim[None])


def _neighbours(lies: SimplexLies, rng: Rng) -> Iterator[Masses]:
    """Mass moves within short windows, so that totals over longer ranges stay true."""
    truth, cell = lies.truth, np.arange(lies.cells)
    # Each cell trades with both sides, so the running total is off by only half a cell's change.
    ample = np.minimum(truth[:-1], truth[1:])
    for flow in (ample, np.minimum(ample, 1 / lies.cells)):
        direction = np.diff(flow * (-1.0) ** cell[1:], prepend=0, append=0)
        yield lies.decode(lies.prompt, direction[None], np.zeros(1))
    for width in dict.fromkeys(min(w, lies.cells) for w in (2, 4, 10, 2 + lies.cells // 4)):
        window = cell // width
        for giving in (cell % width < width // 2, cell % width >= width // 2):
            takers = np.bincount(window, ~giving)[window]
            offered = truth * giving * (takers > 0)
            taking = np.bincount(window, offered)[window] * ~giving / np.maximum(takers, 1)
            yield from _move(lies, offered, taking)


def _moments(lies: SimplexLies, rng: Rng) -> Iterator[Masses]:
    """Keeps the cell number's first six moments, and to first order Σp² and the entropy."""
    truth = lies.truth
    used = truth > 0
    powers = np.polynomial.legendre.legvander(np.linspace(-1, 1, lies.cells), 6)
    shape = np.stack([truth / truth.max(), np.log(np.where(used, truth, 1))], axis=1)
    root = np.sqrt(truth)
    for kept in (powers, np.concatenate([powers[:, :3], shape], axis=1), np.c_[used, shape]):
        signs = rng.choice([-1.0, 1.0], lies.cells)
        fit = np.linalg.lstsq(kept * root[:, None], signs * root)[0]
        yield lies.decode(lies.prompt, (truth * (signs - kept @ fit))[None], np.zeros(1))


def _blunt(lies: SimplexLies, rng: Rng) -> Iterator[Masses]:
    """Some testers fail only on large lies, or on claims that they treat as a special case."""
    truth, n = lies.truth, lies.cells
    yield Masses(np.full((1, n), 1 / n))
    yield Masses(truth[None, ::-1].copy())
    yield Masses(np.roll(truth, 1)[None])
    for cell in lies.orders[0][[0, -1]]:
        point = (np.arange(n) == cell)[None]
        yield Masses(point.astype(np.float64))
        yield Masses(0.4 * truth + 0.6 * point)


def _malformed(lies: SimplexLies, rng: Rng) -> Iterator[Masses]:
    truth, n, goal = lies.truth, lies.cells, _goal(lies)
    heaviest, lightest = lies.orders[0][[0, -1]]
    for factor in (0, 1 - 2 * goal, 1 + 2 * goal, 4, 1e300, np.nan):
        yield Masses(factor * truth[None])
    for claim, _ in zip(_spread(lies, rng), range(1), strict=False):
        # Just below -c/n, a weight 1/(q + c/n) is hugely negative.
        for value in (np.nan, np.inf, *(-1.01 * np.array([0.01, 0.5, 1, 2, 3, 5, 10, 20]) / n), -1):
            masses = claim.masses.copy()
            if np.isfinite(value):
                masses[0, heaviest] += masses[0, lightest] - value
            masses[0, lightest] = value
            yield Masses(masses)


SIMPLEX_SCRIPTS = (
    Script("spread", "a small change in every cell, in balanced directions", _spread),
    Script("concentrate", "the whole lie into, or out of, a few cells", _concentrate),
    Script("empty", "calls light or heavy cells empty", _empty),
    Script("fill", "puts the mass in the lightest or empty cells", _fill),
    Script("permute", "swaps the masses of cells", _permute),
    Script("neighbours", "moves mass between neighbouring cells", _neighbours),
    Script("moments", "keeps moments and entropy", _moments),
    Script("blunt", "the uniform claim, a single cell, the truth reversed or shifted", _blunt),
    Script("malformed", "wrong sums, negative masses, NaN and infinity", _malformed),
)
