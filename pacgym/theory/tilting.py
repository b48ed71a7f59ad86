"""Exponential tilting of independent Poisson counts. docs/tails.md has the derivation."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, gammaln, log_ndtr

from pacgym.arrays import Bools, Floats, Ints

DEPTH = 40.0
"""A cell's window ends where its weight is below e^-DEPTH of its largest."""
_BOTTOM = -1e7


@dataclass(frozen=True)
class SumEvent:
    """That the terms of one sample's counts add up to at most `threshold` or, if `above`, more."""

    terms: Callable[[Ints, Ints], Floats]
    """From cell numbers and counts. It must be convex in the count."""
    threshold: float
    masses: Floats
    size: int
    above: bool = False
    rounding: float = 0.0
    """A sum this near to the threshold may be on either side of it."""

    @cached_property
    def cells(self) -> Ints:
        """Those that a sample can fall in."""
        return np.flatnonzero(self.masses > 0)

    @cached_property
    def means(self) -> Floats:
        return self.masses[self.cells] * self.size

    def values(self, places: Ints, counts: Ints) -> Floats:
        """The terms of these of `cells`, negated if `above`, so that the event is a lower tail."""
        terms = self.terms(self.cells[places], counts)
        return -terms if self.above else terms

    @cached_property
    def cut(self) -> float:
        """The most that those values may add up to."""
        empty = np.flatnonzero(self.masses <= 0)
        rest = self.threshold - (self.terms(empty, 0 * empty).sum() if len(empty) else 0)
        return math.nextafter(-rest, -math.inf) if self.above else float(rest)

    @property
    def log_condition(self) -> float:
        """The chance that independent Poisson counts have the right total."""
        m = self.size
        return m * math.log(m) - m - math.lgamma(m + 1)


def _first(holds: Callable[[Ints], Bools], low: Ints, high: Ints) -> Ints:
    """For each entry, the least number from `low` on at which `holds`, or `high` if none before."""
    while (open_ := low < high).any():
        middle = (low + high) // 2
        found = holds(middle)
        low, high = np.where(open_ & ~found, middle + 1, low), np.where(found, middle, high)
    return low


class Moments(NamedTuple):
    """Of the sum of the values and the sum of the counts, under a tilt."""

    value: float
    total: float
    value_variance: float
    count_variance: float
    covariance: float


class Tilt:
    """Each cell's Poisson law times exp(-λ · value + ν · count), on a window of counts.

    With `points`, a wide window is summed on about so many, which only serves to choose a tilt.
    """

    def __init__(
        self, event: SumEvent, lam: float, nu: float, depth: float, points: int | None = None
    ) -> None:
        self.event, self.lam, self.nu, self.depth = event, lam, nu, depth
        self._log_means = np.log(event.means)
        # Only a concave log weight has a known tail, so an upper tail keeps the untilted windows.
        self.low, self.widths = self._windows(*((0.0, 0.0) if event.above else (lam, nu)))
        self._strides = -(-self.widths // (points or self.widths))

    def _log_weights(self, places: Ints, counts: Ints, nu: float) -> Floats:
        mean = self.event.means[places]
        return counts * (self._log_means[places] + nu) - mean - gammaln(counts + 1)

    def _windows(self, lam: float, nu: float) -> tuple[Ints, Ints]:
        event, places = self.event, np.arange(len(self.event.cells))

        def log_weight(counts: Ints) -> Floats:
            plain = self._log_weights(places, counts, nu)
            return plain - lam * event.values(places, counts) if lam else plain

        def falling(counts: Ints) -> Bools:
            step = self._log_means + nu - np.log(counts + 1)
            if lam:
                step -= lam * (event.values(places, counts + 1) - event.values(places, counts))
            return step <= 0

        mode = _first(falling, 0 * places, np.full(len(places), event.size))
        # The weight falls at least as fast as a Poisson law with that mode, which gives the reach.
        reach = (np.sqrt(2 * self.depth * (mode + 1)) + self.depth + 2).astype(np.int64)
        room = np.minimum(reach, np.stack([mode, event.size - mode]))
        floor, sides = log_weight(mode) - self.depth, np.array([[-1], [1]])
        down, up = _first(
            lambda far: log_weight(mode + sides * np.minimum(far + 1, room)) <= floor,
            0 * room,
            room,
        )
        return mode - down, down + up + 1

    @cached_property
    def starts(self) -> Ints:
        """Where each cell's entries begin in the flat tables, and where the last one's end."""
        return np.cumulative_sum(-(-self.widths // self._strides), include_initial=True)

    def spread(self, of_cells: Floats | Ints) -> Floats:
        return np.repeat(of_cells, np.diff(self.starts))

    def sums(self, of_entries: Floats) -> Floats:
        return np.add.reduceat(of_entries, self.starts[:-1])

    @cached_property
    def table(self) -> tuple[Ints, Floats, Floats, float]:
        """Each entry's count, value and tilted chance; and the log of the Chernoff bound."""
        event, starts = self.event, self.starts
        places = np.repeat(np.arange(len(self.low)), np.diff(starts))
        counts = self.low[places] + (np.arange(starts[-1]) - starts[places]) * self._strides[places]
        values = event.values(places, counts)
        weights = self._log_weights(places, counts, self.nu) - self.lam * values
        top = np.maximum.reduceat(weights, starts[:-1])
        weights = np.exp(weights - top[places])
        totals = self.sums(weights)
        log_z = (top + np.log(totals * self._strides)).sum()
        bound = self.lam * event.cut - self.nu * event.size + log_z
        return counts, values, weights / totals[places], float(bound)

    @property
    def log_bound(self) -> float:
        return self.table[3]

    @property
    def log_outside(self) -> float:
        """A bound on the part of the event's chance in which some count is outside its window."""
        lost = math.log((2 + (self.widths + 1) / self.depth).sum()) - self.depth
        if not self.event.above:
            lost += math.exp(lost) + self.log_bound
        return lost - self.event.log_condition

    def centred(self, of_entries: Floats | Ints) -> tuple[float, Floats]:
        """The mean of the sum over the cells, and each entry less its own cell's mean."""
        means = self.sums(self.table[2] * of_entries)
        return float(means.sum()), of_entries - self.spread(means)

    @cached_property
    def moments(self) -> Moments:
        counts, values, chances, _ = self.table
        (value, v), (count, k) = self.centred(values), self.centred(counts)
        return Moments(value, count, *(float(chances @ x) for x in (v * v, k * k, v * k)))

    @property
    def log_approximation(self) -> float:
        """The saddlepoint approximation of the event's chance. It has no guarantee."""
        event, found = self.event, self.moments
        variance, narrower = found.value_variance, 0.0
        if found.count_variance > 0:
            variance -= found.covariance**2 / found.count_variance
            narrower = math.log(event.size / (found.count_variance + 1 / math.tau)) / 2
        deviation = math.sqrt(max(variance, 1e-200))
        if self.lam == 0:
            share = float(log_ndtr((event.cut - found.value) / deviation))
        else:
            share = math.log(erfcx(self.lam * deviation / math.sqrt(2)) / 2)
        return min(0.0, self.log_bound + share + narrower)


def _newton_step(tilt: Tilt) -> tuple[Floats, float]:
    """The step in (λ, ν) that keeps λ ≥ 0, and about twice what it gains."""
    event, found = tilt.event, tilt.moments
    slope = np.array([event.cut - found.value, found.total - event.size])
    scale = np.sqrt([found.value_variance, found.count_variance]) + 1e-4 * np.abs(slope) + 1e-150
    shared = np.clip(-found.covariance / scale.prod(), -1 + 1e-9, 1 - 1e-9)
    pull = -slope / scale
    both = (pull - shared * pull[::-1]) / (1 - shared**2)
    step = pull * [0, 1] if tilt.lam == 0 and both[0] < 0 else both
    return step / scale, float(step @ pull)


def _descend(tilt: Tilt, points: int, floor: float) -> Tilt:
    event = tilt.event
    for _ in range(60):
        step, gain = _newton_step(tilt)
        if gain < 0.01 or tilt.log_bound < floor:
            break
        for shrink in range(20):
            lam, nu = (tilt.lam, tilt.nu) + step / 3**shrink
            tried = Tilt(event, max(float(lam), 0.0), float(nu), tilt.depth, points)
            if tried.log_bound < tilt.log_bound:
                tilt = tried
                break
        else:
            break
    return tilt


def best_tilt(event: SumEvent, points: int) -> Tilt:
    """About the least Chernoff bound. Any tilt gives a valid interval, and this a narrow one."""
    if not event.above:
        return _descend(Tilt(event, 0.0, 0.0, DEPTH, points), points, _BOTTOM)
    # Wider windows leave less out, but let a few large counts spoil the tilt.
    low, high, depth = 0.0, math.inf, DEPTH / 2
    while True:
        tilt = _descend(Tilt(event, 0.0, 0.0, depth, points), points, -4 * depth - DEPTH)
        spare = tilt.log_approximation - tilt.log_outside
        low, high = (depth, high) if spare < 2 else (low, depth)
        if 2 <= spare <= 4 or high - low < 2 or depth > 1e5:
            return tilt
        depth = min(2 * depth, (low + high) / 2)
