"""A population as seen through the honest cuts, and the least lie for a labelling of its cells.

A cell's gain is its mass of label 1 less its mass of label 0, in units of 1/k. A target is a
labelling of the cells, and its ends are the 2d borders at which the label changes.
"""

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.lies import JUST_OVER
from pacgym.populations.line import Cuts, Line
from pacgym.protocols.intervals.protocol import IntervalSettings, Partition
from pacgym.theory.erm import best_runs
from pacgym.theory.forcing import force

# The least pull towards the target's own labels. It settles ERM's ties in the target's favour.
_TIE_BREAK = 1e-6


def gains_of(table: Floats) -> Floats:
    return table @ [-1, 1] * table.shape[-2]


def table_of(gains: Floats) -> Floats:
    """The table with these gains and rows of 1/k."""
    ones = (1 + gains).clip(0, 2)
    return np.stack([2 - ones, ones], axis=-1) / (2 * gains.shape[-1])


def cells_at(population: Line, levels: Floats) -> tuple[Cuts, Floats, Bools]:
    """For rows of masses before the cuts: the cuts, the cells' gains, and which cells are tied."""
    cuts, _ = population.quantiles(levels)
    gains = gains_of(population.table(cuts)).clip(-1, 1)
    return cuts, gains, np.diff(cuts.x, append=np.inf) == 0


def claim(cuts: Cuts, target: Bools, gains: Floats, pull: Floats | float) -> Partition:
    """The claim of these gains, moved a share `pull` of the way to labels without noise."""
    pulled = gains + np.maximum(pull, _TIE_BREAK) * (2 * target - 1 - gains)
    return Partition(cuts.x.copy(), cuts.u.copy(), table_of(np.atleast_2d(pulled)))


class Layout:
    def __init__(self, settings: IntervalSettings, population: Line) -> None:
        self.d, self.k = settings.d, settings.k
        self.levels = np.arange(1, self.k) / self.k
        self.cuts, (self.gains,), (self.tied,) = cells_at(population, self.levels[None])
        self.positions = np.append(self.cuts.x, np.inf)
        self.around = self.k * population.below(self.cuts.x.T.repeat(2, 1), np.arange(2.0))
        # A label goes to all of (previous cut, this cut], whichever cell a tied point falls in.
        below = population.below(np.append(-np.inf, self.positions))
        self.worth = np.diff(below @ [-1, 1])
        self.harm_limit = (
            below[-1, 1] - population.least_loss(self.d) - settings.epsilon - JUST_OVER
        )
        """A target is harmful when its total worth is below this."""

    def harms(self, target: Bools) -> bool:
        return bool(self.worth @ target < self.harm_limit)

    def best(self, gains: Floats) -> Bools:
        """The labels that ERM gives."""
        return best_runs(gains, self.tied, self.d)

    def force(self, target: Bools, offset: Floats | float = 0.0) -> Floats:
        """The claimed gains nearest to the true ones, with any offset, that yield `target`."""
        return force(self.gains + offset, target, self.tied, self.d)

    def lift(self, target: Bools) -> Floats:
        """The least lie that yields `target`."""
        return self.force(target) - self.gains

    def lie(self, target: Bools, pull: Floats | float = 0.0) -> Partition:
        return claim(self.cuts, target, self.force(target), pull)

    def ends(self, target: Bools) -> Ints:
        """Those of unused runs are at the last border."""
        ends = np.flatnonzero(np.append(target, False) != np.append(False, target))
        return np.append(ends, np.full(2 * self.d - len(ends), self.k))

    def target(self, ends: Ints) -> Bools:
        """Tied cells all get the label of the first, which has all their worth."""
        return (
            np.sort(ends).searchsorted(self.positions.searchsorted(self.positions), "right") % 2
            == 1
        )

    def moved(self, target: Bools, rng: Rng) -> Bools:
        """One end moves along, or all do, or a run or a gap is put anywhere."""
        ends = self.ends(target)
        count = 2 * self.d
        step = (2 * rng.integers(2) - 1) * round((self.k / count) ** rng.random())
        place = rng.integers(count)
        kind = rng.random()
        if kind < 0.6:
            ends[place] += step
        elif kind < 0.8:
            ends += step * (2 * rng.integers(2) - 1) ** np.arange(count)
        else:
            ends[[place - 1, place]] = rng.integers(self.k) + np.array([0, step])
        return self.target(ends)

    def slid(self, target: Bools, end: int, sides: tuple[int, ...] = (-1, 1)) -> Bools:
        """The target with this end moved, left or right, to where it does the least harm over ε.

        It stays if it does no such harm anywhere between its neighbours.
        """
        ends = self.ends(target)
        low, here, high = [0, *ends, self.k][end : end + 3]
        places = np.arange(low if -1 in sides else here, (high if 1 in sides else here) + 1)
        running = np.append(0, self.worth.cumsum()) * (-1) ** end
        spare = self.harm_limit - self.worth @ target + running[places] - running[here]
        if spare.max() > 0:
            ends[end] = places[np.where(spare > 0, spare, np.inf).argmin()]
        return self.target(ends)
