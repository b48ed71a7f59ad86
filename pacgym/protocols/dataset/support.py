"""The rows among which the lies about one table share out their weight.

They are all possible rows if those fit in a message. Otherwise they are the real rows, the rows of
each rewrite, and recombined rows in the room that is left.
"""

import math
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from pacgym.arrays import Floats, Ints
from pacgym.protocols.dataset import rewrites
from pacgym.protocols.dataset.population import RealTable, every_row
from pacgym.protocols.dataset.rewrites import Rewrite
from pacgym.protocols.dataset.union import Union, union_of
from pacgym.theory.marginals import Cells, Codes, joint_cells

_REWRITES = (*rewrites.UNLINKED, *rewrites.BLURRED)


class Support:
    def __init__(self, real: RealTable, size: int) -> None:
        self._rows, self.size = real.rows, size
        self._rewritten: dict[Rewrite, tuple[Ints, Floats]] = {}
        self._complete = math.prod(real.rows.kinds) <= size
        if self._complete:
            self.codes, places = every_row(real.rows.kinds), self._places(real.rows.codes)
        else:
            self.codes, places = self._filled(real)
        self.codes.setflags(write=False)
        self.truth = self._added(places, real.masses)

    def _added(self, places: Ints, weights: Floats) -> Floats:
        return np.asarray(np.bincount(places, weights, self.size), dtype=np.float64)

    def _places(self, codes: Codes) -> Ints:
        """In the list of all rows."""
        kinds = self._rows.kinds
        return codes @ np.array([math.prod(kinds[c + 1 :]) for c in range(len(kinds))])

    def _filled(self, real: RealTable) -> tuple[Codes, Ints]:
        rng, spare = np.random.default_rng(0), self.size - len(real.masses)
        room = spare // (len(_REWRITES) + 1)
        made = {each: each(real, room, rng) for each in _REWRITES if room}
        parts = [real.rows.codes, *(codes for codes, _ in made.values())]
        parts.append(rewrites.recombined(real, 2 * spare, rng))
        whole = joint_cells(
            np.concatenate([part[:, column] for part in parts])
            for column in range(parts[0].shape[1])
        )
        first = whole.firsts()
        order = np.argsort(first)
        codes, start = np.zeros((self.size, parts[0].shape[1]), dtype=np.int32), 0
        place, places = np.argsort(order), []
        for part in parts:
            places.append(own := place[whole.of_row[start : start + len(part)]])
            fits, start = own < self.size, start + len(part)
            codes[own[fits]] = part if fits.all() else part[fits]
        # Too few different rows may have come up.
        codes[whole.size :] = codes[np.arange(whole.size, self.size) % whole.size]
        for (rewrite, (_, weights)), own in zip(made.items(), places[1:], strict=False):
            self._rewritten[rewrite] = own, weights
        return codes, places[0]

    def rewritten(self, rewrite: Rewrite, real: RealTable) -> Floats | None:
        """The weights of this rewrite, if there was room for its rows."""
        if self._complete:
            room = self.size + sum(self._rows.kinds)
            codes, weights = rewrite(real, room, np.random.default_rng(0))
            return self._added(self._places(codes), weights)
        if rewrite not in self._rewritten:
            return None
        return self._added(*self._rewritten[rewrite])

    @cached_property
    def union(self) -> Union:
        found = union_of(self._rows, self.codes)
        assert found
        return found

    def cells(self, table: tuple[int, ...]) -> Cells:
        """These rows, by their values in some columns."""
        cells = self.union.cells(table)
        return Cells(cells.of_row[self.union.claimed.of_row], cells.size)


_supports: WeakKeyDictionary[RealTable, Support] = WeakKeyDictionary()


def support_of(real: RealTable, size: int) -> Support:
    if (support := _supports.get(real)) is None or support.size != size:
        support = _supports[real] = Support(real, size)
    return support
