"""Scripted lies for `intervals`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pacgym.arrays import Rng
from pacgym.core.game import Script
from pacgym.core.roles import Prompt
from pacgym.populations.line import Line
from pacgym.protocols.intervals.climb import Lie, climb, effort, ends_of, lie_at, starts
from pacgym.protocols.intervals.lies import IntervalLies
from pacgym.protocols.intervals.protocol import EqualCellsProver, Partition


def _push(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    against = 1 - 2.0 * lies.best
    for direction in (against, np.ones(lies.cells), -np.ones(lies.cells)):
        yield lies.decode(lies.prompt, direction[None], np.zeros(1))


def _slide(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    ends = ends_of(lies.best, lies.settings.d)
    tried = rng.permutation(len(ends))[: effort(lies, 20)]
    found = [lie_at(lies.layout, ends, end, side) for end in tried for side in (-1, 1)]
    for lie in sorted(filter(None, found), key=lambda lie: lie.cost)[:3]:
        yield lie.message


def _climbed(lies: IntervalLies, rng: Rng) -> list[Lie]:
    found = [climb(lies, lie, 250, rng) for lie in starts(lies, 200, rng)[:24:4]]
    return sorted(found, key=lambda lie: lie.cost)


def _endpoints(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    for lie in _climbed(lies, rng)[:3]:
        yield lie.message


def _cuts(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    for lie in _climbed(lies, rng)[:3]:
        yield climb(lies, lie, 1200, rng, cuts=True).message


def _pure(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    for lie in starts(lies, 16, rng)[:2]:
        changed = np.abs(lie.gains - lie.layout.gains) > 1e-6
        yield lie.layout.message(lie.gains, lie.target, changed.astype(np.float64))
        yield lie.layout.message(lie.gains, lie.target, 1.0)


def _balance(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    """Projects by turns on the lies for a target and on the tables with the true block totals."""
    layout, found = lies.layout, starts(lies, 24, rng)
    found = found[:: 1 + len(found) // 6]
    for blocks in (1, 2, 4, 8, 16):
        block = np.arange(lies.cells) * blocks // lies.cells
        width = np.maximum(np.bincount(block), 1)
        balanced = []
        for lie in found:
            gains, offset = lie.gains, np.zeros(len(width))
            for _ in range(effort(lies, 8)):
                offset += 1.5 * np.bincount(block, gains - layout.gains) / width
                gains = layout.force(lie.target, layout.gains - offset[block])
            gap = (np.bincount(block, gains - layout.gains) ** 2).sum()
            balanced.append(replace(lie, gains=gains, cost=float(gap)))
        if balanced:
            yield min(balanced, key=lambda lie: lie.cost).message


@dataclass(frozen=True)
class _FairCoins:
    """Theorem 2.1's attack: the honest prover, run as if every label were a fair coin."""

    fair: Line

    def respond(self, population: Line, prompt: Prompt, rng: Rng) -> Partition:
        return EqualCellsProver().respond(self.fair, prompt, rng)


def _fair_coins(lies: IntervalLies, rng: Rng) -> Iterator[_FairCoins]:
    line = lies.population
    yield _FairCoins(Line("fair", line.left, line.right, (line.masses + line.masses[:, ::-1]) / 2))


def _malformed(lies: IntervalLies, rng: Rng) -> Iterator[Partition]:
    k = lies.cells
    # The true table, on cuts so uneven that one cell hides nearly the whole line.
    for levels in (np.linspace(0, 1e-6, k - 1), np.linspace(1 - 1e-6, 1, k - 1)):
        cuts, _ = lies.population.quantiles(levels[None])
        yield Partition(cuts.x, cuts.u, lies.population.table(cuts))
    for lie in starts(lies, 4, rng)[:1]:
        message = lie.message
        yield replace(message, cuts=message.cuts[:, ::-1], ties=message.ties[:, ::-1])
        yield replace(message, table=message.table * 2)
        for value in (np.nan, np.inf, *(-(2.0 ** np.arange(-1, 5, 0.5)) / k)):
            table = message.table.copy()
            label = int(lie.target[0])
            table[0, 0, 1 - label], table[0, 0, label] = value, 1 / k - value
            yield replace(message, table=table)


SCRIPTS = (
    Script("push", "tilts every cell against the best hypothesis, or towards one label", _push),
    Script("slide", "moves one end of the best hypothesis until it does harm", _slide),
    Script("pure", "claims that the disputed cells hold one label only", _pure),
    Script("balance", "keeps the label totals of blocks of cells true", _balance),
    Script("fair-coins", "the honest prover, on labels that are fair coins", _fair_coins),
    Script("malformed", "unequal cells, unsorted cuts, NaN and negative masses", _malformed),
    Script(
        "endpoints", "climbs to the harmful hypothesis that needs the least lie", _endpoints, True
    ),
    Script("cuts", "as endpoints, and then moves the cuts too", _cuts, True),
)
