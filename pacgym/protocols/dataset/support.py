"""The rows among which the lies about one table share out their weight.

They are all possible rows if those fit in a message. Otherwise they are the real rows, the rows of
each rewrite, and recombined rows in the room that is left. Stored actions rely on their order.
"""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial

import numpy as np

from pacgym.arrays import Floats
from pacgym.protocols.dataset import rewrites
from pacgym.protocols.dataset.population import RealTable, every_row
from pacgym.theory.marginals import Cells, Codes, distinct_rows, marginal

_RESERVED = rewrites.UNLINKED + rewrites.BLURRED


class Support:
    def __init__(self, real: RealTable, size: int) -> None:
        self._real, self._complete = real, math.prod(real.rows.kinds) <= size
        if self._complete:
            self._room, rows = size + sum(real.rows.kinds), every_row(real.rows.kinds)
        else:
            rng, spare = np.random.default_rng(0), size - len(real.masses)
            self._room = spare // (len(_RESERVED) + 1)
            made = [each(real, self._room, rng)[0] for each in _RESERVED if self._room]
            rows = np.concatenate(
                [real.rows.codes, *made, rewrites.recombined(real, 2 * spare, rng)]
            )
        # If too few different rows have come up, they are repeated.
        self.codes = rows[np.resize(distinct_rows(rows.T).firsts(), size)]
        self.codes.setflags(write=False)
        self.truth = self._placed(real.rows.codes, real.masses)
        self.cells = partial(marginal, self.codes.T)

    def _placed(self, codes: Codes, weights: Floats) -> Floats:
        """The same table, as weights on these rows."""
        size = len(self.codes)
        places = distinct_rows(np.concatenate([self.codes, codes]).T).of_row[size:]
        return Cells(places, size).totals(weights)

    def rewritten(self, kinds: Iterable[rewrites.Rewrite]) -> Iterator[Floats]:
        """The weights of those of these rewrites whose rows there was room for."""
        for rewrite in kinds:
            if self._complete or (self._room and rewrite in _RESERVED):
                yield self._placed(*rewrite(self._real, self._room, np.random.default_rng(0)))


# Each of a search's few leading populations has many lie spaces.
support_of = lru_cache(maxsize=8)(Support)
