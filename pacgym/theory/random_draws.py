"""Random numbers for compiled loops: uniform ones, and draws from alias tables.

Their bits come from xoshiro256++ (Blackman and Vigna), seeded from the caller's generator. Its
state stays in registers, which makes a word several times cheaper than one from numpy.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pacgym.arrays import Floats, Rng
from pacgym.theory.jit import compiled, inlined

_U = np.uint64

State: TypeAlias = tuple[np.uint64, ...]
"""The generator's four words, which are not all 0."""
Words: TypeAlias = NDArray[np.uint64]


def seeded(rng: Rng) -> State:
    return tuple(rng.bit_generator.random_raw(4) | 1)


@inlined
def _word(state: State) -> tuple[State, np.uint64]:
    a, b, c, d = state
    total = a + d
    word = ((total << _U(23)) | (total >> _U(41))) + a
    c, d = c ^ a, d ^ b
    return (a ^ d, b ^ c, c ^ (b << _U(17)), (d << _U(45)) | (d >> _U(19))), word


@inlined
def uniform(state: State) -> tuple[State, float]:
    state, word = _word(state)
    return state, np.int64(word >> _U(11)) * 2.0**-53


@compiled
def alias_table(weights: Floats) -> Words:
    """Walker's method, with a word for each of 2^b slots.

    Its low b bits are the slot's alias, and the others are the chance that the slot gives itself.
    """
    slots, large = 1 << math.ceil(math.log2(len(weights))), 0
    keep, table = np.zeros(slots), np.arange(slots, dtype=_U)
    unit = slots / weights.sum()
    for slot, weight in enumerate(weights):
        keep[slot] = max(weight * unit, 0.0)
    for slot in range(slots):
        # A slot that fell below 1 after its turn had passed is filled at once.
        small = slot
        while small <= slot and keep[small] < 1:
            while large < slots and keep[large] < 1:
                large += 1
            if large == slots:
                return table
            table[small] = _U(keep[small] * 2.0**64) & ~_U(slots - 1) | _U(large)
            keep[large] -= 1 - keep[small]
            small = large
    return table


@inlined
def look_up(state: State, table: Words, start: int, mask: int) -> tuple[State, np.uint64]:
    """A draw from the alias table that runs from `start` to `start + mask`."""
    state, word = _word(state)
    slot = word & _U(mask)
    entry = table[_U(start) + slot]
    return state, slot if word | _U(mask) < entry else entry & _U(mask)
