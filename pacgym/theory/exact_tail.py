"""An exact interval for a small chance about a sum over cells. docs/tails.md has the derivation."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from pacgym.arrays import Array, Floats, Ints, Rng
from pacgym.theory.confidence import LogRate, clopper_pearson, log
from pacgym.theory.jit import compiled
from pacgym.theory.random_draws import State, Words, alias_table, look_up, seeded, uniform
from pacgym.theory.tilting import SumEvent, Tilt, best_tilt

# A draw is doubtful after so many tries of a group, or within this share of its terms of the cut.
_REDRAWS, _TIE = 20_000, 1e-12
# The shares of the total count's variance that the groups leave to later cells. Of 10^6 cells,
# the last has more than the least of these.
_LEFT = 0.125 ** np.arange(1, 8)

Law: TypeAlias = tuple[int, Floats]
"""Of a count: its least value, and the chances from there on."""


class OutOfReachError(Exception):
    """No tail method can take this event. The message says why."""


@compiled
def _hits(
    draws: int,
    state: State,
    cells: tuple[Ints, Words, Ints, Floats],
    groups: tuple[Ints, Ints, Ints, Floats],
    total: int,
    lam: float,
    cut: float,
    rounding: float,
) -> tuple[int, int]:
    """The sure hits, and the doubtful ones. Counts are taken from their windows' low ends."""
    slots, tables, starts, values = cells
    ends, rest_low, rest_starts, rest = groups
    sure = doubtful = 0
    for _ in range(draws):
        left, excess, scale = total, -cut, abs(cut)
        for group in range(len(ends) - 1):
            for _ in range(_REDRAWS if group else 1):
                later, part, size = left, 0.0, 0.0
                for cell in range(ends[group], ends[group + 1]):
                    first = slots[cell]
                    state, slot = look_up(state, tables, first, slots[cell + 1] - first - 1)
                    count = int(np.int64(slot))
                    value = values[starts[cell] + count]
                    later, part, size = later - count, part + value, size + abs(value)
                at = rest_starts[group] + later - rest_low[group]
                state, u = uniform(state)
                if rest_starts[group] <= at < rest_starts[group + 1] and u < rest[at]:
                    left, excess, scale = later, excess + part, scale + size
                    break
            else:
                doubtful += group > 0
                break
        else:
            last = values[starts[-1] + left]
            excess, doubt = excess + last, _TIE * (scale + abs(last)) + rounding
            state, u = uniform(state)
            if excess <= doubt and u < math.exp(lam * excess):
                sure += excess <= -doubt
                doubtful += excess > -doubt
    return sure, doubtful


def _added(laws: Sequence[Floats]) -> Law:
    """The law of a sum of independent counts, from the chances of each from 0 on."""
    from scipy.signal import fftconvolve

    if len(laws) == 1:
        return 0, laws[0]
    (a, first), (b, second) = _added(laws[::2]), _added(laws[1::2])
    law = fftconvolve(first, second)
    start, end = np.flatnonzero(law > 1e-15 * law.max())[[0, -1]]
    return a + b + start, law[start : end + 1].clip(0)


def _end_to_end(parts: Sequence[Array]) -> tuple[Ints, Array]:
    """Where each starts, and all of them as one array."""
    return np.cumsum([0, *map(len, parts)]), np.concatenate(parts)


class TiltedSampler:
    """Independent draws, each a hit with a known multiple of one block's chance."""

    def __init__(self, event: SumEvent, most_entries: int) -> None:
        n = len(event.masses)
        rough = best_tilt(event, points=max(24, min(256, most_entries // 32 // n)))
        if (entries := rough.widths.sum()) > most_entries:
            raise OutOfReachError(
                f"its tables would take {entries:,} entries, over {most_entries:,}"
            )
        tilt = Tilt(event, rough.lam, rough.nu, rough.depth, entries)
        _require_convex(-tilt.values if event.upper else tilt.values, tilt.cells)

        variances = np.bincount(tilt.cells, tilt.chances * tilt.centred[1] ** 2)
        order = np.argsort(variances)
        later = np.cumsum(variances[order[::-1]])
        ends = np.unique(n - np.searchsorted(later, _LEFT * later[-1], "right").clip(1))
        laws = [tilt.chances[tilt.starts[cell] : tilt.starts[cell + 1]] for cell in order]
        lows, rests = zip(*(_added(laws[end:]) for end in ends), strict=True)
        tables = [*map(alias_table, laws)]

        self._tables = (
            (*_end_to_end(tables), tilt.starts[order], tilt.values),
            (np.append(0, ends), np.array(lows), *_end_to_end([law / law.max() for law in rests])),
            event.size - tilt.low.sum(),
        )
        self._test = tilt.lam, event.cut, event.rounding
        self._event, self._log_outside = event, tilt.log_outside
        self._log_unit = tilt.log_bound + log(rests[0].max()) - event.log_condition
        self.cost = n + 10
        """Of a draw, in counts."""

    def hits(self, draws: int, rng: Rng) -> Ints:
        """The sure hits and the doubtful ones."""
        chunk = 2**24 // self.cost + 1  # Ctrl-C waits for a chunk.
        sizes = (min(chunk, draws - done) for done in range(0, draws, chunk))
        return np.sum(
            [_hits(size, seeded(rng), *self._tables, *self._test) for size in sizes], axis=0
        )

    def rate(self, hits: Ints, draws: int) -> LogRate:
        """The event's chance, from a number of draws that was fixed before they were made."""
        sure, most = int(hits[0]), int(hits.sum())
        low, high = clopper_pearson(sure, draws)[0], clopper_pearson(most, draws)[1]
        shares = (sure + most) / 2 / draws if sure else 0.0, low, high
        estimate, low, high = (self._log_unit + log(share) for share in shares)
        high = np.logaddexp(high, self._log_outside)
        estimate, low, high = map(self._event.in_blocks, (estimate, low, high))
        return LogRate(estimate, low, high, draws)


def _require_convex(terms: Floats, cells: Ints) -> None:
    bends = np.diff(terms, 2)[cells[2:] == cells[:-2]]
    if not (np.isfinite(terms).all() and (bends >= -1e-9 * np.abs(terms).max()).all()):
        raise OutOfReachError("its terms are not finite and convex in the count")


def exact_tail(
    event: SumEvent, rng: Rng, effort: float = 1.0, against: float = 0.0, most_entries: int = 2**25
) -> LogRate:
    """The event's chance, with its exact interval. The work is in proportion to `effort`.

    A pilot fixes the number of draws, and its own are thrown away. It asks for more of them if
    the chance seems near to `against`.
    """
    sampler = TiltedSampler(event, most_entries)
    most, pilot, hits = math.ceil(2e8 * effort / sampler.cost), 0, np.zeros(2, np.int64)
    while hits[0] < 100 and pilot < most / 8:
        hits, pilot = hits + sampler.hits(pilot + 100, rng), 2 * pilot + 100
    # An error in one block's chance comes back once for each vote of the majority.
    wanted = 3000 * effort * (event.blocks // 2 + 1) ** 2
    draws = max(100, min(most, math.ceil(wanted * pilot / hits[0]))) if hits[0] else pilot
    if (rough := sampler.rate(hits, pilot)).low <= log(against) < rough.high:
        draws *= 4
    return sampler.rate(sampler.hits(draws, rng), draws)
