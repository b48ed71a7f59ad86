"""Tables that keep something of the real one and change the rest. Each is (codes, weights)."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import TypeAlias

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.protocols.dataset.population import RealTable
from pacgym.theory.marginals import Cells, Codes, distinct_rows

Weighted: TypeAlias = tuple[Codes, Floats]
Rewrite: TypeAlias = Callable[[RealTable, int, Rng], Weighted]
"""From the real table and the most rows that the result may have."""


@lru_cache(maxsize=1)
def _marginals(real: RealTable) -> list[Floats]:
    pairs = zip(real.rows.codes.T, real.rows.kinds, strict=True)
    return [Cells(*pair).totals(real.masses) for pair in pairs]


def _evenly(masses: Floats, count: int) -> Ints:
    """A sample with no luck in it: the rows at equal steps of the running total."""
    ends = np.cumsum(masses)
    return np.searchsorted(ends, (np.arange(count) + 0.5) / count * ends[-1])


def _coupled(order: str, real: RealTable, room: int, rng: Rng) -> Weighted:
    """One number from 0 to 1 picks the value of every column, each in an order of its own.

    So each column keeps its distribution: exactly, if there is room for a row at each border.
    """
    orders, ends = [], []
    for place, masses in enumerate(_marginals(real)):
        step = -1 if order == "opposed" and place % 2 else 1
        own = rng.permutation(len(masses)) if order == "random" else np.arange(len(masses))[::step]
        orders.append(own.astype(np.int32))
        ends.append(np.cumsum(masses[own]))
    if sum(map(len, ends)) - len(ends) < room:
        borders = np.unique(np.concatenate([[0, 1], *(each[:-1] for each in ends)]).clip(0, 1))
    else:
        borders = np.linspace(0, 1, room + 1)
    middles = (borders[:-1] + borders[1:]) / 2
    picked = [
        own[np.searchsorted(end[:-1], middles)] for own, end in zip(orders, ends, strict=True)
    ]
    return np.stack(picked, axis=1), np.diff(borders)


def _binned(
    bins: int, edges: str, place: float | None, real: RealTable, room: int, rng: Rng
) -> Weighted:
    """Each value moves to one of its bin: a share `place` through the bin's mass, or the rarest.

    The bins have equal widths, or equal masses with a value on an edge going left or right.
    """
    columns, occurs = [], real.masses > 0
    parts = zip(real.rows.values, _marginals(real), real.rows.codes[occurs].T, strict=True)
    for values, masses, column in parts:
        ends = np.cumsum(masses)
        position = ends - masses * {"left": 1, "right": 1e-9}.get(edges, 0.5)
        if edges == "widths" and (numbers := values.numbers) is not None:
            numbers = np.nan_to_num(numbers, nan=np.nan)
            low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
            position = np.nan_to_num((numbers / 2 - low / 2) / (high / 2 - low / 2 or 1), nan=2)
        _, first, own = np.unique(
            (position * bins * (1 - 1e-12)).astype(np.int64), return_index=True, return_inverse=True
        )
        last = np.append(first[1:], len(own)) - 1
        if place is None:
            chosen = np.lexsort((masses, own))[first]
        else:
            wanted = (1 - place) * (ends - masses)[first] + place * ends[last]
            chosen = np.searchsorted(ends, wanted).clip(first, last)
        columns.append(chosen.astype(np.int32)[own[column]])
    return _merged(np.stack(columns), real.masses[occurs], room)


def other_columns(left_out: Bools, real: RealTable, room: int) -> Weighted:
    """Rows that keep the distributions of all columns but these, whose codes mean nothing."""
    rows, weights = _merged((real.rows.codes * ~left_out).T, real.masses, room)
    if len(rows) == room and not np.ptp(weights):
        # These rows are only a sample, so each value moves to the quantile of its rank.
        for own, masses in zip(rows.T, _marginals(real), strict=True):
            own[np.argsort(own, kind="stable")] = _evenly(masses, room)
    return rows, weights


def _merged(moved: Codes, weights: Floats, room: int) -> Weighted:
    """The distinct rows of these columns or, if there is no room for all, a sample of them."""
    cells = distinct_rows(moved)
    rows, masses = cells.firsts(), cells.totals(weights)
    if len(rows) > room:
        rows, masses = rows[_evenly(masses, room)], np.full(room, 1 / room)
    return moved.T[rows], masses


def recombined(real: RealTable, count: int, rng: Rng) -> Codes:
    """Real rows in which one column, or several, has a neighbouring value or another row's."""
    codes, kinds = real.rows.codes, np.array(real.rows.kinds)
    own, other = (codes[rng.choice(len(codes), count, p=real.masses)] for _ in range(2))
    near = (own + rng.choice([-1, 1], own.shape)).clip(0, kinds - 1)
    changed = rng.random(own.shape) < rng.choice([0, 0, 0.5, 1], (count, 1))
    changed[np.arange(count), rng.integers(len(kinds), size=count)] = True
    new = np.where(rng.random((count, 1)) < 0.3, near, other)
    return np.where(changed, new, own).astype(np.int32)


UNLINKED: tuple[Rewrite, ...] = tuple(
    partial(_coupled, order) for order in ("random", "opposed", "alike")
)
BLURRED: tuple[Rewrite, ...] = (
    partial(_binned, 10, "middle", 0.5),
    partial(_binned, 10, "left", 0.1),
    partial(_binned, 10, "right", 0.9),
    partial(_binned, 10, "widths", 0.999),
    partial(_binned, 50, "middle", 0.5),
)
MORE_BLURRED: tuple[Rewrite, ...] = (
    *(partial(_binned, bins, "middle", None) for bins in (5, 8, 12, 20)),
    *(partial(_binned, bins, "left", 0) for bins in (4, 5, 10, 20)),
    *(partial(_binned, bins, "right", 1) for bins in (4, 5, 10, 20)),
    *(partial(_binned, bins, "widths", end) for bins in (5, 10, 20) for end in (0, 1)),
)
"""These get no room on a support, so they are told only where it has every row."""
