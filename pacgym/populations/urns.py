"""One or two groups on evenly spaced values from 0 to 1, drawn with or without replacement."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pacgym.arrays import Array, Floats, Ints, Rng
from pacgym.errors import InputError
from pacgym.populations.base import Draws, Population, Sample, frozen
from pacgym.populations.categorical import Categorical
from pacgym.populations.families import weighted


def spaced(n: int) -> Floats:
    return np.arange(n) / (n - 1)


class Urns(Population):
    """`masses` is (groups, values). A group of `members` is drawn without replacement."""

    def __init__(self, name: str, masses: ArrayLike, members: int = 0) -> None:
        self.masses = frozen([Categorical(name, each).masses for each in np.atleast_2d(masses)])
        self.name, self.members, self.values = name, members, spaced(self.masses.shape[1])
        self.counts = np.rint(self.masses * members).astype(np.int64)
        if np.abs(self.counts - self.masses * members).max() > 1e-6:
            raise InputError(f"{name}: its masses are not whole shares of {members:,} members")
        if members:
            self.masses = frozen(self.counts / members)
        self.means: Floats = self.masses @ self.values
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
        return Sample(_UrnDraws(self, trials, size, rng))

    def arrays(self) -> dict[str, Floats]:
        return {"masses": self.masses}


class _UrnDraws(Draws[Urns]):
    @cached_property
    def _counts(self) -> Ints:
        urns = self.source
        if urns.members:
            return drawn(np.tile(urns.counts, (self.number, 1, 1)), self.size, self.rng)
        return self.rng.multinomial(self.size, urns.masses, (self.number, len(urns.masses)))

    def counts(self, partition: None, blocks: int, index: Ints) -> Ints:
        """A block for each group."""
        return self._counts[index]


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


COIN = weighted(
    "coin", "only 0 and 1, at a bias", lambda n, p: np.r_[1 - p, np.zeros(n - 2), p], 0.5
)
FAMILIES = (
    COIN,
    weighted(
        "bell",
        "a normal curve, by its peak",
        lambda n, peak: np.exp(-20 * (spaced(n) - peak) ** 2),
        0.5,
    ),
    weighted(
        "skewed", "masses that fall at a rate", lambda n, rate: np.exp(-20 * rate * spaced(n)), 0.3
    ),
)
