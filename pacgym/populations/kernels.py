"""Compiled samplers. Each is exact in distribution, up to the rounding of float64."""

import math

import numpy as np

from pacgym.arrays import Floats, Ints
from pacgym.theory.jit import compiled, inlined
from pacgym.theory.random_draws import State, Words, alias_table, look_up, uniform

_U = np.uint64
# So many binomials at a time stay in the first cache.
_BINOMIALS = 4096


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
def _accepts(n: float, p: float, k: float, height: float) -> bool:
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

    It gives a count k and a height. The count is accepted if the height is at most P(k)/P(mode).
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
        state, u = uniform(state)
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
            state, u[i] = uniform(state)
            state, v[i] = uniform(state)
        for i in range(wanted):  # Now u becomes the count, and v the height.
            u[i], v[i] = _proposal(n[i], p[i], u[i], v[i])
        proposed, wanted = wanted, 0
        for i in range(proposed):
            out[places[i]] = u[i]
            if v[i] > 0 and not _accepts(n[i], p[i], u[i], v[i]):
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
    rows = _BINOMIALS // n + 1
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
        for j, cell in np.ndindex(batch.shape):
            batch[j, cell] = drawn[_U(cell * len(batch) + j)]


@inlined
def _add_draws(state: State, draws: int, table: Words, counts: Ints) -> State:
    for _ in range(draws):
        state, cell = look_up(state, table, 0, len(table) - 1)
        counts[cell] += 1
    return state


@compiled
def by_aliases(state: State, size: int, table: Words, counts: Ints) -> None:
    for row in counts:
        row[:] = 0
        state = _add_draws(state, size, table, row)


@compiled
def by_own_aliases(state: State, size: int, masses: Floats, counts: Ints) -> None:
    """As `by_aliases`, with a table for each row of masses."""
    for j, row in enumerate(counts):
        row[:] = 0
        state = _add_draws(state, size, alias_table(masses[j]), row)


def poisson_windows(means: Floats) -> Ints:
    """For each mean: where its table starts, its slots less one, and the count of its first slot.

    A table leaves out under 10^-20 of its law.
    """
    reach = 10 * np.sqrt(means) + 15
    least = np.maximum(means - reach, 0) // 1
    slots = 2 ** np.ceil(np.log2(means + reach + 1 - least))
    return np.stack([slots.cumsum() - slots, slots - 1, least], axis=1).astype(np.int64)


@compiled
def poisson_tables(means: Floats, windows: Ints) -> Words:
    """Their alias tables, end to end."""
    tables = np.empty((windows[:, 1] + 1).sum(), _U)
    for place, (start, mask, least) in enumerate(windows):
        weights = np.ones(mask + 1)
        for k in range(mask):
            weights[k + 1] = weights[k] * means[place] / (least + k + 1)
        tables[start : start + mask + 1] = alias_table(weights)
    return tables


@compiled
def by_poissons(
    state: State, size: int, windows: Ints, tables: Words, rest: Words, whole: Words, counts: Ints
) -> None:
    """Independent Poisson counts are multinomial given their total. So those that total at most
    `size`, topped up with single draws from `whole`, are a multinomial sample of exactly `size`.

    A cell's table may have too small a mean. The last window is for the sum of what they lack, and
    single draws from `rest` share out its count.
    """
    start, mask, least = windows[-1]
    for row in counts:
        total = size + 1
        while total > size:
            state, slot = look_up(state, tables, start, mask)
            total = lacking = least + np.int64(slot)
            for i in range(len(row)):
                state, slot = look_up(state, tables, windows[i, 0], windows[i, 1])
                row[i] = windows[i, 2] + slot
                total += row[i]
        state = _add_draws(state, lacking, rest, row)
        state = _add_draws(state, size - total, whole, row)
