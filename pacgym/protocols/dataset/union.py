"""The real rows and a message's rows in one list, where every loss is a sum over cells."""

from collections import deque
from collections.abc import Iterable
from functools import cached_property, lru_cache, partial

import numpy as np

from pacgym.arrays import Array, Floats
from pacgym.populations.records import Rows
from pacgym.protocols.dataset.message import same
from pacgym.protocols.dataset.new_values import allowed, ordered_cells
from pacgym.protocols.dataset.settings import DatasetSettings, Table
from pacgym.theory.marginals import Cells, PairTables, distinct_rows

# The partitions that a union keeps take up to 64 MiB.
_KEPT_ENTRIES = 2**24
# With more values than these in a column, most of a pair's table would be empty.
_FEW_VALUES = 1000


class Union:
    """The distinct rows that are real or claimed, with the real ones first."""

    def __init__(self, rows: Rows, codes: Array) -> None:
        both = np.concatenate([rows.codes, codes.astype(np.int32)]).T
        whole, border = distinct_rows(both), len(rows.codes)
        self.rows, self.codes, self.columns = rows, codes, both.take(whole.firsts(), axis=1)
        self.real = Cells(whole.of_row[:border], whole.size)
        self.claimed = Cells(whole.of_row[border:], whole.size)
        self._kept = _KEPT_ENTRIES // whole.size
        self.cells = lru_cache(self._kept)(partial(ordered_cells, rows, self.columns))
        self.answers: dict[object, Floats] = {}
        """What the referee has said lately of weights on these rows."""

    @cached_property
    def _pairs(self) -> PairTables | None:
        few = self.columns.max() < min(_FEW_VALUES, 2 * self.real.size**0.5)
        return PairTables(self.columns) if few else None

    def distance(self, loss: object, change: Floats, table: Table) -> Floats:
        """For each change in the rows' masses: the TV in this table, or the Kolmogorov distance."""
        gap = self.cells(table).totals(change)
        if loss == "kolmogorov":
            return np.abs(gap.cumsum(axis=-1)).max(axis=-1)
        return np.abs(gap).sum(axis=-1) / 2

    def distances(self, loss: object, change: Floats, tables: list[Table]) -> Iterable[Floats]:
        """The same in each of the loss's tables."""
        if loss == "pairs" and len(tables) > self._kept and self._pairs:
            return np.transpose([*map(self._pairs.distances, change)])
        return (self.distance(loss, change, table) for table in tables)

    def loss(self, settings: DatasetSettings, change: Floats) -> Floats:
        worst, most = np.zeros(len(change)), np.abs(change).sum(axis=1) / 2
        if settings.loss == "tv":
            return most
        for each in self.distances(settings.loss, change, settings.tables):
            # No table is further off than whole rows are.
            if ((worst := np.maximum(worst, each)) >= most * (1 - 1e-13)).all():
                break
        return worst


@lru_cache(maxsize=4)
def _recent(rows: Rows, values: str | None) -> deque[Union]:
    """The honest table, the support, and the table of a user's prover."""
    return deque(maxlen=3)


def union_of(settings: DatasetSettings, rows: Rows, codes: Array) -> Union | None:
    """None if a claimed row holds something that its column does not allow."""
    known = _recent(rows, settings.values)
    for union in known.copy():
        if same(union.codes, codes):
            return union
    if not (rows := allowed(rows, settings.values)).has_values(codes):
        return None
    # A prover may change its array after it has sent it, or the array that it is a view of.
    owner = codes.base if isinstance(codes.base, np.ndarray) else codes
    fixed = owner.flags.owndata and not owner.flags.writeable
    known.appendleft(union := Union(rows, codes if fixed else codes.copy()))
    return union
