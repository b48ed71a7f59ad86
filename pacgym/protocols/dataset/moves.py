"""The general search moves weight among the rows of the support."""

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.box import Box
from pacgym.core.message import Message
from pacgym.core.moves import Moves
from pacgym.core.roles import Prompt
from pacgym.protocols.dataset.lies import DatasetLies
from pacgym.protocols.dataset.message import Synthetic
from pacgym.protocols.dataset.population import RealTable
from pacgym.protocols.dataset.scripts import fitted_to, matching_tables
from pacgym.protocols.dataset.settings import DatasetSettings
from pacgym.protocols.shared.simplex import Masses
from pacgym.theory import moves

# On a larger support, fitting a lie to the columns costs more than it gains.
_MOST_FITTED = 5_000


class _Weights(Box):
    def __init__(self, lies: DatasetLies) -> None:
        super().__init__(Masses, lies)
        self._lies = lies

    def flat(self, message: Message) -> Floats:
        """NaN for a message with rows of its own, which is no point of this box."""
        assert isinstance(message, Synthetic)
        return message.weights * (1 if self._lies.on_support(message) else np.nan)

    def message(self, flat: Floats) -> Synthetic:
        return self._lies.sent(flat)


class DatasetMoves(Moves[DatasetSettings, RealTable]):
    def __init__(self, settings: DatasetSettings, population: RealTable, box: Box) -> None:
        self._lies = DatasetLies(settings, population)
        super().__init__(settings, population, _Weights(self._lies))

    def moved(self, x: Floats, truth: Floats, prompt: Prompt, rng: Rng) -> Floats:
        """The moves of a probability vector: on rows, or on the values of one or two columns.

        New values are many, and a check may refuse them all, so few moves reach them.
        """
        support, found = self._lies.support, x.copy()
        known = support.known
        found[:, :known] = moves.moved(x[:, :known], truth[:known], 1.0, rng)
        if (some := rng.random(len(x)) < 0.4).any():
            table = rng.permutation(self.settings.shape[1])[: rng.integers(1, 3)]
            cells = support.cells(tuple(table))
            wanted = moves.moved(cells.totals(x[some]), cells.totals(truth), 1.0, rng).clip(0)
            found[some] = fitted_to(wanted, cells, x[some] + 1e-12)
            same = rng.random(len(x)) < 0.6
            found[same, known:] = x[same, known:]
        found = self.repaired(found, truth)
        if known <= _MOST_FITTED and rng.random() < 0.3:
            row, kept = rng.integers(len(x)), int(rng.integers(1, 3))
            found[row] = next(
                matching_tables(self._lies, kept, found[row] + 1e-6 * truth), found[row]
            )
        return found

    def carried(self, x: Floats, before: Floats, after: Floats) -> Floats:
        """As a factor on each row's weight, so that it also reaches the weight that `x` moved."""
        found = np.where(before > 1e-12, x * after / np.maximum(before, 1e-12), x + after)
        return found / np.maximum(found.sum(axis=1, keepdims=True), 1e-300)
