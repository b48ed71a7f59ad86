"""The elementary moves of `intervals`: change the labels of some cells, or their masses."""

from dataclasses import dataclass

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.box import Box
from pacgym.core.message import Message, bounded
from pacgym.core.moves import Moves
from pacgym.core.roles import Prompt
from pacgym.populations.line import Line
from pacgym.protocols.intervals.layout import table_of
from pacgym.protocols.intervals.lies import IntervalLies
from pacgym.protocols.intervals.protocol import IntervalSettings, Partition
from pacgym.theory import moves


@dataclass(frozen=True, eq=False)
class _Cells(Message):
    masses: Floats = bounded(0, shape=lambda s: (s.k,))
    """What each cell truly holds, in units of 1/k."""
    shares: Floats = bounded(0, 1, lambda s: (s.k,))
    """Its claimed share of label 1."""


class _CellBox(Box):
    """Every point of it is a well-formed partition."""

    def __init__(self, lies: IntervalLies) -> None:
        super().__init__(_Cells, lies.settings)
        self._lies = lies

    def flat(self, message: Message) -> Floats:
        assert isinstance(message, Partition)
        masses = self._lies.true_table(message).sum(axis=-1)
        return self._lies.cells * _Cells(masses, message.table[..., 1]).flat()

    def message(self, flat: Floats) -> Partition:
        masses, shares = np.hsplit(flat, 2)
        # Rounded, so that rounding errors do not carry a cut over the edge of a point mass.
        levels = masses.cumsum(axis=1).round(11)
        cuts, _ = self._lies.population.quantiles(levels[:, :-1] / levels[:, -1:].clip(1e-300))
        return Partition(cuts.x, cuts.u, table_of(2 * shares - 1))


class IntervalMoves(Moves[IntervalSettings, Line]):
    box: _CellBox

    def __init__(self, settings: IntervalSettings, population: Line, box: Box) -> None:
        self._lies = IntervalLies(settings, population)
        super().__init__(settings, population, _CellBox(self._lies))

    def moved(self, x: Floats, truth: Floats, prompt: Prompt, rng: Rng) -> Floats:
        layout = self._lies.layout
        found = x.copy()
        kind = rng.random(len(x))
        (masses, shares), (equal, true) = np.hsplit(found, 2), np.hsplit(truth, 2)
        # A change may also move towards fair coins, which leaves ERM's choice as it is.
        origin = true if rng.random() < 0.8 else equal / 2
        shares[kind < 0.86] = moves.moved(shares, origin, 1.0, rng)[kind < 0.86]
        for row in np.flatnonzero(kind > 0.9):
            target = layout.moved(layout.best(2 * shares[row] - 1), rng)
            found[row] = self.box.flat(layout.lie(target))
        # Each new set of cuts makes a shared sample dearer to count, so few rows get one.
        for row in np.flatnonzero((kind >= 0.86) & (kind <= 0.9))[:, None]:
            masses[row] = moves.moved(masses[row], equal, self.settings.k, rng).clip(0)
            shares[row] += self._true_shares(found[row]) - self._true_shares(x[row])
        return self.repaired(found, truth)

    def _true_shares(self, x: Floats) -> Floats:
        table = self._lies.true_table(self.box.message(x))
        return table[..., 1] / table.sum(axis=-1).clip(1e-300)
