"""The test of `certified`: the statistic U, with a threshold that is computed for each claim.

docs/certified.md has the proof. Searches here only choose constants; any choice gives a true bound.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import gammaln

from pacgym.arrays import Floats, Ints
from pacgym.theory.cell_bounds import LARGEST_WEIGHT, SLACK, envelope, lower_tail, moments
from pacgym.theory.closeness import Closeness
from pacgym.theory.identity import IdentityTest, Plan

SMOOTHING = 0.5
_LEAST_ERROR, _MOST_ORDER = 1e-250, 128
# The sample sizes of at most three significant digits, to far past any within the limits.
_SIZES = [*range(2, 100), *(digits * 10**p for p in range(16) for digits in range(100, 1000))]
# A cell's step is read from its float's exponent and first 9 bits: 512 steps to each doubling.
_SHIFT = 52 - 9
_FIRST = int(np.float64(SMOOTHING).view(np.int64)) >> _SHIFT


def _step(claim: Floats) -> Ints:
    return ((claim * claim.shape[-1] + SMOOTHING).view(np.int64) >> _SHIFT) - _FIRST


def _edges(cells: int) -> Floats:
    """The values of nq + c between the steps."""
    last = int(np.float64(1.001 * cells + SMOOTHING).view(np.int64)) >> _SHIFT
    return (np.arange(_FIRST, last + 2, dtype=np.int64) << _SHIFT).view(np.float64)


def _coarse(cells: int, points: int) -> Floats:
    """Values of np from 0 to n. They crowd around 1, where the worst populations have theirs."""
    near = 1 + np.sinh(np.linspace(-1, 1, points) * math.asinh(20)) / 20
    far = np.geomspace(2, cells, 1 + math.ceil(points / 16 * math.log(cells / 2)))
    return np.concatenate([[0], near[1:-1], far])


@dataclass(frozen=True)
class Subsample:
    """The Poisson sample that a sample of fixed size is compared with (Lemma 1)."""

    mean: float
    """m₀."""
    log_fits: float
    """A lower bound on ln F, where F is the chance that it is no larger than the real sample."""
    drift: float
    """ρ, a bound on the share by which its mean falls, given that it fits."""
    bias: float
    """β, a bound on what that adds to U."""

    @classmethod
    def of(cls, samples: int) -> "Subsample":
        root = math.sqrt(samples)
        mean = samples - root * min(math.sqrt(max(math.log(samples) - 3, 2)), root / 2)
        z = (samples - mean) / root
        density = (1 + SLACK) * math.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
        drift = density * root / (mean * (1 - density / z))
        return cls(mean, math.log1p(-density / z), drift, drift * (z / root + drift))


@dataclass(frozen=True)
class Certificate:
    """Thresholds at which a claim past the distance passes with chance at most `level`."""

    cells: int
    distance: float
    samples: int
    level: float
    weight: float
    """Λ: a cell's λ is this over nq + c."""
    tilts: tuple[float, float]
    """s₊ and s₋, which price true mass above the claim and below it."""

    @cached_property
    def subsample(self) -> Subsample:
        return Subsample.of(self.samples)

    def cell_bounds(self, weights: Floats, shares: Floats) -> Floats:
        """G, for cells with these values of nq + c in their weights, and of nq in their means."""
        tilts = np.array([[self.tilts[0]], [-self.tilts[1]]])
        a = shares * (self.subsample.mean / self.cells)
        return lower_tail(self.weight / weights, a, tilts).max(axis=0)

    @cached_property
    def table(self) -> Floats:
        """A bound on G over each whole step (Lemma 3)."""
        edges = _edges(self.cells)
        low, high = edges[:-1] * (1 - SLACK), edges[1:] * (1 + SLACK)
        return np.maximum(*(self.cell_bounds(end, high - SMOOTHING) for end in (low, high)))

    def threshold_at(self, total: Floats) -> Floats:
        """The threshold of a claim whose cells' G add up to at most `total`."""
        sub, distance = self.subsample, self.distance * (1 - SLACK) - 2e-10
        above, below = -math.expm1(-self.tilts[0]), math.expm1(self.tilts[1])
        price = sub.mean * (above * distance + below * max(distance - sub.drift, 0))
        cost = total - math.log(self.level) - sub.log_fits
        t = (price - cost - SLACK * (price + cost)) * self.cells / (self.weight * sub.mean**2)
        t = np.minimum(t, t / (1 - sub.drift) ** 2)
        return t - self.rounding(t)

    def rounding(self, t: Floats) -> Floats:
        """A bound on the error in a computed U that is near t."""
        return SLACK * (np.abs(t) + 4 * self.cells / (self.samples - 1)) + 1e-14

    def thresholds(self, claim: Floats) -> Floats:
        """One for each distribution along the last axis."""
        return self.threshold_at(self.table.take(_step(claim)).sum(axis=-1))

    @cached_property
    def least_threshold(self) -> float:
        """No claim has a lower one."""
        starts = _edges(self.cells)[:-1] - SMOOTHING
        return float(self.threshold_at(self.cells * envelope(self.table, starts)))

    def rejection(self, closeness: Closeness) -> float:
        """A bound on the chance of rejecting a claim this close to the truth (Theorem 2)."""
        sub, n, t = self.subsample, self.cells, np.array(self.least_threshold)
        room = (1 - sub.drift) ** 2 * float(t - self.rounding(t)) - sub.bias
        x, mean = _coarse(n, 129), sub.mean / n
        low, high, error = x[:-1] + SMOOTHING, x[1:] + SMOOTHING, closeness.at(x[1:])
        if room <= 0 or (error > low / 2).any():
            return 1.0
        nats = -math.log(self.level)
        order = min(2 * math.ceil(1 + nats + 2 * math.sqrt(nats)), _MOST_ORDER)
        # The weights put the threshold at `unit`, about as high as its best place can be.
        unit = 1.5 * order * math.exp(max(nats / order - 1, 0))
        weight = unit / (room * n * mean**2) / (low - error)
        b, gap = mean * x[1:] * low / high, mean * (error + sub.drift * x[1:])
        scales, r = np.geomspace(0.2 / unit, 1, 128)[:, None], np.arange(order + 1)
        orders = np.unique(2 * np.ceil(order / 2 * np.linspace(0.2, 1, 9))).astype(int)
        with np.errstate(over="ignore", invalid="ignore"):
            terms, powers = moments(weight, b, gap, order), np.maximum(scales ** r[1:], 1e-300)
            logs = np.log1p([powers[:, :k] @ terms[:k] for k in orders])
        # A series that overflows gives a bound far over 1.
        total = n * envelope(np.nan_to_num(logs, nan=1e100, posinf=1e100), x[:-1])
        reach = np.logaddexp.accumulate(r * np.log(scales * unit) - gammaln(r + 1), axis=1)
        log = (total - reach.T[orders] * (1 - SLACK)).min() - sub.log_fits + SLACK
        return max(math.exp(min(log, 0)), _LEAST_ERROR)


def certify(cells: int, distance: float, samples: int, level: float) -> Certificate:
    """The certificate whose least threshold is about the highest."""
    from scipy.optimize import minimize

    mean, x = Subsample.of(samples).mean / cells, _coarse(cells, 25)
    most = LARGEST_WEIGHT * SMOOTHING * (1 - 2 * SLACK)
    # The best λa at the uniform claim, if counts were normal.
    shift = 4 * distance**2 * mean
    start = math.sqrt(-math.log(level) / cells / (1 + 2 * shift))

    def made(point: Floats) -> Certificate:
        scale, both, skew = np.exp(point.clip(-8, 8)).tolist()
        weight = min(scale * min(start * (1 + SMOOTHING) / mean, most), most)
        usual = weight / (1 + SMOOTHING) * mean
        tilt = 4 * distance * both * usual / (1 + 2 * usual)
        tilts = min(tilt / skew**distance, 8), min(tilt * skew**distance, 8)
        return Certificate(cells, distance, samples, level, weight, tilts)

    def loss(point: Floats) -> float:
        trial = made(point)
        total = cells * envelope(trial.cell_bounds(x + SMOOTHING, x), x)
        return -float(trial.threshold_at(total)) / distance**2

    simplex = np.array([0, 0, 0.4]) - 0.3 * np.eye(4, 3, -1)
    options = {"initial_simplex": simplex, "xatol": 0.02, "fatol": 1e-3, "maxfev": 200}
    return made(minimize(loss, simplex[0], method="Nelder-Mead", options=options).x)


@dataclass(frozen=True)
class CertifiedTest(IdentityTest):
    """Rejects far claims at any sample size, and accepts close ones at its budget."""

    smoothing: float = field(default=SMOOTHING, init=False)
    closeness: Closeness = field(default_factory=Closeness)
    accepts_whole = True

    def certificate(self, samples: int) -> Certificate:
        """Its level is `failure` up to the budget. More samples lower both errors alike."""
        return _planned(self, samples)[0]

    def plan(self, samples: int) -> Plan:
        """With a threshold that serves every claim, and the larger of the two errors."""
        certificate, rejection = _planned(self, samples)
        return Plan(1, certificate.least_threshold, max(certificate.level, rejection))

    @property
    def budget(self) -> int:
        """The samples, to three digits, at which the chance of rejection falls to `failure`."""
        return _budget(self)


@lru_cache(maxsize=32)
def _at_level(test: CertifiedTest, samples: int, level: float) -> tuple[Certificate, float]:
    certificate = certify(test.cells, test.distance, samples, level)
    return certificate, certificate.rejection(test.closeness)


@lru_cache(maxsize=32)
def _planned(test: CertifiedTest, samples: int) -> tuple[Certificate, float]:
    best = _at_level(test, samples, test.failure)
    if best[1] >= test.failure or samples <= test.budget:
        return best
    # Lowering the level raises the chance of rejection, so the two meet between where they are.
    low, high = -math.log(test.failure), -math.log(_LEAST_ERROR)
    high = min(high, (low + 1) * (samples / test.budget) ** 2)
    while high > 1.02 * low:
        nats = math.sqrt(low * high)
        found = _at_level(test, samples, math.exp(-nats))
        low, high, best = (nats, high, found) if found[1] <= found[0].level else (low, nats, best)
    return best


@lru_cache(maxsize=1024)
def _budget(test: CertifiedTest) -> int:
    def enough(samples: int) -> bool:
        return _at_level(test, samples, test.failure)[1] <= test.failure

    return _SIZES[bisect_left(_SIZES, True, key=enough)]
