"""The worst error of a check on a coin, over all biases and stopping rules.

docs/rate-proofs.md has the proofs. A *state* is a number of tosses with a number of heads, and its
*weight* is the chance to be in it times the chance of an error from there on.
"""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from pacgym.arrays import Bools, Floats, Ints
from pacgym.theory.jit import compiled

MISS = 1e-12
"""An interval must miss by more than this."""
# The search ends when its bound is within this share of an error that is attained.
_GAP = 1e-7
# A chance's logarithm is a difference of terms of up to ln n!, and errs by under this share of it.
_ROUNDING = 4e-15
MOST_WORK = 5e9
"""The steps of the longest recursion, and of the longest search: some seconds of one core."""


class Worst(NamedTuple):
    rate: float
    """The error at `bias`, under the best stopping rule."""
    bound: float
    """No bias and no stopping rule gives more."""
    bias: float


def misses(ends: Floats, least: float, most: float) -> Bools:
    """Whether each interval, the first two entries of a row, misses some value in this range."""
    return (ends[:, 0] - least > MISS) | (most - ends[:, 1] > MISS)


def states(sizes: Ints) -> tuple[Ints, Ints]:
    """The tosses and the heads of each state at these sizes, in order."""
    return np.repeat(sizes, sizes + 1), np.concatenate([np.arange(size + 1) for size in sizes])


def work(sizes: Ints, looks: int) -> float:
    """About the steps of one recursion. A state's chance takes as long as 50 of them."""
    first, last = float(sizes[0]), float(sizes[-1])
    return (looks * last**3 / 6 or (last**2 - first**2) / 2) + 50 * float(np.sum(sizes + 1))


def ones_between(least: float, most: float, members: int) -> tuple[int, int]:
    """The fewest and the most members that are 1, at a bias in this range."""
    return math.ceil((least - MISS) * members), math.floor((most + MISS) * members)


def _log_choose(total: Floats | Ints, part: Ints) -> Floats:
    return gammaln(total + 1) - gammaln(part + 1) - gammaln(total - part + 1)


@compiled
def _step_back(weights: Floats, size: int) -> None:
    """From `size + 1` tosses to `size`, in place. Given the heads, any order is as likely."""
    for k in range(size + 1):
        weights[k] = (weights[k] * (size + 1 - k) + weights[k + 1] * (k + 1)) / (size + 1)


@compiled
def _fixed(erring: Floats, sizes: Ints) -> float:
    """The error with a look at each size, from the chance of each state that errs."""
    weights, end, at = np.zeros(sizes[-1] + 1), len(erring), sizes[-1]
    for size in sizes[::-1]:
        for between in range(at - 1, size - 1, -1):
            _step_back(weights, between)
        end, at = end - size - 1, size
        for k in range(size + 1):
            weights[k] = max(weights[k], erring[end + k])
    return weights[: at + 1].sum()


@compiled
def _timed(erring: Floats, plan: Ints) -> float:
    """The error under the best choice of looks, which it writes into `plan`."""
    best = np.zeros(plan.shape[1:])
    for look in range(len(plan) - 1, -1, -1):
        later, best, end = best, np.zeros(best.shape), len(erring)
        for target in range(len(best) - 1, 0, -1):
            weights, end = later[target], end - target - 1
            for k in range(target + 1):
                weights[k] = max(weights[k], erring[end + k])
            for size in range(target - 1, -1, -1):
                _step_back(weights, size)
                for k in range(size + 1):
                    if weights[k] > best[size, k]:
                        best[size, k], plan[look, size, k] = weights[k], target
    return best[0, 0]


@dataclass(frozen=True, eq=False)
class Table:
    """A check's interval in every state at which it may be run."""

    sizes: Ints
    ends: Floats
    """(states, 2). A test that declares an effect has a low end of ∞."""
    looks: int = 0
    """How many of the sizes the cheat picks, which are then 1, 2, …; or 0 for a look at each."""
    members: int = 0
    """The size of a population that is drawn without replacement, or 0."""
    truth: Callable[[float], float] = float
    """What the interval is for, at each bias."""
    turns: Iterable[float] = ()
    """A bound over a range needs `truth` to be monotone between these biases."""

    @cached_property
    def states(self) -> tuple[Ints, Ints]:
        return states(self.sizes)

    @cached_property
    def _log_orders(self) -> Floats:
        return _log_choose(*self.states)

    def _chances(self, errs: Bools, least: float, most: float) -> Floats:
        """The most that each of these states' chances is, over the biases. Each has one peak."""
        size, heads = (each[errs] for each in self.states)
        if total := self.members:
            ones = np.clip(heads * (total + 1) // size, round(least * total), round(most * total))
            ways = _log_choose(ones, heads) + _log_choose(total - ones, size - heads)
            return np.exp(ways - _log_choose(np.array(total), size))
        bias = np.clip(heads / size, least, most)
        return np.exp(self._log_orders[errs] + xlogy(heads, bias) + xlog1py(size - heads, -bias))

    def solve(self, least: float, most: float) -> tuple[float, Ints]:
        """A bound on the error over these biases, and the next size by look, tosses and heads.

        For a single bias, that is its error and its best stopping rule. A size of 0 means any.
        """
        inside = (bias for bias in self.turns if least < bias < most)
        truths = [*map(self.truth, {least, most, *inside})]
        errs = misses(self.ends, min(truths), max(truths))
        erring = np.zeros(len(errs))
        erring[errs] = self._chances(errs, least, most)
        if not self.looks:
            return _fixed(erring, self.sizes), np.zeros((1, 1, 1), np.int64)
        plan = np.zeros((self.looks, *[len(self.sizes) + 1] * 2), np.int32)
        return _timed(erring, plan), plan

    def worst(self, least: float, most: float, delta: float) -> Worst:
        """Branch and bound: the range of biases that has the highest bound is halved.

        It goes on while `delta` is between the two, as when the worst error tends to that itself.
        """
        scale, step = self.members or 1, bool(self.members)
        if step:  # It then counts the members that are 1.
            least, most = ones_between(least, most, scale)

        def bound(low: float, high: float) -> float:
            return self.solve(low / scale, high / scale)[0]

        best = max((bound(end, end), end) for end in (least, most))
        ranges, at_jump = [(-bound(least, most), least, most)], 0.0
        for _ in range(int(min(20_000, MOST_WORK / work(self.sizes, self.looks)))):
            top = min(1, -ranges[0][0]) - MISS / 10
            if top <= best[0] * (1 + _GAP) and not best[0] <= delta < top:
                break
            _, low, high = heapq.heappop(ranges)
            middle = (low + high) // 2 if step else (low + high) / 2
            best = max(best, (bound(middle, middle), middle))
            parts = (low, middle), (min(middle + step, high), high)
            if (low, high) in parts:  # No float is between them, yet the truth may jump.
                at_jump, parts = max(at_jump, bound(low, high)), ((low, low), (high, high))
            for part in parts:
                heapq.heappush(ranges, (-bound(*part), *part))
        rounding = _ROUNDING * math.lgamma(max(scale, self.sizes[-1]) + 1)
        top = max(best[0], at_jump, -ranges[0][0]) * (1 + rounding)
        return Worst(best[0] * (1 - rounding), min(1.0, top), best[1] / scale)


@cache
def pocock_cut(looks: int, delta: float) -> float:
    """The z that a normal walk passes with chance δ, at one of so many evenly spaced looks."""
    from scipy.optimize import brentq

    width, reach = 0.05, 160
    density = np.exp(-((np.arange(-reach, reach + 1) * width) ** 2) / 2)

    def excess(cut: float) -> float:
        alive, passed = np.ones(1), 0.0
        for look in range(1, looks + 1):
            alive = np.convolve(alive, density / density.sum())
            # The share of each cell that is past the cut.
            over = np.arange(len(alive)) - look * reach - cut * math.sqrt(look) / width + 0.5
            passed, alive = passed + alive @ over.clip(0, 1), alive * (1 - over.clip(0, 1))
        return passed - delta

    return float(brentq(excess, -8, 8, xtol=1e-5))
