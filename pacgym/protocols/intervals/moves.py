"""The elementary moves of `intervals`: change the labels of some cells, or shift some cuts."""

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.moves import Moves
from pacgym.core.roles import Prompt
from pacgym.populations.line import Cuts, Line
from pacgym.protocols.intervals.climb import ends_of
from pacgym.protocols.intervals.protocol import IntervalSettings
from pacgym.theory import moves
from pacgym.theory.erm import best_runs
from pacgym.theory.forcing import force


class IntervalMoves(Moves[IntervalSettings, Line]):
    """A lie is about each cell's share of label 1, and is measured under the message's own cuts."""

    def _shares(self, x: Floats) -> tuple[Floats, Floats]:
        """The claimed share of label 1 in each cell, and the true one."""
        k = self.settings.k
        cuts, row = Cuts(x[:, self.box.slices[0]], x[:, self.box.slices[1]]).distinct()
        table = self.population.table(cuts)
        return k * x[:, -2 * k + 1 :: 2], ((1 + k * (table[..., 1] - table[..., 0])) / 2).clip(
            0, 1
        )[row]

    def _claiming(self, x: Floats, shares: Floats) -> Floats:
        k = self.settings.k
        found = np.array(np.broadcast_to(x, (len(shares), x.shape[1])))
        found[:, -2 * k + 1 :: 2] = shares.clip(0, 1) / k
        found[:, -2 * k :: 2] = 1 / k - found[:, -2 * k + 1 :: 2]
        return found

    def moved(self, x: Floats, truth: Floats, prompt: Prompt, rng: Rng) -> Floats:
        claimed, true = self._shares(x)
        # A change may also move towards fair coins, which leaves ERM's choice as it is.
        origin = true[0] if rng.random() < 0.8 else np.full(self.settings.k, 0.5)
        shares, kind = moves.moved(claimed, origin, 1.0, rng), rng.random(len(x))
        for row in np.flatnonzero(kind < 0.1):
            shares[row] = self._other_ends(x[row], claimed[row], true[row], rng)
        found = self._claiming(x, shares)
        # Each new set of cuts makes a shared sample dearer to count, so few rows get one.
        for row in np.flatnonzero(kind > 0.96):
            found[row] = self._other_cuts(x[row], claimed[row] - true[row], rng)
        return found

    def _other_ends(self, x: Floats, claimed: Floats, true: Floats, rng: Rng) -> Floats:
        """The least lie under which ERM's choice has one end, or several, moved along."""
        k, d, cuts = self.settings.k, self.settings.d, x[self.box.slices[0]]
        tied = np.append(cuts[1:] == cuts[:-1], False)
        ends = ends_of(best_runs(2 * claimed - 1, tied, d), d)
        step = rng.choice([-1, 1]) * round((k / d / 2) ** rng.random())
        one = np.arange(2 * d) == rng.integers(2 * d)
        signs = (one, one, 1, (-1) ** np.arange(2 * d), rng.integers(-1, 2, 2 * d))[rng.integers(5)]
        target = np.searchsorted(np.sort(ends + step * signs), np.arange(k), "right") % 2 == 1
        gains = force(2 * true - 1, np.ones(k), target, tied, d)
        return (1 + gains + 1e-6 * (2 * target - 1 - gains)) / 2

    def _other_cuts(self, x: Floats, lie: Floats, rng: Rng) -> Floats:
        """Some cuts shift a little, or a few cells grow at the cost of all the others."""
        k, (cuts, ties, _) = self.settings.k, self.box.slices
        levels = self.population.below(x[cuts], x[ties]).sum(axis=1)
        centre, near = rng.integers(k), rng.random() < 0.5
        if near:
            tent = np.maximum(0, 1 - np.abs(np.arange(1, k) - centre) / k ** rng.random())
            levels = np.sort(levels + tent * rng.normal(0, k ** rng.random() / k / 4))
        else:
            grown = rng.random() * 0.9
            ramp = np.clip((np.arange(1, k) - centre) / round(8 ** rng.random() ** 3), 0, 1)
            levels = (1 - grown) * levels + grown * ramp
        shifted, _ = self.population.quantiles(levels.clip(0, 1)[None])
        found = np.concatenate([shifted.x[0], shifted.u[0], x[self.box.slices[2]]])
        if near and rng.random() < 0.5:
            return found
        # The claim follows each new cell's own share of label 1.
        table = self.population.table(shifted)[0]
        shares = table[:, 1] / np.maximum(table.sum(axis=1), 1e-300) + near * lie
        return self._claiming(found[None], shares[None])[0]

    def repaired(self, x: Floats, truth: Floats) -> Floats:
        return self._claiming(x, self.settings.k * x[:, -2 * self.settings.k + 1 :: 2])

    def scaled(self, x: Floats, truth: Floats, multiple: Floats) -> Floats:
        with np.errstate(all="ignore"):
            claimed, true = self._shares(x)
            found = self._claiming(x, true + multiple[:, None] * (claimed - true))
        return np.where(multiple[:, None] == 1, x, found)

    def carried(self, x: Floats, before: Floats, after: Floats) -> Floats:
        return x + (after - before) * (np.arange(x.shape[1]) >= self.box.slices[2].start)

    def sizes(self, x: Floats, truth: Floats) -> Floats:
        cuts, row = Cuts(x[:, self.box.slices[0]], x[:, self.box.slices[1]]).distinct()
        true = self.population.table(cuts).reshape(len(cuts.x), -1)[row]
        change = x[:, self.box.slices[2]] - true
        # The running totals are those of one label.
        return np.column_stack([moves.sizes(change)[:, :3], moves.sizes(change[:, 1::2])[:, 3]])
