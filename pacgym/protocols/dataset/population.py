"""The real table: from a file, or built in."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Self

import numpy as np

from pacgym import limits
from pacgym.arrays import Floats, Rng
from pacgym.errors import InputError
from pacgym.populations.base import OWN_SAMPLE, Family
from pacgym.populations.extremes import varied_masses
from pacgym.populations.records import Records, Rows
from pacgym.populations.sampling import multinomial
from pacgym.protocols.dataset.settings import BUILT_IN_COLUMNS, DatasetSettings
from pacgym.protocols.shared.frames import read_frame
from pacgym.tables.source import Source, shown
from pacgym.theory.marginals import Codes
from pacgym.values import Values


class RealTable(Records):
    def estimate(self, size: int, rng: Rng) -> "RealTable":
        counts = multinomial(size, self.masses[None], 1, rng)[0]
        if len(counts) == np.prod(self.rows.kinds, dtype=float):  # All rows, so no secret.
            return RealTable(OWN_SAMPLE, self.rows, counts)
        seen = np.flatnonzero(counts)
        # A population has at least two rows.
        kept = np.resize(seen, max(2, len(seen)))
        return RealTable(OWN_SAMPLE, replace(self.rows, codes=self.rows.codes[kept]), counts[kept])

    def varied(self, name: str, rng: Rng, *, far: bool) -> Self:
        return type(self)(name, self.rows, varied_masses(self.masses, rng, far=far))


def read_real(source: Source, settings: DatasetSettings) -> RealTable:
    frame = read_frame(source, settings, settings.columns or (), settings.columns is None)
    for name, values in zip(frame.rows.columns, frame.rows.values, strict=True):
        if settings.loss == "kolmogorov" and values.numbers is None:
            raise InputError(
                f"{shown(source)}, column {name!r}: --loss kolmogorov needs numbers, times or "
                "ordered categories, and these values have no order. Save amounts as 950 and "
                "dates as 2024-01-31, leave the column out of --columns, or choose another --loss"
            )
    real = RealTable(frame.name, frame.rows, frame.weights)
    real.warnings = frame.warnings
    return real


def every_row(kinds: list[int]) -> Codes:
    """In lexicographic order."""
    strides = np.cumprod([1, *kinds[:0:-1]])[::-1]
    return (np.arange(np.prod(kinds))[:, None] // strides % kinds).astype(np.int32)


@lru_cache(maxsize=4)
def _grid(n: int) -> Rows:
    limits.whole("n", n, 2, 100)  # It is None beside a table of the user's.
    return Rows(BUILT_IN_COLUMNS, (Values(np.arange(n)),) * 3, every_row([n] * 3))


def _family(
    name: str, summary: str, weigh: Callable[..., Floats], shape: tuple[float, ...]
) -> Family[RealTable]:
    def make(label: str, n: int, epsilon: float, shape: tuple[float, ...]) -> RealTable:
        return RealTable(label, _grid(n), weigh(_grid(n).codes, n, *shape))

    return Family(name, summary, make, shape)


def _independent(codes: Codes, n: int, skew: float) -> Floats:
    return ((codes + 1.0) ** (-2 * skew)).prod(axis=1)


def _linked(codes: Codes, n: int, strength: float, skew: float) -> Floats:
    steps = np.abs(np.diff(codes, axis=1)).sum(axis=1) / (n - 1)
    return np.exp(-10 * strength * steps) * _independent(codes, n, skew / 2)


def _scattered(codes: Codes, n: int, share: float, spread: float) -> Floats:
    rng = np.random.default_rng(0)
    used = rng.permutation(len(codes)) < max(2, len(codes) * 0.05**share)
    return np.exp(2 * spread * rng.standard_normal(len(codes))) * used


FAMILIES = (
    _family("linked", "each column tends to be near the one before", _linked, (0.5, 0.5)),
    _family("independent", "no column tells anything of another", _independent, (0.0,)),
    _family("scattered", "a fifth of the rows occur, some far more often", _scattered, (0.5, 0.5)),
)
