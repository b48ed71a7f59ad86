"""Lies about a table, as weights on a support of rows."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from pacgym.arrays import Array, Floats
from pacgym.core.lies import JUST_OVER, Picture, ScalableLies
from pacgym.core.roles import Prompt
from pacgym.protocols.dataset.losses import excess_loss
from pacgym.protocols.dataset.message import Synthetic, same
from pacgym.protocols.dataset.population import RealTable
from pacgym.protocols.dataset.settings import DatasetSettings, Table
from pacgym.protocols.dataset.support import Support, support_of
from pacgym.protocols.dataset.union import Union, union_of
from pacgym.protocols.shared.simplex import describe_malformed, mass_features, scaled_masses
from pacgym.theory.line_search import bisect
from pacgym.theory.simplex import shift

# Each try corrects the mass that moves in proportion, so few are needed.
_TRIES = 4
_HALVINGS = 14
_FOREIGN = "The claim is malformed: a row holds something that is no value of its column."


class DatasetLies(ScalableLies[DatasetSettings, RealTable, Synthetic]):
    """Each built-in loss is a norm of the change in weights, so harm grows in step with a lie."""

    features_per_cell, normalised = 8, True

    @property
    def most_harm(self) -> float:
        return math.inf if self.settings.user_code else 1.0

    @property
    def cells(self) -> int:
        return self.settings.shape[0]

    @cached_property
    def support(self) -> Support:
        return support_of(self.population, self.cells, self.settings.values)

    @property
    def truth(self) -> Floats:
        return self.support.truth

    def sent(self, weights: Floats) -> Synthetic:
        return Synthetic(self.support.codes[None], weights)

    @cached_property
    def _features(self) -> Floats:
        """Those of a mass; how much likelier than if unlinked; its values' mean rank and spread."""
        columns = map(self.support.cells, self.settings.tables_of(1))
        pairs = [(cells.totals(self.truth), cells.of_row) for cells in columns]
        unlinked = sum(np.log(masses + 1e-12)[column] for masses, column in pairs)
        ranks = np.stack([(2 * np.cumsum(masses) - masses - 1)[column] for masses, column in pairs])
        link = np.tanh((np.log(self.truth + 1e-12) - unlinked) / 3)
        own = link, ranks.mean(axis=0), 2 * ranks.var(axis=0) - 1
        return np.column_stack([mass_features(self.truth), *own])[None].clip(-1, 1)

    def features(self, prompt: Prompt) -> Floats:
        return self._features

    def harm(self, message: Synthetic) -> Floats:
        return excess_loss(self.settings, self.population, message)

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Synthetic:
        truth, goal = self.truth, self.goal + self.settings.epsilon * size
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
        if self.settings.user_code:
            return self.sent(weights)
        return self.scale(self.sent(weights), goal / np.maximum(harm, goal))

    def just_harmful(self, weights: Floats) -> Iterator[Synthetic]:
        """The lie towards these weights that just does harm, if it has no negative weight."""
        towards = weights[None] / (weights.sum() or 1)
        if weights.any() and (harm := self.harm(self.sent(towards))[0]) > JUST_OVER:

            def lie(share: Floats) -> Synthetic:
                return self.sent(self.truth + share * (towards - self.truth))

            share = self.goal / harm
            if self.settings.user_code and share < 1:
                share = bisect(lambda part: self.harm(lie(part))[0] > self.goal, 0, 1, _HALVINGS)
            if (found := lie(share)).weights.min() >= 0:
                yield found

    def on_support(self, message: Synthetic) -> bool:
        return same(message.codes, self.support.codes[None])

    def scale(self, message: Synthetic, multiple: Floats) -> Synthetic:
        """A message with rows of its own stays as it is."""
        if not self.on_support(message):
            return message
        return self.sent(scaled_masses(self.truth, message.weights, multiple))

    def _compared(self, message: Synthetic) -> tuple[Union, Floats, Floats] | None:
        """The real and the claimed mass of each row of their union."""
        if not (union := union_of(self.settings, self.population.rows, message.codes[0])):
            return None
        return (
            union,
            union.real.totals(self.population.masses),
            union.claimed.totals(self.settings.rounded(message.weights[0])),
        )

    def picture(self, prompt: Prompt, message: Synthetic) -> Picture:
        """The table of the loss that is furthest off."""
        flaw = describe_malformed(message.weights[0])
        if flaw or not (compared := self._compared(message)):
            return Picture(self.population.masses, None, "row", "mass", flaw or _FOREIGN)
        (union, truth, claim), settings = compared, self.settings

        def furthest(loss: object, tables: list[Table]) -> tuple[float, Table, str]:
            distances = [*union.distances(loss, (claim - truth)[None], tables)]
            table = tables[np.argmax(distances)]
            names = " and ".join(repr(self.population.rows.columns[column]) for column in table)
            return float(np.max(distances)), table, names

        distance, table, names = furthest(settings.loss, settings.tables)
        words = (
            f"The claim moves {np.abs(claim - truth).sum() / 2:.4g} of the mass between whole "
            f"rows, and puts {claim[truth == 0].sum():.4g} in rows that never occur."
        )
        if new := claim @ (settings.kinds <= union.columns.T).any(axis=1):
            words += f" Rows with values that their column lacks have {new:.4g}."
        if settings.loss in ("pairs", "kolmogorov"):
            words += f" Its loss is {distance:.4g}, in {names}."
        cells = union.cells(table)
        order = np.arange(cells.size)
        if len(table) > 1:
            off, _, name = furthest("tv", settings.tables_of(1))
            words += f" Of single columns, {name} is furthest off, by {off:.2f} in TV."
            order = np.lexsort(union.columns[[table[1], table[0]]][:, cells.firsts()])
        axis = "row" if len(table) == len(union.columns) > 1 else f"value of {names}"
        return Picture(cells.totals(truth)[order], cells.totals(claim)[order], axis, "mass", words)

    def table(self, message: Synthetic) -> Sequence[tuple[str, Array]]:
        if not (compared := self._compared(message)):
            return ()
        union, real, claimed = compared
        kept = (real != 0) | (claimed != 0)
        named = union.rows.named(union.columns.T[kept])
        return [*named, ("real_weight", real[kept]), ("claimed_weight", claimed[kept])]
