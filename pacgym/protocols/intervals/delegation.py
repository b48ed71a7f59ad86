"""`intervals` on real tables."""

import hashlib
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Json, Rng
from pacgym.core.delegation import Claimed, RejectionError, TableAdapter, numbers
from pacgym.errors import InputError
from pacgym.populations.base import Sample
from pacgym.populations.rows import line_rows, subset, tally
from pacgym.protocols.intervals.protocol import IntervalSettings, Partition, describe_flaw
from pacgym.protocols.shared.readers import named_columns

if TYPE_CHECKING:
    from pacgym.tables.table import Table


class _Sorted:
    """Numbers in order, each as often as its weight says. It is much faster than a `tally`."""

    def __init__(self, x: Floats, weights: Ints | None = None, kept: Bools | None = None) -> None:
        if kept is not None:
            x = x.compress(kept)
            weights = None if weights is None else weights[kept]
        self._x = np.sort(x)
        self._before = None
        if weights is not None:
            self._before = np.append(0, np.cumsum(weights[np.argsort(x)]))

    def at(self, ranks: Ints) -> Floats:
        if self._before is not None:
            ranks = np.searchsorted(self._before, ranks, side="right") - 1
        return self._x[ranks]

    def around(self, x: Floats) -> Ints:
        """Two rows: how many of the numbers are below each x, and how many equal it."""
        ends = np.stack([np.searchsorted(self._x, x, side) for side in ("left", "right")])
        return np.diff(ends if self._before is None else self._before[ends], axis=0, prepend=0)


class LineAdapter(TableAdapter):
    settings_advice = " (the prover must then prove again, with the same)"

    @staticmethod
    def columns(settings: IntervalSettings) -> list[str]:
        return named_columns(settings, "numbers", labelled=True)

    def __init__(self, table: "Table") -> None:
        self._x = table.columns[0].points()
        self._y = table.columns[1].labels()
        self._weights, self._rows, self.warnings = table.weights, table.rows, table.warnings

    @cached_property
    def _tally(self) -> tuple[Floats, Ints]:
        return tally(self._x, self._y, self._weights)

    def digest(self) -> bytes:
        return hashlib.sha256(np.column_stack(self._tally).astype("<f8").data).digest()

    def claim(self, settings: IntervalSettings, exact: bool, rng: Rng) -> Json:
        k = settings.k
        rows = self._rows
        if rows < k and not exact:
            raise InputError(f"{rows:,} rows cannot fill the {k:,} cells of this verifier")
        every, ones = _Sorted(self._x, self._weights), _Sorted(self._x, self._weights, self._y)
        # The rows that k does not divide are left out. Among tied rows, label 1 counts as first.
        out = np.sort(rng.choice(rows, 0 if exact else rows % k, replace=False))
        out_x = every.at(out)
        rows = rows - len(out)
        out_ones = out_x[out - every.around(out_x)[0] < ones.around(out_x)[1]]
        # The cuts have ranks j · rows/k. Each falls among the rows that are tied at some x.
        ranks = np.arange(1, k) * rows
        place = -(-ranks // k) - 1
        x = every.at(place + np.searchsorted(out - np.arange(len(out)), place, side="right"))
        before, tied = every.around(x) - _Sorted(out_x).around(x)
        ones_before, ones_tied = ones.around(x) - _Sorted(out_ones).around(x)
        if exact:
            u = (ranks - k * before) / (k * tied)
            inside = u * ones_tied
        else:
            u, inside = _break_ties(x, ranks // k - before, tied, ones_tied, rng)
        all_ones = ones.around(np.array([np.inf]))[0] - len(out_ones)
        share = (np.diff(ones_before + inside, prepend=0, append=all_ones) / rows).clip(0, 1 / k)
        table = np.stack([1 / k - share, share], axis=1)
        return {"cuts": (x + 0.0).tolist(), "ties": u.tolist(), "table": table.tolist()}

    @staticmethod
    def understand(settings: IntervalSettings, claim: Json) -> Claimed:
        table = claim.get("table")
        if isinstance(table, list) and len(table) != settings.k:
            raise RejectionError(
                f"The claim has {len(table):,} cells, and this verifier needs {settings.k:,}: "
                "prove must be given the same --d, --epsilon and --verifier."
            )
        shapes = zip(("cuts", "ties", "table"), Partition.shapes(settings), strict=True)
        message = Partition(*(numbers(claim, name, shape) for name, shape in shapes))
        if flaw := describe_flaw(message):
            raise RejectionError(flaw)
        return Claimed(settings, message, [])

    @staticmethod
    def loosened(given: IntervalSettings, claimed: Claimed, epsilon: float) -> IntervalSettings:
        return replace(given, epsilon=epsilon)

    def sample(self, claimed: Claimed, size: int, rng: Rng) -> Sample:
        return line_rows(*self._tally, size, rng)

    @staticmethod
    def hypothesis(claimed: Claimed, output: Floats) -> object:
        """The ends of each interval (low, high], with None for no end."""
        used = output[0, output[0, :, 0] < output[0, :, 1]]
        return np.ma.masked_invalid(used).tolist()


def _break_ties(x: Floats, rank: Ints, tied: Ints, ones: Ints, rng: Rng) -> tuple[Floats, Ints]:
    """Give tied rows uniform tie-breakers: the one of each rank, and the ones up to that rank."""
    u = np.empty(len(x))
    inside = np.empty_like(rank)
    for cuts in np.split(np.arange(len(x)), np.unique(x, return_index=True)[1])[1:]:
        rows = np.diff(rank[cuts], prepend=0, append=tied[cuts[0]])
        # The gaps between order statistics are Dirichlet, and the last has no row at its end.
        u[cuts] = rng.dirichlet(np.append(rows[:-1], rows[-1] + 1)).cumsum()[:-1].clip(max=1)
        # numpy's sampler is far faster, but has this limit.
        draw = rng.multivariate_hypergeometric if rows.sum() < 10**9 else partial(subset, rng=rng)
        inside[cuts] = draw(rows, ones[cuts[0]]).cumsum()[:-1]
    return u, inside
