"""The rows among which the lies about one table share out their weight.

First come those of known values: all possible rows if they fit, and otherwise the real rows, the
rows of each rewrite, and recombined rows in the room that is left. Then come the rows with new
values. Stored actions rely on this order.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial

import numpy as np

from pacgym.arrays import Floats
from pacgym.protocols.dataset import rewrites
from pacgym.protocols.dataset.new_values import allowed, ordered_cells, widened
from pacgym.protocols.dataset.population import RealTable, every_row
from pacgym.protocols.dataset.settings import MOST_NEW, room_for_new
from pacgym.theory.marginals import Cells, Codes, distinct_rows

_RESERVED = rewrites.UNLINKED + rewrites.BLURRED


class Support:
    def __init__(self, real: RealTable, size: int, values: str | None) -> None:
        kinds, rows = real.rows.kinds, real.rows.codes
        most_new = min(room_for_new(kinds), max(size - math.prod(kinds), (size - len(rows)) // 2))
        self.known = known = size - most_new * (values == "any")
        """How many of its rows hold only values that the real table has."""
        self._real, self._complete = real, math.prod(kinds) <= known
        if self._complete:
            self._room, rows = known + sum(kinds), every_row(kinds)
        else:
            rng, spare = np.random.default_rng(0), known - len(rows)
            self._room = spare // (len(_RESERVED) + 1)
            made = [each(real, self._room, rng)[0] for each in _RESERVED if self._room]
            rows = np.concatenate([rows, *made, rewrites.recombined(real, 2 * spare, rng)])
        # If too few different rows have come up, they are repeated.
        codes = [rows[np.resize(distinct_rows(rows.T).firsts(), known)]]
        self._others: list[Floats] = []
        codes += [self._new_rows(size - known)] if known < size else []
        self.codes = np.resize(np.concatenate(codes), (size, len(kinds))).copy()
        self.codes.setflags(write=False)
        self._weights: dict[rewrites.Rewrite, Floats] = {}
        self.truth = self._placed(real.rows.codes, real.masses)
        self.cells = partial(ordered_cells, allowed(real.rows, values), self.codes.T)

    def _placed(self, codes: Codes, weights: Floats) -> Floats:
        """The same table, as weights on these rows."""
        rows = np.concatenate([self.codes[: self.known], codes])
        return Cells(distinct_rows(rows.T).of_row[self.known :], len(self.codes)).totals(weights)

    def rewritten(self, kinds: Iterable[rewrites.Rewrite]) -> Iterator[Floats]:
        """The weights of those of these rewrites whose rows there was room for."""
        for rewrite in kinds:
            if self._complete or (self._room and rewrite in _RESERVED):
                if rewrite not in self._weights:
                    table = rewrite(self._real, self._room, np.random.default_rng(0))
                    self._weights[rewrite] = self._placed(*table)
                yield self._weights[rewrite]

    def with_new(self, column: int, shares: Mapping[int, float]) -> Floats:
        """Weights on rows like the real ones, but for new values in this column, or at -1 in all.

        `shares` gives the weight of each, by its place among the column's new values.
        """
        weights = np.zeros((len(self._others), MOST_NEW, len(self._others[0])))
        weights[column, [*shares]] = np.outer([*shares.values()], self._others[column])
        return np.pad(weights.ravel(), (self.known, len(self.codes)))[: len(self.codes)]

    def _new_rows(self, room: int) -> Codes:
        """Equally many for each new value of each column, and then of all columns at once."""
        new = np.transpose([np.resize(widened(v).new, MOST_NEW) for v in self._real.rows.values])
        changed = np.vstack([np.eye(width := new.shape[1]), np.ones(width)]) > 0
        each, blocks = max(1, room // MOST_NEW // len(changed)), list[Codes]()
        for columns in changed:
            rows, weights = rewrites.other_columns(columns, self._real, each)
            blocks.extend(np.where(columns, new[:, None], np.resize(rows, (each, width))))
            self._others.append(np.pad(weights, (0, each - len(rows))))
        return np.concatenate(blocks, dtype=np.int32)


# Each of a search's few leading populations has many lie spaces.
support_of = lru_cache(maxsize=8)(Support)
