"""Populations on finitely many cells."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from pacgym import limits
from pacgym.arrays import Floats, Ints, Rng
from pacgym.errors import InputError
from pacgym.populations.base import Draws, Population, Sample, frozen
from pacgym.populations.sampling import sampler

SUM_TOLERANCE = 1e-6
"""How far from its total a vector of masses may add up: float32 rounding passes."""


class Categorical(Population):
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
        self._sampler = lru_cache(maxsize=4)(partial(sampler, masses=self.masses))

    def __reduce__(self) -> tuple[type["Categorical"], tuple[object, ...]]:
        return Categorical, (self.name, self.masses)

    def sample(self, size: int, trials: int, rng: Rng) -> Sample:
        return Sample(_CategoricalDraws(self._sampler, trials, size, rng))

    def arrays(self) -> dict[str, Floats]:
        return {"masses": self.masses}


class _CategoricalDraws(Draws):
    """A partition gives each cell's part, (n,) or (trials, n); None keeps the cells apart."""

    def __init__(
        self, sampler: Callable[[int], Callable[[int, Rng], Ints]], number: int, size: int, rng: Rng
    ) -> None:
        super().__init__(number, size, rng)
        self._sampler = sampler
        self._counts: Ints | None = None

    def counts(self, partition: Ints | None, blocks: int, index: Ints) -> Ints:
        if self._counts is None:
            drawn = self._sampler(self.size // blocks)(self.number * blocks, self.rng)
            self._counts = drawn.reshape(self.number, blocks, -1)
        if self._counts.shape[1] != blocks:
            raise ValueError("a sample keeps the number of blocks that it was first asked for")
        in_order = len(index) == self.number and (index[:-1] < index[1:]).all()
        counts = self._counts if in_order else self._counts[index]
        if partition is None:
            return counts
        merged = np.zeros((len(index), blocks, partition.max() + 1), dtype=np.int64)
        trial, block = np.ogrid[: len(index), :blocks]
        np.add.at(merged, (trial[..., None], block[..., None], partition[..., None, :]), counts)
        return merged
