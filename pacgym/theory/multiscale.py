"""The test of `multiscale`: a table of k cells on a line, tested at every scale at once.

docs/multiscale.md has the proof, and the symbols.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pacgym.arrays import Floats, Ints
from pacgym.theory.identity import SharpTest
from pacgym.theory.numerics import least

# Any positive values give true bounds, and these keep the budget low.
_POWER, _PENALTY, _MASS_WEIGHT = 3 / 4, 1 / 6, 3 / 2
# The honest claim's D² as a share of `far`.
_NEAR = 0.02


@dataclass(frozen=True)
class Spectrum:
    """The weights that define the distance D between two tables of k cells."""

    gains: Floats
    """λ, for each of the k frequencies of the cells' gains."""
    mass: float
    """w, for the cells' masses."""
    dual: float
    """C. Lumping aside, the square of a lie's harm is at most C D²."""

    @classmethod
    def of(cls, k: int, d: int) -> "Spectrum":
        run = k / (2 * d)
        shifts = np.arange(1, int(run) + 1)
        penalties = _PENALTY * run**_POWER / shifts ** (1 + _POWER)
        roughness = penalties.sum() - np.fft.fft(np.append(0, penalties), k).real
        mass = _MASS_WEIGHT / run**_POWER
        return cls(1 / (1 + roughness), mass, float(1 + (2 * penalties @ shifts + 1 / mass) / run))

    @cached_property
    def noise(self) -> float:
        """B."""
        return float(np.square(self.gains + self.mass).sum())

    def embed(self, table: Floats) -> Floats:
        """Flattened tables along the last axis, as vectors whose Euclidean distance is D."""
        zeros, ones, k = table[..., ::2], table[..., 1::2], len(self.gains)
        waves = np.fft.fft(ones - zeros)
        # Hartley's transform: λ is the same at f and k - f, so it has the norm of Fourier's.
        gains = (waves.real - waves.imag) * np.sqrt(self.gains)
        return np.concatenate([gains, (ones + zeros) * math.sqrt(self.mass * k)], axis=-1)

    def statistic(self, claim: Floats, counts: Ints) -> Floats:
        """U, the unbiased estimate of D², along the last axis."""
        samples = counts.sum(axis=-1)
        mean = self.embed(counts / samples[..., None])
        gap = mean - self.embed(claim)
        spread = self.gains.sum() + self.mass * len(self.gains) - np.vecdot(mean, mean)
        return np.vecdot(gap, gap) - spread / (samples - 1)

    def honest_distance(self, share: int, nats: float) -> float:
        """D of an honest table with `share` samples to a cell, but for a chance of 2 exp(-nats)."""
        k = len(self.gains)
        x = 2 * (1 + math.sqrt(nats / k)) ** 2 / share
        masses = math.sqrt(1 + self.mass) * (math.sqrt(x) + x * math.sqrt(k))
        labels = (math.sqrt(self.gains.sum()) + math.sqrt(2 * nats)) / math.sqrt(share * k)
        return masses + labels + 2 / share


@dataclass(frozen=True)
class MultiscaleTest(SharpTest):
    """Rejects a table that misjudges the gap between two unions of d intervals by `distance`."""

    d: int = field(kw_only=True)
    accepts_whole = True

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.cells // 2, self.d)

    @property
    def near(self) -> float:
        return _NEAR * self.far

    @property
    def far(self) -> float:
        return self.distance**2 / self.spectrum.dual

    def _variance(self, d_squared: Floats, along: float, rest: Floats, samples: int) -> Floats:
        """Lemma 3, for a lie that is `along` times the vector u, plus one of length `rest`."""
        noise, mass = self.spectrum.noise, self.spectrum.mass
        uneven = noise * d_squared / mass
        single = (along + rest * np.sqrt(1 + mass + np.sqrt(uneven))) ** 2
        return 4 * single / samples + 2 * (noise + uneven) / (samples * (samples - 1.0))

    def variance(self, d_squared: float, samples: int) -> float:
        return float(self._variance(np.array(d_squared), 0, np.sqrt(d_squared), samples))

    def far_variance(self, y: Floats, samples: int) -> Floats:
        return self._variance(self.far + y**2, self.distance / self.spectrum.dual, y, samples)

    def honest_failure(self, samples: int) -> float:
        """A bound on the chance that the honest table from so many samples is not near."""
        share = 2 * samples // self.cells
        nats = least(
            lambda n: not share or self.spectrum.honest_distance(share, n) ** 2 > self.near
        )
        return min(1.0, 2 * math.exp(1 - nats))
