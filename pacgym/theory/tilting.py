"""Exponential tilting of independent Poisson counts. docs/tails.md has the derivation."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.special import erfcx, gammaln, log_ndtr, logsumexp, xlogy

from pacgym.arrays import Bools, Floats, Ints
from pacgym.theory.line_search import bisect

DEPTH = 40.0
"""A cell's window ends where its weight is below e^-DEPTH of its largest."""
# The bound on an impossible event falls without end, so its descent stops at this logarithm.
_BOTTOM = -1e7


@dataclass(frozen=True, eq=False)
class SumEvent:
    """That in most of some independent blocks, the cells' terms add up to at most `cut`."""

    terms: Callable[[Ints, Ints], Floats]
    """From cell numbers and counts. It is convex in the count or, in an `upper` tail, concave."""
    cut: float
    masses: Floats
    size: int
    """The samples in a block."""
    blocks: int = 1
    rounding: float = 0.0
    """A sum this near to the cut may be on either side of it."""
    upper: bool = False

    def complement(self) -> Self:
        """That the sum is over the cut in most blocks, whose number is odd."""
        return replace(
            self,
            terms=lambda cells, counts: -self.terms(cells, counts),
            cut=math.nextafter(-self.cut, -math.inf),
            upper=not self.upper,
        )

    @property
    def log_condition(self) -> float:
        """The chance that independent Poisson counts have the right total."""
        m = self.size
        return m * math.log(m) - m - math.lgamma(m + 1)

    def in_blocks(self, log_chance: float) -> float:
        """The log of the event's chance, from that of one block."""
        if log_chance >= 0 or log_chance == -math.inf:
            return min(0.0, float(log_chance))
        r, other = self.blocks, math.log(-math.expm1(log_chance))
        k = np.arange(r // 2 + 1, r + 1)
        ways = gammaln(r + 1) - gammaln(k + 1) - gammaln(r - k + 1)
        return min(0.0, float(logsumexp(ways + k * log_chance + (r - k) * other)))


def _first(holds: Callable[[Ints], Bools], high: Ints) -> Ints:
    """For each entry, the least count at which `holds`, or `high` if there is none before."""
    steps = int(high.max()).bit_length()
    return bisect(lambda x: holds(x.astype(np.int64)), 0, high, steps).astype(np.int64)


def _log_weights(event: SumEvent, lam: float, nu: float, cells: Ints, counts: Ints) -> Floats:
    mean = event.masses[cells] * event.size
    poisson = xlogy(counts, mean) - mean - gammaln(counts + 1)
    return poisson + nu * counts - lam * event.terms(cells, counts)


@lru_cache(maxsize=1)  # Each step of an upper tail's descent asks for the same ones.
def _windows(event: SumEvent, lam: float, nu: float, depth: float) -> tuple[Ints, Ints]:
    """The least count of each cell whose weight is within e^-depth of its largest, and how many."""
    cells, log_means = np.arange(len(event.masses)), xlogy(1, event.masses * event.size)

    def falling(counts: Ints) -> Bools:
        """The difference of two log weights would be lost in their rounding at large counts."""
        step = event.terms(cells, counts + 1) - event.terms(cells, counts)
        return log_means + nu - np.log1p(counts) <= lam * step

    mode = _first(falling, np.full(len(cells), event.size))
    floor, sides = _log_weights(event, lam, nu, cells, mode) - depth, np.array([[-1], [1]])
    # The weight falls at least as fast as a Poisson law with that mode, which gives the reach.
    reach = (np.sqrt(2 * depth * (mode + 1)) + depth + 2).astype(np.int64)
    room = np.minimum(reach, [mode, event.size - mode])

    def beyond(steps: Ints) -> Bools:
        counts = mode + sides * np.minimum(steps + 1, room)
        return _log_weights(event, lam, nu, cells, counts) <= floor

    down, up = _first(beyond, room)
    return mode - down, down + up + 1


class Tilt:
    """Each cell's Poisson law times exp(-λ · term + ν · count), on a window of counts.

    The windows lie end to end in flat tables, from `starts`. One that is wider than `points` is
    summed on about so many, which only serves to choose a tilt.
    """

    def __init__(self, event: SumEvent, lam: float, nu: float, depth: float, points: int) -> None:
        self.event, self.lam, self.nu, self.depth, self.points = event, lam, nu, depth, points
        # Only a concave log weight has a known tail, so an upper tail keeps the untilted windows.
        shaping = (0.0, 0.0) if event.upper else (lam, nu)
        self.low, self.widths = _windows(event, *shaping, depth)
        strides = -(-self.widths // points)
        entries = -(-self.widths // strides)
        self.starts = np.cumulative_sum(entries, include_initial=True)
        self.cells = cells = np.repeat(np.arange(len(entries)), entries)
        counts = self.low[cells] + (np.arange(len(cells)) - self.starts[cells]) * strides[cells]
        self.values, firsts = event.terms(cells, counts), self.starts[:-1]

        weights = _log_weights(event, lam, nu, cells, counts)
        top = np.maximum.reduceat(weights, firsts)
        weights = np.exp(weights - top[cells])
        totals = np.add.reduceat(weights, firsts)
        self.chances = weights / totals[cells]
        self.log_bound = lam * event.cut - nu * event.size + (top + np.log(totals * strides)).sum()
        """Chernoff's bound C."""

        # Its derivatives in (λ, ν) are the moments of (-term, count).
        pairs = np.stack([-self.values, counts])
        means = np.add.reduceat(self.chances * pairs, firsts, axis=1)
        self.centred = pairs - means.take(cells, axis=1)
        self.gradient = means.sum(axis=1) + np.array([event.cut, -event.size])
        self.hessian = self.chances * self.centred @ self.centred.T

    @property
    def log_outside(self) -> float:
        """A bound on the part of a block's chance in which some count is outside its window."""
        lost = math.log((2 + (self.widths + 1) / self.depth).sum()) - self.depth
        if not self.event.upper:
            lost += math.exp(lost) + self.log_bound
        return lost - self.event.log_condition

    @property
    def log_approximation(self) -> float:
        """The saddlepoint approximation of a block's chance. It has no guarantee."""
        (variance, covariance), (_, of_total) = self.hessian
        deviation = math.sqrt(max(variance - covariance**2 / max(of_total, 1e-200), 1e-200))
        narrower = math.log(self.event.size / (of_total + 1 / math.tau)) / 2
        if self.lam == 0:
            share = log_ndtr(self.gradient[0] / deviation)
        else:
            share = math.log(erfcx(self.lam * deviation / math.sqrt(2)) / 2)
        return min(0.0, self.log_bound + share + narrower)


def _descend(tilt: Tilt, floor: float) -> Tilt:
    """Newton's method on the log of the bound, which is convex, with λ ≥ 0."""
    for _ in range(60):
        slope = tilt.gradient
        # A law that is all at one count has no curvature, and the damping keeps its step finite.
        damped = tilt.hessian + np.diag(1e-9 * tilt.hessian.diagonal() + 1e-8 * slope**2 + 1e-300)
        step = -np.linalg.solve(damped, slope)
        if tilt.lam == 0 and step[0] < 0:
            step = np.array([0, -slope[1] / damped[1, 1]])
        if step @ slope > -0.01 or tilt.log_bound < floor:
            break
        for shrink in range(20):
            lam, nu = (tilt.lam, tilt.nu) + step / 3**shrink
            tried = Tilt(tilt.event, max(lam, 0.0), nu, tilt.depth, tilt.points)
            if tried.log_bound < tilt.log_bound:
                tilt = tried
                break
        else:
            break
    return tilt


def best_tilt(event: SumEvent, points: int) -> Tilt:
    """About the least Chernoff bound. Any tilt gives a valid interval, and this a narrow one."""
    if not event.upper:
        return _descend(Tilt(event, 0.0, 0.0, DEPTH, points), _BOTTOM)
    # Wider windows leave less out, but let a few large counts spoil the tilt.
    low, high, depth = 0.0, math.inf, DEPTH / 2
    while True:
        tilt = _descend(Tilt(event, 0.0, 0.0, depth, points), -4 * depth - DEPTH)
        spare = tilt.log_approximation - tilt.log_outside
        low, high = (depth, high) if spare < 2 else (low, depth)
        if 2 <= spare <= 4 or high - low < 2 or depth > 1e5:
            return tilt
        depth = min(2 * depth, (low + high) / 2)


def saddlepoint(event: SumEvent) -> float:
    """About the log of the event's chance, with no draws and no guarantee."""
    return event.in_blocks(best_tilt(event, points=32).log_approximation)
