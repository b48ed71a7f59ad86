"""Compiled samplers. Each is exact in distribution, up to the rounding of float64.

They draw bits from xoshiro256++ (Blackman and Vigna), seeded from the caller's generator: its state
stays in registers, which makes a word several times cheaper than one from numpy.
"""

import math
from typing import Any

import numpy as np

from pacgym.arrays import Floats, Ints
from pacgym.theory.jit import compiled, inlined

_U = np.uint64
_BUCKETS = 256


@inlined
def _word(state: Any) -> tuple[Any, Any]:
    a, b, c, d = state
    total = a + d
    word = ((total << _U(23)) | (total >> _U(41))) + a
    c, d = c ^ a, d ^ b
    return (a ^ d, b ^ c, c ^ (b << _U(17)), (d << _U(45)) | (d >> _U(19))), word


@inlined
def _uniform(state: Any) -> tuple[Any, float]:
    state, word = _word(state)
    return state, np.int64(word >> _U(11)) * 2.0**-53


@compiled
def _stirling_error(x: float) -> float:
    """ln x! less its Stirling approximation about x + 1."""
    y = x + 1
    if x < 30:
        return math.lgamma(y) - (x + 0.5) * math.log(y) + y - math.log(2 * math.pi) / 2
    return (1 / 12 - (1 / 360 - 1 / 1260 / (y * y)) / (y * y)) / y


@inlined
def _binomial(state: Any, n: float, p: float) -> tuple[Any, float]:
    """For p ≤ ½: inversion if the mean is small, or else Hörmann's transformed rejection (BTRS)."""
    mean, odds = n * p, p / (1 - p)
    if mean == 0:
        return state, 0.0
    while mean < 10:
        state, u = _uniform(state)
        k, chance = 0.0, math.exp(n * math.log1p(-p))
        while u >= chance > 0:
            u, k = u - chance, k + 1
            chance *= odds * (n + 1 - k) / k
        if chance > 0:
            return state, k
    spread = math.sqrt(mean * (1 - p))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        state, u = _uniform(state)
        state, v = _uniform(state)
        edge = 0.5 - abs(u - 0.5)
        k = np.floor((2 * a / edge + b) * (u - 0.5) + mean + 0.5)
        if edge >= 0.07 and v * b <= 0.92 * b - 4.2:
            return state, k
        if not 0 <= k <= n:
            continue
        # ln P(k)/P(mode), in a form that keeps its digits at n = 10^15.
        mode = np.floor((n + 1) * p)
        gap = k - mode
        log_ratio = (
            (mode + 0.5) * math.log1p(-gap / (k + 1))
            + (n - mode + 0.5) * math.log1p(gap / (n - k + 1))
            + gap * math.log(odds * (n - k + 1) / (k + 1))
            + _stirling_error(mode)
            + _stirling_error(n - mode)
            - _stirling_error(k)
            - _stirling_error(n - k)
        )
        if math.log(v * (2.83 + 5.1 / b) * spread / (a / edge**2 + b)) <= log_ratio:
            return state, k


@compiled
def by_binomials(seed: Any, size: int, masses: Floats, repeats: int) -> Ints:
    """`repeats` multinomial samples for each row of masses, one cell at a time.

    Each cell is weighed against the sum of the later ones. Subtracting from 1, as numpy does, would
    at 10^12 samples leave some over for a last cell of mass 0.
    """
    state, (rows, n) = (seed[0], seed[1], seed[2], seed[3]), masses.shape
    counts = np.empty((rows * repeats, n), np.int64)
    lesser, flipped, left = np.empty(n), np.empty(n, np.bool_), np.empty(8)
    for row in range(rows):
        later = 0.0
        for i in range(n - 1, -1, -1):
            total = later + masses[row, i]
            flipped[i] = masses[row, i] > later
            lesser[i] = min(later, masses[row, i]) / total if total > 0 else 0.0
            later = total
        # A few samples advance side by side, since each one's steps wait on each other.
        for first in range(row * repeats, (row + 1) * repeats, 8):
            left[:] = size
            for i in range(n):
                for j in range(min(8, (row + 1) * repeats - first)):
                    state, count = _binomial(state, left[j], lesser[i])
                    count = left[j] - count if flipped[i] else count
                    counts[first + j, i] = count
                    left[j] -= count
    return counts


@compiled
def alias_table(masses: Floats) -> tuple[Floats, Ints]:
    """Walker's table on the support: slot s gives cell `cells[s, u ≥ keep[s]]`."""
    support = np.flatnonzero(masses)
    keep = masses[support] * (len(support) / masses.sum())
    cells = np.stack((support, support), axis=1).astype(np.int32)
    small, large = list(np.flatnonzero(keep < 1)), list(np.flatnonzero(keep >= 1))
    while small and large:
        short, tall = small.pop(), large[-1]
        cells[short, 1] = support[tall]
        keep[tall] -= 1 - keep[short]
        if keep[tall] < 1:
            small.append(large.pop())
    return keep, cells


@inlined
def _scatter(state: Any, draws: int, keep: Floats, cells: Ints, counts: Ints) -> Any:
    for _ in range(draws):
        state, u = _uniform(state)
        slot = np.uint32(u * len(keep))
        counts[np.uint32(cells[slot, np.uint8(u * len(keep) - slot >= keep[slot])])] += 1
    return state


@compiled
def by_aliases(seed: Any, size: int, keep: Floats, cells: Ints, n: int, repeats: int) -> Ints:
    state, counts = (seed[0], seed[1], seed[2], seed[3]), np.zeros((repeats, n), np.int64)
    for row in range(repeats):
        state = _scatter(state, size, keep, cells, counts[row])
    return counts


@compiled
def poisson_tables(means: Floats) -> tuple[Ints, Ints, Ints, Floats]:
    """For each mean: a guide from 8 random bits, its least count, and its place in the CDFs.

    Each CDF leaves out under 10^-20 of the law. A guide entry g ≥ 0 is the count above the least;
    otherwise the search of the CDF starts at -1 - g strides.
    """
    reach = np.where(means > 0, 10 * np.sqrt(means) + 15, 0)
    least = np.maximum(means - reach, 0).astype(np.int64)
    starts = np.zeros(len(means) + 1, np.int64)
    starts[1:] = np.cumsum((means + reach).astype(np.int64) + 1 - least)
    cdfs, guides = np.empty(starts[-1]), np.empty((len(means), _BUCKETS), np.int8)
    for i in range(len(means)):
        cdf, chance, total = cdfs[starts[i] : starts[i + 1]], 1.0, 0.0
        for k in range(len(cdf)):
            total += chance
            cdf[k] = total
            chance *= means[i] / (least[i] + k + 1)
        cdf /= total
        k, stride = 0, len(cdf) // 128 + 1
        for bucket in range(_BUCKETS):
            while cdf[k] <= bucket / _BUCKETS:
                k += 1
            settled = k < 128 and cdf[k] >= (bucket + 1) / _BUCKETS
            guides[i, bucket] = k if settled else -1 - k // stride
    return guides, least, starts, cdfs


@compiled
def by_poissons(
    seed: Any, size: int, tables: Any, kind: Ints, keep: Floats, cells: Ints, repeats: int
) -> Ints:
    """Independent Poisson counts are multinomial given their total. So those that total at most
    `size`, topped up with single draws, are a multinomial sample of exactly `size`.
    """
    state, (guides, least, starts, cdfs), n = (
        (seed[0], seed[1], seed[2], seed[3]),
        tables,
        len(kind),
    )
    counts, unsettled = np.empty((repeats, n), np.int64), np.empty(n + 1, np.uint32)
    words = np.empty(n // 8 + 1, np.uint64)
    buckets, row = words.view(np.uint8), 0
    while row < repeats:
        for j in range(len(words)):
            state, words[j] = _word(state)
        # The few cells that 8 bits do not settle are put off, so that this loop has no branch.
        out, total, waiting = counts[row], 0, _U(0)
        for i in range(n):
            guide = guides[kind[i], buckets[i]]
            out[i] = least[kind[i]] + guide
            total += out[i]
            unsettled[waiting] = i
            waiting += _U(guide < 0)
        for cell in unsettled[:waiting]:
            table = kind[cell]
            guide, first = guides[table, buckets[cell]], starts[table]
            k = (-1 - guide) * ((starts[table + 1] - first) // 128 + 1)
            state, u = _uniform(state)
            u = min((buckets[cell] + u) / _BUCKETS, 1 - 2.0**-53)
            while cdfs[first + k] <= u:
                k += 1
            out[cell] += k - guide
            total += k - guide
        if total <= size:
            state = _scatter(state, size - total, keep, cells, out)
            row += 1
    return counts
