"""The stated limits. Input past one is refused before any work is done."""

import math
from numbers import Integral, Real

from pacgym.errors import InputError

CELLS = 10**6
VERIFIER_SAMPLES = 10**13
PROVER_SAMPLES = 10**15
TRIALS = 10**9
TAIL_SAMPLES = 10**10
TAIL_ENTRIES = 2**25
ATTEMPTS = 1_000
LINE_SAMPLES = 10**6
ROWS = 10**7
LOOKED_ROWS = 10**6
MEMBERS = 10**8
LEAST_EPSILON = 1e-4
LEAST_DELTA = 1e-12
QUERY_DOMAIN = 1_024
VERTICES = 3_000
TABLE_BYTES = 2**30
TABLE_ROWS = 10**12
CLAIM_BYTES = 2**26
STORED_BYTES = 2**28
STUDY_BYTES = 2**20
STUDY_CELLS = 10**4
BENCH_SEEDS = 100


def whole(name: str, value: object, least: int, most: int) -> int:
    """`value` as an int, if it is a whole number from `least` to `most`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        raise InputError(f"{name} must be from {least:,} to {most:,}, not {int(value):,}")
    return int(value)


def finite(name: str, value: object) -> float:
    """`value` as a float, if it is a finite number."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def fraction(name: str, value: object, least: float) -> float:
    """`value` as a float, if it is at least `least` and below 1."""
    number = finite(name, value)
    if not least <= number < 1:
        raise InputError(f"{name} must be at least {least:g} and below 1, not {number:g}")
    return number
