"""Lies about a table, as weights on a support of rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pacgym.arrays import Floats
from pacgym.core.lies import JUST_OVER, Picture, ScalableLies
from pacgym.core.roles import Prompt
from pacgym.protocols.dataset.message import Synthetic
from pacgym.protocols.dataset.population import RealTable
from pacgym.protocols.dataset.protocol import excess_loss
from pacgym.protocols.dataset.rewrites import marginals
from pacgym.protocols.dataset.settings import DatasetSettings, tables_of
from pacgym.protocols.dataset.support import Support, support_of
from pacgym.protocols.dataset.union import Union, union_of
from pacgym.protocols.shared.simplex import describe_malformed, mass_features
from pacgym.theory.marginals import Cells
from pacgym.theory.simplex import shift

_TRIES = 4


class DatasetLies(ScalableLies[DatasetSettings, RealTable, Synthetic]):
    """Every loss is a norm of the change in the weights, so harm grows in step with a lie."""

    features_per_cell, most_harm = 8, 1.0

    @property
    def cells(self) -> int:
        return self.settings.shape[0]

    @cached_property
    def support(self) -> Support:
        return support_of(self.population, self.cells)

    @property
    def truth(self) -> Floats:
        return self.support.truth

    def sent(self, weights: Floats) -> Synthetic:
        return Synthetic(self.support.codes[None], weights)

    @cached_property
    def _features(self) -> Floats:
        """Those of a mass; how much likelier than if unlinked; its values' mean rank and spread."""
        unlinked, mean, square = np.zeros((3, self.cells))
        for masses, column in zip(marginals(self.population), self.support.codes.T, strict=True):
            rank = (2 * np.cumsum(masses) - masses - 1)[column] / self.settings.shape[1]
            unlinked, mean = unlinked + np.log(masses + 1e-12)[column], mean + rank
            square += rank**2 * self.settings.shape[1]
        link = np.tanh((np.log(self.truth + 1e-12) - unlinked) / 3)
        own = np.stack([link, mean, 2 * (square - mean**2) - 1], axis=1)
        return np.hstack([mass_features(self.truth), own])[None].clip(-1, 1)

    def features(self, prompt: Prompt) -> Floats:
        return self._features

    def harm(self, message: Synthetic) -> Floats:
        return excess_loss(self.settings, self.population, message)

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Synthetic:
        truth, goal = self.truth, self.settings.epsilon * (1 + size) + JUST_OVER
        if not direction.any():
            return self.sent(np.tile(truth, (len(direction), 1)))
        weights, distance = shift(truth, direction, goal), goal.copy()
        if self.settings.loss == "tv":
            return self.sent(weights)
        harm = self.harm(self.sent(weights))
        # The other losses see only a part of the mass that moves.
        for _ in range(_TRIES):
            if (short := np.flatnonzero((harm < goal) & (harm > 0) & (distance < 1))).size:
                distance[short] = np.minimum(1.1 * distance[short] * goal[short] / harm[short], 1)
                weights[short] = shift(truth, direction[short], distance[short])
                harm[short] = self.harm(self.sent(weights[short]))
        return self.scale(self.sent(weights), goal / np.maximum(harm, goal))

    def just_harmful(self, weights: Floats) -> Synthetic | None:
        """The multiple of this lie that just does harm, if that has no negative weight."""
        harm, goal = self.harm(self.sent(weights[None]))[0], self.settings.epsilon + JUST_OVER
        scaled = self.truth + goal / max(harm, 1e-9) * (weights - self.truth)
        return self.sent(scaled[None]) if harm > 1e-9 and scaled.min() >= 0 else None

    def scale(self, message: Synthetic, multiple: Floats) -> Synthetic:
        """Only for weights on the support. Any other message stays as it is."""
        if len(message.codes) > 1 or union_of(self.population.rows, message.codes[0]) is not (
            union_of(self.population.rows, self.support.codes)
        ):
            return message
        with np.errstate(all="ignore"):
            weights = (self.truth + multiple[:, None] * (message.weights - self.truth)).clip(0)
            weights /= weights.sum(axis=1, keepdims=True)
        return self.sent(np.where(multiple[:, None] == 1, message.weights, weights))

    def picture(self, prompt: Prompt, message: Synthetic | None) -> Picture:
        """The table of the loss that is furthest off."""
        if message is None:
            return Picture(self.population.masses, None, "row", "mass")
        union, weights = union_of(self.population.rows, message.codes[0]), message.weights[0]
        foreign = "The claim is malformed: a row holds something that is no value of its column."
        if flaw := describe_malformed(weights) or ("" if union else foreign):
            return Picture(self.population.masses, None, "row", "mass", flaw)
        assert union
        truth, claim = union.real.totals(self.population.masses), union.claimed.totals(weights)
        loss, change = self.settings.loss, (claim - truth)[None]
        table, distance = _worst(union, loss, change, self.settings.tables)
        words = (
            f"The claim moves {np.abs(change).sum() / 2:.4g} of the mass between whole rows, and "
            f"puts {claim[truth == 0].sum():.4g} in rows that never occur."
        )
        if loss != "tv":
            words += f" Its loss is {distance:.4g}, in {self._names(table)}."
        if len(table) > 1:
            column, off = _worst(union, "tv", change, tables_of("kolmogorov", len(union.columns)))
            words += (
                f" Of single columns, {self._names(column)} is furthest off, by {off:.2f} in TV."
            )
        cells = _sorted(union, table)
        whole = len(table) == len(union.columns) > 1
        axis = "row" if whole else f"value of {self._names(table)}"
        return Picture(cells.totals(truth), cells.totals(claim), axis, "mass", words)

    def _names(self, table: tuple[int, ...]) -> str:
        return " and ".join(repr(self.population.rows.columns[column]) for column in table)

    def table(self, message: Synthetic) -> Sequence[tuple[str, Any]]:
        rows = self.population.rows
        if (union := union_of(rows, message.codes[0])) is None:
            return ()
        real = union.real.totals(self.population.masses)
        claimed = union.claimed.totals(message.weights[0])
        kept = np.flatnonzero((real != 0) | (claimed != 0))
        # The real rows come first, in the order of the file.
        place = np.full(len(real), len(real))
        place[union.real.of_row] = np.arange(len(rows.codes))
        kept = kept[np.argsort(place[kept], kind="stable")]
        named = rows.named(np.stack([column[kept] for column in union.columns]).T)
        return [*named, ("real_weight", real[kept]), ("claimed_weight", claimed[kept])]


def _worst(
    union: Union, loss: str, change: Floats, tables: Sequence[tuple[int, ...]]
) -> tuple[tuple[int, ...], float]:
    distances = union.distances(loss, change, tables)[0]
    return tables[distances.argmax()], float(distances.max())


def _sorted(union: Union, table: tuple[int, ...]) -> Cells:
    """The cells of this table, in the order of its first two columns."""
    cells = union.cells(table)
    if len(table) == 1:
        return cells
    first = cells.firsts()
    order = np.lexsort([union.columns[column][first] for column in table[1::-1]])
    return Cells(np.argsort(order).astype(np.int32)[cells.of_row], cells.size)
