"""One or two groups on evenly spaced values from 0 to 1, drawn with or without replacement."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from pacgym.arrays import Array, Floats, Ints, Rng
from pacgym.errors import InputError
from pacgym.populations.base import Draws, Family, Population, Sample, frozen
from pacgym.populations.categorical import Categorical


def spaced(n: int) -> Floats:
    return np.arange(n) / (n - 1)


class Urns(Population):
    """`masses` is (groups, values). A group of `members` is drawn without replacement."""

    def __init__(self, name: str, masses: ArrayLike, members: int = 0) -> None:
        self.masses = frozen([Categorical(name, each).masses for each in np.atleast_2d(masses)])
        self.name, self.members, self.values = name, members, spaced(self.masses.shape[1])
        self.means: Floats = self.masses @ self.values
        self._urns = np.rint(self.masses * members).astype(np.int64)
        if np.abs(self._urns - self.masses * members).max() > 1e-6:
            raise InputError(f"{name}: its masses are not whole shares of {members:,} members")
        self._signs, gaps = np.array([1, -1][: len(self.masses)]), self.values - self.means[:, None]
        self.deviation = math.sqrt((self.masses * gaps**2).sum() + 1e-30)
        """Of a row or, with two groups, of the difference between a row of each."""
        skew = self._signs @ (self.masses * gaps**3).sum(axis=1) / self.deviation**3
        self.bias = float(np.clip(0.5 - skew / math.hypot(skew, 2) / 2, 1e-12, 1 - 1e-12))
        """That of the coin which is as skewed. Any two values are that coin, on another scale."""

    def surplus(self, counts: Ints) -> Floats:
        """How many heads more than expected that coin has, if it is as far out as each sample."""
        gaps = (counts @ self.values - counts.sum(axis=2) * self.means) @ self._signs
        return gaps / self.deviation * math.sqrt(self.bias * (1 - self.bias))

    def sample(self, size: int, trials: int, rng: Rng) -> Sample:
        if self.members:
            urns = np.tile(self._urns, (trials, 1, 1))
            return Sample(_Counts(drawn(urns, size, rng), trials, size, rng))
        counts = rng.multinomial(size, self.masses, (trials, len(self.masses)))
        return Sample(_Counts(counts, trials, size, rng))

    def arrays(self) -> dict[str, Floats]:
        return {"masses": self.masses}


class _Counts(Draws):
    def counts(self, partition: None, blocks: int, index: Ints) -> Ints:
        """A block for each group."""
        return self.source[index]


def drawn(counts: Ints, size: Ints | int, rng: Rng) -> Ints:
    """The counts of `size` draws without replacement from each urn along the last axis."""
    found, rest = np.zeros_like(counts), counts.sum(axis=-1)
    for value in range(counts.shape[-1]):
        rest = rest - counts[..., value]
        found[..., value] = rng.hypergeometric(counts[..., value], rest, size)
        size = size - found[..., value]
    return found


def shuffled(counts: Ints, rng: Rng) -> Array:
    """Along the last axis, the place of each row's value, in random order. Totals are equal."""
    places = np.broadcast_to(np.arange(counts.shape[-1], dtype=np.int16), counts.shape)
    return rng.permuted(places.repeat(counts.ravel()).reshape(*counts.shape[:-1], -1), axis=-1)


def with_mean(masses: Floats, mean: float) -> Floats:
    """The masses below and above `mean`, each scaled so that they balance there.

    Where one side has none, the value at its end gets them.
    """
    masses, gaps = masses.copy(), spaced(len(masses)) - mean
    masses[[0, -1]] += 1e-100
    below, above = masses @ (-gaps).clip(0), masses @ gaps.clip(0)
    masses *= np.choose(np.sign(gaps).astype(int) + 1, [above, (above + below) / 2, below])
    return np.where(masses > 1e-50 * masses.sum(), masses / masses.sum(), 0)


def _family(
    name: str, summary: str, weights: Callable[..., Floats], *shape: float
) -> Family[Categorical]:
    def make(label: str, n: int, epsilon: float, shape: tuple[float, ...]) -> Categorical:
        found = weights(spaced(n), *shape)
        return Categorical(label, found / found.sum())

    return Family(name, summary, make, shape)


COIN = _family(
    "coin", "only 0 and 1, at a bias", lambda x, p: (x == 0) * (1 - p) + (x == 1) * p, 0.5
)
FAMILIES = (
    COIN,
    _family(
        "bell", "a normal curve, by its peak", lambda x, peak: np.exp(-20 * (x - peak) ** 2), 0.5
    ),
    _family("skewed", "masses that fall at a rate", lambda x, rate: np.exp(-20 * rate * x), 0.3),
)
