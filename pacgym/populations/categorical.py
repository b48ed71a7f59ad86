"""Populations on finitely many cells."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial, singledispatch
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pacgym import limits
from pacgym.arrays import Floats, Ints, Rng
from pacgym.errors import InputError
from pacgym.populations.base import OWN_SAMPLE, Draws, Population, Sample, frozen
from pacgym.populations.extremes import varied_masses
from pacgym.populations.sampling import Sampler, multinomial, sampler
from pacgym.theory.marginals import Cells

SUM_TOLERANCE = 1e-6
"""How far from its total a vector of masses may add up: float32 rounding passes."""


class Finite(Population):
    """A sample falls in cell i with chance `masses[i]`. A partition of None keeps them apart."""

    masses: Floats

    @cached_property
    def sampler(self) -> Callable[[int], Sampler]:
        """From a size. A sampler's tables are worth keeping, but not worth copying."""
        return lru_cache(maxsize=4)(partial(sampler, masses=self.masses))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "sampler"}

    def parts(self, partition: Ints) -> Cells:
        """By default a partition gives each cell's part, as (n,) or (trials, n)."""
        return _parts(partition)

    def sample(self, size: int, trials: int, rng: Rng) -> Sample:
        return Sample(FiniteDraws(self, trials, size, rng))

    def cell_masses(self, partition: Ints | None) -> Floats:
        return self.masses if partition is None else self.parts(partition).totals(self.masses)


class Categorical(Finite):
    """A distribution on cells 0 to n - 1, with probabilities `masses`."""

    def __init__(self, name: str, masses: ArrayLike) -> None:
        vector = np.asarray(masses)
        if vector.ndim != 1 or vector.dtype.kind not in "fiu":
            raise InputError(
                f"{name}: a population is a vector of numbers, "
                f"not an array of {vector.dtype} with shape {vector.shape}"
            )
        limits.whole(f"{name}: the number of cells", len(vector), 2, limits.CELLS)
        vector = vector.astype(np.float64)
        if (bad := np.flatnonzero(~((vector >= 0) & (vector <= 1 + SUM_TOLERANCE)))).size:
            raise InputError(f"{name}: entry {bad[0]} is {vector[bad[0]]:g}, not a probability")
        if abs((total := vector.sum()) - 1) > SUM_TOLERANCE:
            raise InputError(f"{name}: the probabilities add up to {total:.9g}, not 1")
        self.name = name
        # A stored population must come back bit for bit, so rounding alone is left as it is.
        self.masses = frozen(vector if abs(total - 1) < 1e-14 else vector / total)

    def estimate(self, size: int, rng: Rng) -> "Categorical":
        return Categorical(OWN_SAMPLE, multinomial(size, self.masses[None], 1, rng)[0] / size)

    def arrays(self) -> dict[str, Floats]:
        return {"masses": self.masses}

    def varied(self, name: str, rng: Rng, *, far: bool) -> Self:
        return self.from_arrays(
            name, self.arrays() | {"masses": varied_masses(self.masses, rng, far=far)}
        )


class FiniteDraws(Draws[Finite]):
    _counts: Ints | None = None

    def _drawn(self, size: int, samples: int) -> Ints:
        return self.source.sampler(size)(samples, self.rng)

    def counts(self, partition: Ints | None, blocks: int, index: Ints) -> Ints:
        if self._counts is None:
            drawn = self._drawn(self.size // blocks, self.number * blocks)
            self._counts = drawn.reshape(self.number, blocks, -1)
        if self._counts.shape[1] != blocks:
            raise ValueError("a sample keeps the number of blocks that it was first asked for")
        # To leave out the copy is a large part of the speed of independent trials.
        whole = np.array_equal(index, np.arange(self.number))
        counts = self._counts if whole else self._counts[index]
        return counts if partition is None else self.source.parts(partition).counts(counts)


class _ExpectedDraws(FiniteDraws):
    noiseless = True

    def _drawn(self, size: int, samples: int) -> Ints:
        totals = np.rint(self.source.masses.cumsum() * size).astype(np.int64)
        return np.tile(np.diff(totals, prepend=0), (samples, 1))


def without_noise(sample: Sample) -> Sample:
    """One with the expected counts, rounded, if it is a sample of cells. It is for a search."""
    if not isinstance(draws := vars(sample).get("_draws"), FiniteDraws):
        return sample
    return type(sample)(_ExpectedDraws(draws.source, 1, draws.size, draws.rng))


@singledispatch
def merged(counts: Ints, parts: Ints) -> Ints:
    """The counts after cell i has gone to cell `parts[i]`, or in trial t to `parts[t, i]`.

    A verifier that merges cells by this function before it tests them keeps its `--tail`.
    """
    return _parts(parts).counts(counts)


def _parts(parts: Ints) -> Cells:
    return Cells(np.asarray(parts), np.max(parts) + 1)


def merged_masses(masses: Floats, parts: Ints) -> Floats:
    """As `merged`, for the masses of one trial."""
    return np.bincount(np.ravel(parts), masses).astype(np.float64)


def padded(counts: Ints, cells: int) -> Ints:
    """With empty cells added at the end, for parts that no cell of the population fell in."""
    found = np.zeros((*counts.shape[:2], cells), dtype=counts.dtype)
    found[..., : counts.shape[2]] = counts
    return found
