"""The real rows and a message's rows in one list, where every loss is a sum over cells."""

from collections import deque
from functools import lru_cache, partial
from weakref import WeakKeyDictionary

import numpy as np

from pacgym.arrays import Array, Floats
from pacgym.populations.records import Rows
from pacgym.protocols.dataset.message import same
from pacgym.protocols.dataset.settings import DatasetSettings, Table
from pacgym.theory.marginals import Cells, distinct_rows, marginal

# The partitions that a union keeps take up to 64 MiB.
_KEPT_ENTRIES = 2**24
# The honest table, the support, and the table of a user's prover.
_RECENT = 3


class Union:
    """The distinct rows that are real or claimed, with the real ones first."""

    def __init__(self, rows: Rows, codes: Array) -> None:
        both = np.concatenate([rows.codes, codes.astype(np.int32)]).T
        whole, border = distinct_rows(both), len(rows.codes)
        self.codes, self.columns = codes, both.take(whole.firsts(), axis=1)
        self.real = Cells(whole.of_row[:border], whole.size)
        self.claimed = Cells(whole.of_row[border:], whole.size)
        self.cells = lru_cache(_KEPT_ENTRIES // whole.size)(partial(marginal, self.columns))
        self._latest: tuple[str, Floats, Floats] = "", np.zeros(0), np.zeros(0)

    def distance(self, loss: str, change: Floats, table: Table) -> Floats:
        """For each change in the rows' masses: the TV in this table, or the Kolmogorov distance."""
        gap = self.cells(table).totals(change)
        if loss == "kolmogorov":
            return np.abs(gap.cumsum(axis=-1)).max(axis=-1)
        return np.abs(gap).sum(axis=-1) / 2

    def loss(self, settings: DatasetSettings, change: Floats) -> Floats:
        """One lie is played in many trials in a row, so the latest answer is kept."""
        worst, most = np.zeros(len(change)), np.abs(change).sum(axis=1) / 2
        if settings.loss == "tv":
            return most
        loss, before, answer = self._latest
        if loss == settings.loss and np.array_equal(before, change):
            return answer
        for table in settings.tables:
            worst = np.maximum(worst, self.distance(settings.loss, change, table))
            if (worst >= most * (1 - 1e-13)).all():  # No table is further off than whole rows are.
                break
        self._latest = settings.loss, change, worst
        return worst


_recent: WeakKeyDictionary[Rows, deque[Union]] = WeakKeyDictionary()


def union_of(rows: Rows, codes: Array) -> Union | None:
    """None if a claimed row holds something that is no value of its column."""
    known = _recent.setdefault(rows, deque(maxlen=_RECENT))
    for union in known.copy():
        if same(union.codes, codes):
            return union
    if not rows.has_values(codes):
        return None
    # A prover may change its array after it has sent it, or the array that it is a view of.
    owner = codes.base if isinstance(codes.base, np.ndarray) else codes
    fixed = owner.flags.owndata and not owner.flags.writeable
    known.appendleft(union := Union(rows, codes if fixed else codes.copy()))
    return union
