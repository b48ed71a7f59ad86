"""The real rows and a message's rows in one list, where every loss is a sum over cells."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from pacgym.arrays import Floats
from pacgym.populations.records import Rows, in_range
from pacgym.protocols.dataset.message import same
from pacgym.protocols.dataset.settings import tables_of
from pacgym.theory.marginals import Cells, joint_cells

# The most entries of partitions that are kept, and the least at which losses are.
_KEPT_ENTRIES, _SLOW_ENTRIES = 2**24, 2**18
_RECENT = 3


class Union:
    """The distinct rows that are real or claimed."""

    def __init__(self, rows: Rows, codes: NDArray[Any]) -> None:
        self.codes, self._kinds = codes, rows.kinds

        def both() -> Iterator[NDArray[np.int32]]:
            for claimed, real in zip(codes.T, rows.codes.T, strict=True):
                yield np.concatenate([claimed.astype(np.int32), real])

        whole = joint_cells(both())
        self.claimed = Cells(whole.of_row[: len(codes)], whole.size)
        self.real = Cells(whole.of_row[len(codes) :], whole.size)
        first = whole.firsts()
        self.columns = [column[first] for column in both()]
        self._cells: dict[tuple[int, ...], Cells] = {}
        self._losses: dict[tuple[str, bytes], float] = {}

    def cells(self, table: tuple[int, ...]) -> Cells:
        """By the values in these columns. The cells of one column are its values, in order."""
        rows = self.real.size
        if len(table) == 1:
            return Cells(self.columns[table[0]], self._kinds[table[0]])
        if len(table) == len(self.columns):
            return Cells(np.arange(rows, dtype=np.int32), rows)
        if (found := self._cells.get(table)) is None:
            found = joint_cells(self.columns[column] for column in table)
            if len(self._cells) * rows < _KEPT_ENTRIES:
                self._cells[table] = found
        return found

    def change(self, masses: Floats, weights: Floats) -> Floats:
        """(trials, rows): the claimed mass of each row less its real mass."""
        return self.claimed.totals(weights) - self.real.totals(masses)

    def distances(self, loss: str, change: Floats, tables: Sequence[tuple[int, ...]]) -> Floats:
        """(trials, tables): the TV in each table or, for `kolmogorov`, that distance."""
        gaps = (self.cells(table).totals(change) for table in tables)
        if loss == "kolmogorov":
            return np.stack([np.abs(gap.cumsum(axis=1)).max(axis=1) for gap in gaps], axis=1)
        return np.stack([np.abs(gap).sum(axis=1) / 2 for gap in gaps], axis=1)

    def loss(self, loss: str, change: Floats) -> Floats:
        tables = tables_of(loss, len(self.columns))
        if len(tables) == 1 or len(tables) * change.shape[1] < _SLOW_ENTRIES:
            return self.distances(loss, change, tables).max(axis=1)
        return np.array([self._slow_loss(loss, each[None], tables) for each in change])

    def _slow_loss(self, loss: str, change: Floats, tables: Sequence[tuple[int, ...]]) -> float:
        """One lie is played in many batches, so its loss is kept."""
        key = loss, hashlib.sha256(change.data).digest()
        if (worst := self._losses.get(key)) is None:
            worst, most = 0.0, np.abs(change).sum() / 2
            for table in tables:
                worst = max(worst, self.distances(loss, change, [table]).item())
                if worst >= most * (1 - 1e-13):  # No table is further off than whole rows are.
                    break
            self._losses = self._losses if len(self._losses) < 4096 else {}
            self._losses[key] = worst
        return worst


_recent: WeakKeyDictionary[Rows, list[Union]] = WeakKeyDictionary()


def union_of(rows: Rows, codes: NDArray[Any]) -> Union | None:
    """None if a claimed row holds something that is no value of its column."""
    known = _recent.get(rows, [])
    found = next((each for each in known if same(each.codes, codes)), None)
    if found is None:
        if not in_range(codes, rows.kinds):
            return None
        # A prover may change its array after it has sent it, or the array that it is a view of.
        owner = codes.base if isinstance(codes.base, np.ndarray) else codes
        fixed = owner.flags.owndata and not owner.flags.writeable
        found = Union(rows, codes if fixed else codes.copy())
    _recent[rows] = [found, *(each for each in known if each is not found)][:_RECENT]
    return found
