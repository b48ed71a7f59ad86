"""Scripted lies for `intervals`.

A lie's size is the squared L2 distance of its table from the true one, which is what a sample can
see of it. So the climbs need no trials.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import softmax

from pacgym.arrays import Array, Bools, Floats, Rng
from pacgym.core.game import Script
from pacgym.populations.line import Line
from pacgym.protocols.intervals.layout import claim, gains_of, table_of
from pacgym.protocols.intervals.lies import IntervalLies
from pacgym.protocols.intervals.protocol import EqualCellsProver, Partition
from pacgym.protocols.shared.fair_coins import fair_coins
from pacgym.theory.erm import best_runs
from pacgym.theory.line_search import bisect

# The extras that trim the target, and crowd the cuts as is best for a smooth lie.
_SMOOTH = 0.5 * (np.arange(IntervalLies.extras) < 2)
_WIDTH = 10


def _steps(lies: IntervalLies, most: int) -> range:
    """Fewer where there are so many cells that each step is slow."""
    return range(np.clip(most * 1200 // lies.cells, 2, most))


def _size(lies: IntervalLies, target: Bools) -> float:
    """Of the least lie for a target, on equal cells. It is infinite for a harmless one."""
    layout = lies.layout
    return float(np.sum(layout.lift(target) ** 2)) if layout.harms(target) else np.inf


def _ranked(lies: IntervalLies, targets: Iterable[Bools]) -> list[Bools]:
    """The distinct harmful ones, by the size of their lies."""
    distinct = {each.tobytes(): each for each in targets}.values()
    return sorted(filter(lies.layout.harms, distinct), key=partial(_size, lies))


def _starts(lies: IntervalLies, count: int, rng: Rng) -> list[Bools]:
    return _ranked(lies, (lies.target(lies.random_direction(rng)) for _ in _steps(lies, count)))


def _least_targets(lies: IntervalLies, rng: Rng) -> list[Bools]:
    def climbed(best: Bools) -> Bools:
        least = _size(lies, best)
        layout = lies.layout
        for _ in _steps(lies, 250):
            tried = layout.slid(layout.moved(best, rng), int(rng.integers(2 * lies.settings.d)))
            if (found := _size(lies, tried)) <= least:
                best, least = tried, found
        return best

    return _ranked(lies, map(climbed, _starts(lies, 200, rng)[:24:4]))[:3]


def _cuts(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    """Each step tries several extras, since a batch of them costs little more than one."""
    for target in _least_targets(lies, rng):
        extras = _SMOOTH
        shape = (_WIDTH, lies.extras)
        for _ in _steps(lies, 30):
            tried = extras + rng.normal(0, 0.3, shape) * (rng.random(shape) < 0.2)
            tried[0] = extras
            message = lies.recut(np.tile(target, (_WIDTH, 1)), tried)
            extras = tried[((message.table - lies.true_table(message)) ** 2).sum((1, 2)).argmin()]
        yield lies.recut(target, extras)


def _push(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    for direction in np.broadcast_arrays(1 - 2.0 * lies.best, 1.0, -1.0):
        yield lies.layout.lie(lies.target(direction))


def _slide(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    ends = rng.permutation(2 * lies.settings.d)[: len(_steps(lies, 20))]
    slid = (lies.layout.slid(lies.best, end, (side,)) for end in ends for side in (-1, 1))
    return map(lies.layout.lie, _ranked(lies, slid)[:3])


def _pure(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    for target in _starts(lies, 16, rng)[:2]:
        for pull in (1.0 * (np.abs(lies.layout.lift(target)) > 1e-6), 1.0):
            yield lies.layout.lie(target, pull)


def _erase(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    """The least lie in L2 is flat. This one has the truth's own shape, at every scale."""
    for target in [lies.target(1 - 2.0 * lies.best), *_starts(lies, 16, rng)[:1]]:
        lie = lies.recut(target, _SMOOTH)
        tied = np.append(np.diff(lie.cuts) == 0, False)
        sign = 2 * best_runs(gains_of(lie.table[0]), tied, lies.settings.d) - 1
        kept = (sign * gains_of(lies.true_table(lie))).clip(1e-6, 1)
        yield replace(lie, table=table_of(sign * kept))


def _balance(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    """Projects by turns on the lies for a target and on the tables with the true block totals."""
    layout = lies.layout
    targets = _starts(lies, 24, rng)

    def balanced(block: Array, target: Bools) -> tuple[float, Partition]:
        offset = np.zeros(lies.cells)
        for _ in _steps(lies, 9):
            gains = layout.force(target, offset)
            gap = np.bincount(block, gains - layout.gains)
            offset -= 1.5 * gap[block] / np.bincount(block)[block]
        return float(gap @ gap), claim(layout.cuts, target, gains, 0)

    for blocks in (1, 2, 4, 8, 16) if targets else ():
        block = np.arange(lies.cells) * blocks // lies.cells
        found = (balanced(block, each) for each in targets[:: 1 + len(targets) // 6])
        yield min(found, key=lambda pair: pair[0])[1]


def _crowd(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    """ERM weighs all cells alike, so a stretch that gets more cuts counts for more."""
    layout, k = lies.layout, lies.cells
    finer = best_runs(layout.gains, layout.tied, 2 * layout.d + 1)
    stretch = np.cumsum(np.diff(finer, prepend=finer[0]))

    def density(way: Floats) -> Floats:
        """Of the cuts: the most even one of this shape that does harm, if any does."""
        least = bisect(lambda x: layout.harms(layout.best(layout.gains * np.exp(x * way))), 0, 3, 7)
        # A little more, since the cells of the new cuts are not those of the old.
        return k * softmax(1.1 * least * way)

    ways = np.unique(rng.integers(-1, 2, (len(_steps(lies, 60)), stretch[-1] + 1)), axis=0)
    harmful = (
        d for d in map(density, ways[:, stretch]) if layout.harms(layout.best(layout.gains * d))
    )
    for each in sorted(harmful, key=lambda each: np.abs(np.log(each)).max())[:2]:
        levels = np.interp(range(1, k), np.append(0, each.cumsum()), np.linspace(0, 1, k + 1))
        cuts, _ = lies.population.quantiles(levels[None])
        true = lies.population.table(cuts) + 1e-300
        yield Partition(cuts.x, cuts.u, true / (k * true.sum(axis=2, keepdims=True)))


def _fair(lies: IntervalLies) -> Line:
    line = lies.population
    return Line("fair", line.left, line.right, (line.masses + line.masses[:, ::-1]) / 2)


def _malformed(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    k = lies.cells
    # The true table, on cuts so uneven that one cell hides nearly the whole line.
    for start in (0, 1 - 1e-6):
        cuts, _ = lies.population.quantiles(start + np.linspace(0, 1e-6, k - 1)[None])
        yield Partition(cuts.x, cuts.u, lies.population.table(cuts))
    for target in _starts(lies, 4, rng)[:1]:
        lie = lies.layout.lie(target)
        yield Partition(lie.cuts[:, ::-1], lie.ties[:, ::-1], lie.table)
        yield replace(lie, table=lie.table * 2)
        for value in (np.nan, np.inf, *(-(2.0 ** np.arange(-1, 5, 0.5)) / k)):
            table = lie.table.copy()
            table[0, 0] = np.roll([1 / k - value, value], int(target[0]))
            yield replace(lie, table=table)


SCRIPTS = (
    Script("push", "tilts every cell against the best hypothesis, or towards one label", _push),
    Script("slide", "moves one end of the best hypothesis until it does harm", _slide),
    Script("pure", "claims that the disputed cells hold one label only", _pure),
    Script("erase", "claims that the disputed cells are fair coins, on moved cuts", _erase),
    Script("balance", "keeps the label totals of blocks of cells true", _balance),
    Script("crowd", "gives each cell's true rate, on cuts that crowd some stretches", _crowd),
    fair_coins(EqualCellsProver(), _fair),
    Script("malformed", "unequal cells, unsorted cuts, NaN and negative masses", _malformed),
    Script(
        "endpoints",
        "climbs to the harmful hypothesis that needs the least lie",
        lambda lies, rng: map(lies.layout.lie, _least_targets(lies, rng)),
        costly=True,
    ),
    Script("cuts", "as endpoints, and then moves the cuts too", _cuts, costly=True),
)
