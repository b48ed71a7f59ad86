"""`intervals` on real tables."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.delegation import Claimed, RejectionError, TableAdapter, numbers
from pacgym.errors import InputError
from pacgym.populations.base import Sample
from pacgym.populations.rows import Sorted, line_digest, line_rows, subset
from pacgym.protocols.intervals.protocol import IntervalSettings, Partition, in_order
from pacgym.protocols.shared.readers import named_columns
from pacgym.protocols.shared.simplex import describe_malformed

if TYPE_CHECKING:
    from pacgym.tables.table import Table


class LineAdapter(TableAdapter):
    settings_advice = " (the prover must then prove again, with the same)"

    @staticmethod
    def columns(settings: Any) -> list[str]:
        return named_columns(settings, "numbers", labelled=True)

    def __init__(self, table: "Table") -> None:
        with ThreadPoolExecutor(1) as pool:
            labels = pool.submit(table.columns[1].labels)
            self._x, self._y = table.columns[0].points(), labels.result()
        self._weights, self._rows, self.doubts = table.weights, table.rows, table.doubts

    def digest(self) -> bytes:
        return line_digest(self._x, self._y, self._weights)

    def claim(self, settings: IntervalSettings, exact: bool, rng: Rng) -> dict[str, Any]:
        k, rows = settings.k, self._rows
        if rows < k and not exact:
            raise InputError(f"{rows:,} rows cannot fill the {k:,} cells of this verifier")
        with ThreadPoolExecutor(1) as pool:
            sorting = pool.submit(Sorted.where, self._y, self._x, self._weights)
            every, ones = Sorted(self._x, self._weights), sorting.result()
        # The rows that k does not divide are left out. Among tied rows, label 1 counts as first.
        out = np.sort(rng.choice(rows, 0 if exact else rows % k, replace=False))
        out_x, rows = every.at(out), rows - len(out)
        out_ones = out_x[out - every.around(out_x)[0] < ones.around(out_x)[1]]
        # The cuts have ranks j · rows/k. Each falls among the rows that are tied at some x.
        ranks = np.arange(1, k) * rows
        place = -(-ranks // k) - 1
        x = every.at(place + np.searchsorted(out - np.arange(len(out)), place, side="right"))
        before, tied = every.around(x) - Sorted(out_x).around(x)
        ones_before, ones_tied = ones.around(x) - Sorted(out_ones).around(x)
        if exact:
            u = (ranks - k * before) / (k * tied)
            inside = u * ones_tied
        else:
            u, inside = _break_ties(x, ranks // k - before, tied, ones_tied, rng)
        share = np.diff(ones_before + inside, prepend=0, append=ones.size - len(out_ones)) / rows
        share = share.clip(0, 1 / k)
        table = np.stack([1 / k - share, share], axis=1)
        return {"cuts": (x + 0.0).tolist(), "ties": u.tolist(), "table": table.tolist()}

    @staticmethod
    def understand(settings: IntervalSettings, claim: Mapping[str, Any]) -> Claimed:
        table = claim.get("table")
        if isinstance(table, list) and len(table) != settings.k:
            raise RejectionError(
                f"The claim has {len(table):,} cells, and this verifier needs {settings.k:,}: "
                "prove must be given the same --d, --epsilon and --verifier."
            )
        shapes = zip(("cuts", "ties", "table"), Partition.shapes(settings), strict=True)
        message = Partition(*(numbers(claim, name, shape) for name, shape in shapes))
        if flaw := describe_malformed(message.table.ravel()):
            raise RejectionError(flaw)
        if not in_order(message)[0]:
            raise RejectionError("The claim is malformed: its cuts are not finite and in order.")
        return Claimed(settings, message, [])

    @staticmethod
    def loosened(given: Any, claimed: Claimed, epsilon: float) -> Any:
        return replace(given, epsilon=epsilon)

    def sample(self, claimed: Claimed, size: int, rng: Rng) -> Sample:
        return line_rows(self._x, self._y, size, rng, self._weights)

    @staticmethod
    def hypothesis(claimed: Claimed, output: Floats) -> Any:
        """The ends of each interval (low, high], with None for no end."""
        used = [(low, high) for low, high in output[0].tolist() if low < high]
        return [[end if math.isfinite(end) else None for end in ends] for ends in used]


def _break_ties(x: Floats, rank: Ints, tied: Ints, ones: Ints, rng: Rng) -> tuple[Floats, Ints]:
    """Give tied rows uniform tie-breakers: the one of each rank, and the ones up to that rank."""
    u, inside = np.zeros(len(x)), np.zeros(len(x), dtype=np.int64)
    for j in range(len(x)):
        again = j > 0 and x[j] == x[j - 1]
        start, passed, seen = (u[j - 1], rank[j - 1], inside[j - 1]) if again else (0.0, 0, 0)
        step, left = rank[j] - passed, tied[j] - passed
        u[j] = start + (1 - start) * rng.beta(step, left - step + 1)
        good, bad = ones[j] - seen, left - ones[j] + seen
        if left < 10**9:  # The limit of numpy's sampler.
            inside[j] = seen + rng.hypergeometric(good, bad, step)
        else:
            inside[j] = seen + subset(np.array([good, bad]), step, rng)[0]
    return u, inside
