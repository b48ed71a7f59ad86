"""An exact interval for a small chance about a sum over cells. docs/tails.md has the derivation."""

import itertools
import math
from collections.abc import Iterable

import numpy as np
from scipy.special import gammaln, logsumexp

from pacgym.arrays import Floats, Ints, Rng
from pacgym.theory.confidence import clopper_pearson
from pacgym.theory.jit import compiled
from pacgym.theory.log_rate import LogRate, log
from pacgym.theory.tilting import SumEvent, Tilt, best_tilt

_REDRAWS = 20_000
_TIE = 1e-12
# Each group of cells leaves this share of the variance of the total count to the later ones.
_LEFT = 1 / 8


class OutOfReachError(Exception):
    """The exact method cannot take this event. The message says why."""


@compiled
def _guides(cumulative: Floats, starts: Ints) -> Ints:
    """For each of a cell's equal slices of [0, 1), the entry at which its search starts."""
    guides = np.empty(len(cumulative), np.int32)
    for cell in range(len(starts) - 1):
        first, end = starts[cell], starts[cell + 1]
        for entry in range(first + 1, end):
            cumulative[entry] += cumulative[entry - 1]
        cumulative[end - 1], entry = 2.0, first
        for place in range(end - first):
            while cumulative[entry] < place / (end - first):
                entry += 1
            guides[first + place] = entry
    return guides


@compiled
def _hits(
    draws: int,
    rng: Rng,
    cells: tuple[Ints, Ints, Ints, Floats, Floats],
    groups: tuple[Ints, Ints, Ints, Floats],
    total: int,
    lam: float,
    cut: float,
    rounding: float,
) -> tuple[int, int]:
    """The hits, and the draws that might be hits. `total` counts from the windows' low ends."""
    order, starts, guides, cumulative, values = cells
    ends, rest_low, rest_starts, rest = groups
    sure = doubtful = 0
    for _ in range(draws):
        left, value, scale, group, tries = total, 0.0, abs(cut), 0, 0
        while group < len(ends) - 1 and tries < (_REDRAWS if group else 1):
            count, part, size = 0, 0.0, 0.0
            for cell in order[ends[group] : ends[group + 1]]:
                u, first = rng.random(), starts[cell]
                entry = guides[first + int(u * (starts[cell + 1] - first))]
                while cumulative[entry] <= u:
                    entry += 1
                count += entry - first
                part += values[entry]
                size += abs(values[entry])
            tries += 1
            at = rest_starts[group] + left - count - rest_low[group]
            if rest_starts[group] <= at < rest_starts[group + 1] and rng.random() < rest[at]:
                left, value, scale = left - count, value + part, scale + size
                group, tries = group + 1, 0
        if group < len(ends) - 1:
            doubtful += group > 0
            continue
        last = values[starts[order[-1]] + left]
        value, scale = value + last, scale + abs(last)
        doubt = _TIE * scale + rounding
        if value <= cut + doubt and rng.random() < math.exp(lam * (value - cut)):
            tied = value > cut - doubt
            sure += not tied
            doubtful += tied
    return sure, doubtful


def _added(laws: Iterable[tuple[int, Floats]]) -> tuple[int, Floats]:
    """The law of a sum of independent counts. Each law is its least count, and its chances."""
    waiting = list(laws)
    while len(waiting) > 1:
        halved = waiting[len(waiting) // 2 * 2 :]
        for (a, first), (b, second) in zip(waiting[::2], waiting[1::2], strict=False):
            size = len(first) + len(second) - 1
            padded = 1 << size.bit_length()
            law = np.fft.irfft(np.fft.rfft(first, padded) * np.fft.rfft(second, padded))[:size]
            start, end = np.flatnonzero(law > 1e-15 * law.max())[[0, -1]]
            halved.append((a + b + int(start), law[start : end + 1].clip(0)))
        waiting = halved
    return waiting[0]


class TiltedSampler:
    """Independent draws, each a hit with a known multiple of the event's chance."""

    def __init__(self, event: SumEvent, most_entries: int) -> None:
        chosen = best_tilt(event, max(24, min(256, most_entries // 32 // len(event.cells))))
        self._tilt = tilt = Tilt(event, chosen.lam, chosen.nu, chosen.depth)
        if tilt.starts[-1] > most_entries:
            raise OutOfReachError(
                f"its tables would take {tilt.starts[-1]:,} entries, over {most_entries:,}"
            )
        counts, values, chances, log_bound = tilt.table
        _require_convex(-values if event.above else values, tilt.starts)
        order = np.argsort(variances := tilt.sums(chances * tilt.centred(counts)[1] ** 2))
        ends, laws = self._grouped(order, variances[order], chances)
        cumulative = chances.copy()
        self._cells = order, tilt.starts, _guides(cumulative, tilt.starts), cumulative, values
        self._groups = (
            np.array(ends),
            np.array([low for low, _ in laws], np.int64),
            np.cumsum([0, *(len(law) for _, law in laws)]),
            np.concatenate([law / law.max() for _, law in laws]),
        )
        self._log_unit = log_bound + log(laws[0][1].max()) - event.log_condition
        self.cost = len(order) + 10
        """Of a draw, in counts."""

    def _grouped(
        self, order: Ints, variances: Floats, chances: Floats
    ) -> tuple[list[int], list[tuple[int, Floats]]]:
        """The borders of the groups, and for each the law of the total of all cells after it."""
        later, starts, ends = np.cumsum(variances[::-1])[::-1], self._tilt.starts, [0]
        while len(ends) == 1 or ends[-1] < len(order) - 1:
            end = max(ends[-1] + 1, int((later > _LEFT * later[ends[-1]]).sum()))
            ends.append(min(end, len(order) - 1))
        each = [(0, chances[starts[cell] : starts[cell + 1]]) for cell in order]
        laws = [each[-1]]
        for start, end in reversed(list(itertools.pairwise(ends[1:]))):
            laws.insert(0, _added([_added(each[start:end]), laws[0]]))
        return ends, laws

    def hits(self, draws: int, rng: Rng) -> Ints:
        """The sure hits and the doubtful ones."""
        tilt, found = self._tilt, np.zeros(2, np.int64)
        total, chunk = tilt.event.size - int(tilt.low.sum()), 2**24 // self.cost + 1
        test = tilt.lam, tilt.event.cut, tilt.event.rounding
        for done in range(0, draws, chunk):  # Ctrl-C waits for a chunk.
            some = min(chunk, draws - done)
            found += _hits(some, rng, self._cells, self._groups, total, *test)
        return found

    def rate(self, hits: Ints, draws: int) -> LogRate:
        """The event's chance, from a number of draws that was fixed before they were made."""
        sure, most = int(hits[0]), int(hits.sum())
        low, high = clopper_pearson(sure, draws)[0], clopper_pearson(most, draws)[1]
        shares = (sure + most) / 2 / draws if sure else 0.0, low, high
        estimate, low, high = (self._log_unit + log(share) for share in shares)
        high = float(np.logaddexp(high, self._tilt.log_outside))
        return LogRate(estimate, low, high, draws)


def _require_convex(terms: Floats, starts: Ints) -> None:
    cells = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
    bends = np.diff(terms, 2)[cells[2:] == cells[:-2]]
    if not (np.isfinite(terms).all() and (bends >= -1e-9 * np.abs(terms).max()).all()):
        raise OutOfReachError("its terms are not finite and convex in the count")


def in_blocks(log_chance: float, blocks: int) -> float:
    """That most of an odd number of independent blocks do what one does with this chance."""
    if log_chance >= 0 or log_chance == -math.inf:
        return min(log_chance, 0.0)
    k = np.arange(blocks // 2 + 1, blocks + 1)
    ways = gammaln(blocks + 1) - gammaln(k + 1) - gammaln(blocks - k + 1)
    other = math.log(-math.expm1(log_chance))
    return min(0.0, float(logsumexp(ways + k * log_chance + (blocks - k) * other)))


def exact_tail(
    event: SumEvent,
    blocks: int,
    rng: Rng,
    *,
    effort: float = 1.0,
    against: float | None = None,
    most_entries: int = 2**25,
) -> LogRate:
    """The chance that the event happens in most blocks, with its exact interval.

    A pilot fixes the number of draws, and its own are thrown away. It asks for more of them if
    the chance seems near to `against`. The work is in proportion to `effort`.
    """
    sampler = TiltedSampler(event, most_entries)

    def measured(hits: Ints, draws: int) -> LogRate:
        return sampler.rate(hits, draws).mapped(lambda each: in_blocks(each, blocks))

    most, pilot, hits = math.ceil(2e8 * effort / sampler.cost), 0, np.zeros(2, np.int64)
    while hits[0] < 100 and pilot < most / 8:
        hits, pilot = hits + sampler.hits(pilot + 100, rng), 2 * pilot + 100
    # An error in one block's chance comes back once for each vote of the majority.
    wanted = 3000 * effort * (blocks // 2 + 1) ** 2
    draws = max(100, min(most, math.ceil(wanted * pilot / max(hits[0], 1))))
    draws = draws if hits[0] else pilot
    if against is not None and (rough := measured(hits, pilot)).low <= log(against) < rough.high:
        draws *= 4
    return measured(sampler.hits(draws, rng), draws)
