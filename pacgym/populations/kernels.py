"""Compiled samplers. Each is exact in distribution, up to the rounding of float64.

They draw bits from xoshiro256++ (Blackman and Vigna), seeded from the caller's generator: its state
stays in registers, which makes a word several times cheaper than one from numpy.
"""

import math
from typing import TypeAlias

import numpy as np

from pacgym.arrays import Floats, Ints
from pacgym.theory.jit import compiled, inlined
from pacgym.theory.numerics import aliases

_U = np.uint64
# So many entries of each working array stay in the first cache.
_TILE = 1024

State: TypeAlias = tuple[np.uint64, ...]
"""The generator's four words, which are not all 0."""
Tables: TypeAlias = tuple[Ints, Floats]


@inlined
def _word(state: State) -> tuple[State, np.uint64]:
    a, b, c, d = state
    total = a + d
    word = ((total << _U(23)) | (total >> _U(41))) + a
    c, d = c ^ a, d ^ b
    return (a ^ d, b ^ c, c ^ (b << _U(17)), (d << _U(45)) | (d >> _U(19))), word


@inlined
def _uniform(state: State) -> tuple[State, float]:
    state, word = _word(state)
    return state, np.int64(word >> _U(11)) * 2.0**-53


@compiled
def _stirling_error(x: float) -> float:
    """ln x! less its Stirling approximation about x + 1."""
    y = x + 1
    if x < 30:
        return math.lgamma(y) - (x + 0.5) * math.log(y) + y - math.log(2 * math.pi) / 2
    return (1 / 12 - (1 / 360 - 1 / 1260 / (y * y)) / (y * y)) / y


@compiled
def _log_ratio(n: float, p: float, k: float) -> float:
    """ln P(k)/P(mode) of a binomial, in a form that keeps its digits at n = 10^15."""
    mode = np.floor((n + 1) * p)
    gap = k - mode
    return (
        (mode + 0.5) * math.log1p(-gap / (k + 1))
        + (n - mode + 0.5) * math.log1p(gap / (n - k + 1))
        + gap * math.log(p / (1 - p) * (n - k + 1) / (k + 1))
        + _stirling_error(mode)
        + _stirling_error(n - mode)
        - _stirling_error(k)
        - _stirling_error(n - k)
    )


@inlined
def _stands(n: float, p: float, k: float, height: float) -> bool:
    """Whether the height is at most P(k)/P(mode).

    Kachitvichyanukul and Schmeiser's bound on the normal curve's error nearly always settles it.
    """
    gap, unit, level = abs(k - np.floor((n + 1) * p)), 1 / (n * p * (1 - p)), math.log(height)
    room = -gap * gap * unit / 2 - level
    error = gap * unit * ((gap * (gap / 3 + 0.625) + 1 / 6) * unit + 0.5)
    if (gap + 1) * unit < 0.5 and abs(room) > error:
        return room > 0
    return 0 <= k <= n and level <= _log_ratio(n, p, k)


@inlined
def _proposal(n: float, p: float, u: float, v: float) -> tuple[float, float]:
    """Hörmann's transformed rejection (BTRS), for np ≥ 10 and p ≤ ½, from two uniforms.

    It gives a count k and a height. The count stands if the height is at most P(k)/P(mode).
    """
    spread = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    edge = 0.5 - abs(u - 0.5)
    k = np.floor((2 * a / edge + b) * (u - 0.5) + n * p + 0.5)
    height = v * (2.83 * b + 5.1) * spread * edge * edge / (b * (a + b * edge * edge))
    return k, 0.0 if (edge >= 0.07) & (v * b <= 0.92 * b - 4.2) else height


@inlined
def _by_inversion(state: State, n: float, p: float) -> tuple[State, float]:
    odds = p / (1 - p)
    while n * p > 0:
        state, u = _uniform(state)
        k, chance = 0.0, math.exp(n * math.log1p(-p))
        while u >= chance > 0:
            u, k = u - chance, k + 1
            chance *= odds * (n + 1 - k) / k
        if chance > 0:
            return state, k
    return state, 0.0


@compiled
def _binomials(state: State, n: Floats, p: Floats) -> tuple[State, Floats]:
    """A binomial for each n and p ≤ ½, which it overwrites.

    All that are still wanted are proposed together, in a loop that uses vector instructions.
    """
    out, u, v = np.empty_like(n), np.empty_like(n), np.empty_like(n)
    places, wanted = np.empty(len(n), np.uint32), 0
    for i in range(len(n)):
        if n[i] * p[i] < 10:
            state, out[i] = _by_inversion(state, n[i], p[i])
        else:
            n[_U(wanted)], p[_U(wanted)], places[_U(wanted)] = n[i], p[i], i
            wanted += 1
    while wanted:
        for i in range(wanted):
            state, u[i] = _uniform(state)
            state, v[i] = _uniform(state)
        for i in range(wanted):  # Now u becomes the count, and v the height.
            u[i], v[i] = _proposal(n[i], p[i], u[i], v[i])
        proposed, wanted = wanted, 0
        for i in range(proposed):
            out[places[i]] = u[i]
            if v[i] > 0 and not _stands(n[i], p[i], u[i], v[i]):
                n[wanted], p[wanted], places[wanted] = n[i], p[i], places[i]
                wanted += 1
    return state, out


@compiled
def _splits(masses: Floats) -> Floats:
    """For each cell c, the chance of the lesser side when c takes its share from c - 2^⌊log₂ c⌋.

    It is negative if that side is not c's. Both sides are sums, never differences: subtracting from
    1, as numpy does, would at 10^12 samples leave some over for a last cell of mass 0.
    """
    # A mass that is a difference may have been rounded to below 0.
    splits = np.maximum(masses, 0.0)
    for row in splits:
        half = 1 << 62
        for cell in range(len(row) - 1, 0, -1):
            while half > cell:
                half >>= 1
            stays, goes = row[cell - half], row[cell]
            row[cell - half] = total = stays + goes
            row[cell] = math.copysign(min(stays, goes) / total, stays - goes) if total else 0.0
    return splits


@compiled
def by_binomials(state: State, size: int, masses: Floats, counts: Ints) -> None:
    """Fill `counts` with equally many multinomial samples for each row of masses.

    A sample starts in cell 0. Each step splits every count in two, so its binomials are
    independent, and can be drawn together.
    """
    splits, (samples, n) = _splits(masses), counts.shape
    rows = 4 * _TILE // n + 1
    for first in range(0, samples, rows):
        batch = counts[first : first + rows]
        # These two run cell by cell, so that a step takes one stretch of them for the whole batch.
        sides, drawn = np.empty(batch.size), np.full(batch.size, float(size))
        done = len(batch)
        for j in range(done):
            split = splits[(first + j) * len(masses) // samples]
            for cell in range(n):
                sides[_U(cell * done + j)] = split[cell]
        while done < len(drawn):
            side, new = sides[done : 2 * done], drawn[done:]
            state, lesser = _binomials(state, drawn[: len(side)].copy(), np.abs(side))
            for i, count in enumerate(lesser):
                new[i] = drawn[i] - count if np.signbit(side[i]) else count
                drawn[i] -= new[i]
            done *= 2
        for j in range(len(batch)):
            for cell in range(n):
                batch[j, cell] = drawn[_U(cell * len(batch) + j)]


@compiled
def alias_table(masses: Floats) -> tuple[Floats, Ints]:
    """On the support alone: slot s gives cell `cells[s, u ≥ keep[s]]`."""
    support = np.flatnonzero(masses)
    keep = masses[support]
    return keep, np.stack((support, support[aliases(keep)]), axis=1).astype(np.int32)


@inlined
def _scatter(state: State, draws: int, keep: Floats, cells: Ints, counts: Ints) -> State:
    for _ in range(draws):
        state, u = _uniform(state)
        slot = np.uint32(u * len(keep))
        counts[np.uint32(cells[slot, np.uint8(u * len(keep) - slot >= keep[slot])])] += 1
    return state


@compiled
def by_aliases(state: State, size: int, keep: Floats, cells: Ints, counts: Ints) -> None:
    for row in range(len(counts)):
        counts[row] = 0
        state = _scatter(state, size, keep, cells, counts[row])


@compiled
def by_own_aliases(state: State, size: int, masses: Floats, counts: Ints) -> None:
    """As `by_aliases`, with a table for each row of masses."""
    for row in range(len(counts)):
        keep, cells = alias_table(masses[row])
        counts[row] = 0
        state = _scatter(state, size, keep, cells, counts[row])


def poisson_windows(means: Floats) -> tuple[Ints, Ints]:
    """The least count and the log₂ of a number of counts that leave out under 10^-20 of the law."""
    reach = 10 * np.sqrt(means) + 15
    least = np.maximum(means - reach, 0).astype(np.int64)
    return least, np.ceil(np.log2(means + reach + 1 - least)).astype(np.int64)


@compiled
def poisson_tables(means: Floats, least: Ints, bits: Ints, starts: Ints) -> Tables:
    """Alias tables that 16 random bits r nearly always settle. The top `bits` of r are the slot.

    An entry's low half is the r below which the slot gives itself, and its high half is what it
    gives above that. At that r itself, it gives itself with the chance in the second array.
    """
    entries, rest = np.empty(starts[-1], np.uint32), np.empty(starts[-1])
    for table, mean in enumerate(means):
        keep, width = np.ones(1 << bits[table]), 1 << (16 - bits[table])
        for k in range(1, len(keep)):
            keep[k] = keep[k - 1] * (mean / (least[table] + k))
        other = aliases(keep)
        for slot in range(len(keep)):
            whole, place = min(int(keep[slot] * width), width - 1), starts[table] + slot
            entries[place] = (other[slot] << 16) + slot * width + whole
            rest[place] = keep[slot] * width - whole
    return entries, rest


@inlined
def _poissons(
    state: State, layout: Ints, start: int, tables: Tables, work: tuple[Ints, ...], out: Ints
) -> tuple[State, int]:
    """Fill `out` with independent Poisson counts for the cells from `start`, and give their total.

    The look-ups have a loop of their own, so that the others can use vector instructions.
    """
    (entries, rest), (words, randoms, slots, found), total = tables, work, 0
    for j in range(len(out) // 4 + 1):
        state, words[j] = _word(state)
    for i in range(len(out)):
        slots[i] = randoms[i] >> (layout[1, _U(start + i)] & 15)
    for i in range(len(out)):
        place = layout[0, _U(start + i)] + slots[i]
        found[i] = entry = entries[place]
        if np.uint16(entry) == randoms[i]:
            state, u = _uniform(state)
            if u < rest[place]:
                found[i] = slots[i] << 16
    for i in range(len(out)):
        slot, other = slots[i], np.uint32(found[i] >> 16)
        chosen = slot if randoms[i] < np.uint16(found[i]) else other
        out[i] = count = np.int64(layout[2, _U(start + i)] + chosen)
        total += int(count)
    return state, total


@compiled
def by_poissons(
    state: State, size: int, layout: Ints, tables: Tables, keep: Floats, cells: Ints, counts: Ints
) -> None:
    """Independent Poisson counts are multinomial given their total. So those that total at most
    `size`, topped up with single draws, are a multinomial sample of exactly `size`.

    The rows of `layout` are each cell's first entry, its 16 - `bits`, and its least count.
    """
    repeats, n = counts.shape
    words = np.empty(_TILE // 4 + 1, np.uint64)
    work = words, words.view(np.uint16), np.empty(_TILE, np.uint32), np.empty(_TILE, np.uint32)
    # With many cells, several samples use each stretch of the tables while it is in the cache.
    totals, done = np.empty(32 if n > _TILE else 1, np.int64), 0
    while done < repeats:
        first, rows = done, min(len(totals), repeats - done)
        totals[:] = 0
        for start in range(0, n, _TILE):
            for j in range(rows):
                out = counts[first + j, start : start + _TILE]
                state, total = _poissons(state, layout, start, tables, work, out)
                totals[j] += total
        for j in range(rows):
            if totals[j] <= size:
                if done < first + j:
                    counts[done] = counts[first + j]
                state = _scatter(state, size - totals[j], keep, cells, counts[done])
                done += 1
