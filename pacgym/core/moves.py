"""The elementary moves of a message, from which the search builds lies that nobody wrote down."""

from collections.abc import Iterable
from typing import Generic

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.box import Box
from pacgym.core.roles import Prompt
from pacgym.core.typevars import PopulationT, SettingsT
from pacgym.theory import moves


class Moves(Generic[SettingsT, PopulationT]):
    """The moves of plain arrays, from their bounds. A game with more structure overrides some.

    Messages are flat here: `x` is (rows, entries), and `truth`, the honest message, is (entries,).
    The search takes its entries from `box`, which a game may replace with a smaller one.
    """

    def __init__(self, settings: SettingsT, population: PopulationT, box: Box) -> None:
        self.settings, self.population, self.box = settings, population, box

    @property
    def continuous(self) -> bool:
        """Whether a lie can be made a little larger or smaller."""
        return not self.box.whole.all()

    def moved(self, x: Floats, truth: Floats, prompt: Prompt, rng: Rng) -> Floats:
        """One random move in each row. The verifier's own checks weed out malformed results."""
        box = self.box
        found = x.copy()
        field = rng.integers(len(box.fields), size=len(x))
        for place in np.unique(field):
            bounds = box.fields[place]
            part = box.slices[place]
            rows = field == place
            span = float(box.span(truth)[part].max())
            if bounds.whole:
                low = bounds.low if bounds.low > -np.inf else truth[part].min() - span
                high = min(bounds.high, low + 3 * span)
                found[rows, part] = moves.moved_whole(x[rows, part], truth[part], low, high, rng)
            else:
                found[rows, part] = moves.moved(x[rows, part], truth[part], span, rng)
        return self.repaired(found, truth)

    @property
    def traits(self) -> Floats:
        """(entries, traits): what a check may tell entries apart by, where 1 is a clear gap."""
        return np.zeros((len(self.box.low), 0))

    def groupings(self, truth: Floats, most: int) -> Iterable[Ints]:
        """Each entry's group, in each way of up to so many groups that a check is likely to use."""
        return moves.groupings(truth, most)

    def repaired(self, x: Floats, truth: Floats) -> Floats:
        """The rows, brought within the bounds."""
        x = np.clip(np.where(self.box.whole, np.round(x), x), self.box.low, self.box.high)
        for bounds, part in zip(self.box.fields, self.box.slices, strict=True):
            if bounds.total is not None:
                x[:, part] = moves.balanced(x[:, part], truth[part])
        return x

    def scaled(self, x: Floats, truth: Floats, multiple: Floats) -> Floats:
        """Each row's lie, times its multiple. A multiple of 1 changes nothing."""
        with np.errstate(all="ignore"):
            found = truth + np.where(self.box.whole, 1, multiple[:, None]) * (x - truth)
            if (larger := multiple > 1).any():
                found[larger] = self.repaired(found[larger], truth)
        return np.where(multiple[:, None] == 1, x, found)

    def carried(self, x: Floats, before: Floats, after: Floats) -> Floats:
        """`x`, with the change that led from `before` to `after`. It may need to be repaired."""
        return np.where(self.box.whole & (after != before), after, x + after - before)

    def sizes(self, x: Floats, truth: Floats) -> Floats:
        """(rows, measures): how large each lie is, in ways that a test might see it."""
        signed = (x - truth) / self.box.span(truth).clip(1e-300)
        size = np.abs(truth)
        if not self.continuous:
            return (signed != 0).sum(axis=1, keepdims=True).astype(np.float64)
        weight = 1 / ((np.abs(x) + size) / 2 + 3 * size.mean() + 1e-100)
        return moves.sizes(signed, weight)
