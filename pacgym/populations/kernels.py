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
_TILE = 1024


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
def _aliases(keep: Floats) -> Ints:
    """Walker's method. Turns weights into the chance that each slot gives itself, and returns
    what it gives otherwise.
    """
    keep *= len(keep) / keep.sum()
    other = np.arange(len(keep))
    small, large = list(np.flatnonzero(keep < 1)), list(np.flatnonzero(keep >= 1))
    while small and large:
        short, tall = small.pop(), large[-1]
        other[short] = tall
        keep[tall] -= 1 - keep[short]
        if keep[tall] < 1:
            small.append(large.pop())
    return other


@compiled
def alias_table(masses: Floats) -> tuple[Floats, Ints]:
    """On the support alone: slot s gives cell `cells[s, u ≥ keep[s]]`."""
    support = np.flatnonzero(masses)
    keep = masses[support]
    return keep, np.stack((support, support[_aliases(keep)]), axis=1).astype(np.int32)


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


def poisson_windows(means: Floats) -> tuple[Ints, Ints]:
    """The least count and the log₂ of a number of counts that leave out under 10^-20 of the law."""
    reach = 10 * np.sqrt(means) + 15
    least = np.maximum(means - reach, 0).astype(np.int64)
    return least, np.ceil(np.log2(means + reach + 1 - least)).astype(np.int64)


@compiled
def poisson_tables(means: Floats, least: Ints, bits: Ints, starts: Ints) -> tuple[Ints, Floats]:
    """Alias tables that 16 random bits r nearly always settle. The top `bits` of r are the slot.

    An entry is the r below which the slot gives itself, and what it gives above that. At that r
    itself, it gives itself with the chance in the second array.
    """
    entries, rest = np.empty((starts[-1], 2), np.uint16), np.empty(starts[-1])
    for table, mean in enumerate(means):
        keep, width = np.ones(1 << bits[table]), 1 << (16 - bits[table])
        for k in range(1, len(keep)):
            keep[k] = keep[k - 1] * mean / (least[table] + k)
        other = _aliases(keep)
        for slot in range(len(keep)):
            whole, place = min(int(keep[slot] * width), width - 1), starts[table] + slot
            entries[place, 0], entries[place, 1] = slot * width + whole, other[slot]
            rest[place] = keep[slot] * width - whole
    return entries, rest


@compiled
def _poissons(state: Any, layout: Ints, tables: Any, words: Any, out: Ints) -> tuple[Any, int]:
    """Fill `out` with independent Poisson counts, and give their total."""
    (entries, rest), randoms, total = tables, words.view(np.uint16), 0
    for j in range(len(out) // 4 + 1):
        state, words[j] = _word(state)
    for i in range(len(out)):
        r = randoms[i]
        slot = _U(r) >> _U(layout[i, 1])
        place = _U(layout[i, 0]) + slot
        edge, other = entries[place, 0], entries[place, 1]
        own = r < edge
        if r == edge:
            state, u = _uniform(state)
            own = u < rest[place]
        # Arithmetic, since a branch here would be mispredicted half the time.
        count = np.int64(layout[i, 2]) + other + own * (np.int64(slot) - other)
        out[i] = count
        total += int(count)
    return state, total


@compiled
def by_poissons(
    seed: Any, size: int, layout: Ints, tables: Any, keep: Floats, cells: Ints, repeats: int
) -> Ints:
    """Independent Poisson counts are multinomial given their total. So those that total at most
    `size`, topped up with single draws, are a multinomial sample of exactly `size`.

    `layout` has each cell's first entry, its 16 - `bits`, and its least count.
    """
    state, n = (seed[0], seed[1], seed[2], seed[3]), len(layout)
    counts, words = np.empty((repeats, n), np.int64), np.empty(_TILE // 4 + 1, np.uint64)
    # With many cells, several samples use each stretch of the tables while it is in the cache.
    totals, done = np.empty(32 if n > _TILE else 1, np.int64), 0
    while done < repeats:
        first, rows = done, min(len(totals), repeats - done)
        totals[:] = 0
        for start in range(0, n, _TILE):
            for j in range(rows):
                out = counts[first + j, start : start + _TILE]
                state, total = _poissons(state, layout[start:], tables, words, out)
                totals[j] += total
        for j in range(rows):
            if totals[j] <= size:
                if done < first + j:
                    counts[done] = counts[first + j]
                state = _scatter(state, size - totals[j], keep, cells, counts[done])
                done += 1
    return counts
