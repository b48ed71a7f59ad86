"""The elementary moves of `intervals`: change the labels of some cells, or shift some cuts."""

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.moves import Moves
from pacgym.core.roles import Prompt
from pacgym.populations.line import Cuts, Line
from pacgym.protocols.intervals.protocol import IntervalSettings
from pacgym.theory import moves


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
        found = self._claiming(x, moves.moved(claimed, origin, 1.0, rng))
        # Each new set of cuts makes a shared sample dearer to count, so few rows get one.
        if rng.random() < 0.3:
            found[-1, : 2 * self.settings.k - 2] = self._shifted(x[-1], rng)
        return found

    def _shifted(self, x: Floats, rng: Rng) -> Floats:
        k, (cuts, ties, _) = self.settings.k, self.box.slices
        distance = np.abs(np.arange(1, k) - rng.integers(k + 1)) / k ** rng.random()
        shift = np.maximum(0, 1 - distance) * rng.normal(0, k ** rng.random() / k / 4)
        levels = self.population.below(x[cuts], x[ties]).sum(axis=1) + shift
        shifted, _ = self.population.quantiles(np.sort(levels.clip(0, 1)))
        return np.concatenate([shifted.x, shifted.u])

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
        change = np.abs(x[:, self.box.slices[2]] - true)
        return np.stack([(change**2).sum(axis=1), change.sum(axis=1), change.max(axis=1)], axis=1)
