"""Populations whose label is 1 exactly inside one interval."""

import numpy as np
from numpy.typing import ArrayLike

from pacgym.arrays import Floats, Ints, Rng
from pacgym.errors import InputError
from pacgym.populations.base import Draws, Sample
from pacgym.populations.line import Line


class Concept(Line):
    def __init__(self, name: str, left: ArrayLike, right: ArrayLike, masses: ArrayLike) -> None:
        super().__init__(name, left, right, masses)
        if self.least_loss(1) > 0:
            raise InputError(f"{name}: the points of label 1 are not exactly those of one interval")
        if self.grain > 1e-12:
            raise InputError(f"{name} has a piece too narrow for float64: shift or rescale x")

    def sample(self, size: int, trials: int, rng: Rng) -> Sample:
        return SpanSample(_SpanDraws(self, trials, size, rng))


class SpanSample(Sample):
    """A sample known by its number of each label, and by its outermost positive points."""

    _draws: "_SpanDraws"

    def span(self) -> Floats:
        """(trials, 2): the least and the greatest x with label 1, or NaN if there is none."""
        return self._draws.spans[self._index]


class _SpanDraws(Draws[Concept]):
    def __init__(self, concept: Concept, number: int, size: int, rng: Rng) -> None:
        super().__init__(concept, number, size, rng)
        zeros, ones = concept.masses.T
        before, mass = zeros[: np.argmax(ones > 0)].sum(), ones.sum()
        self._hits = hits = rng.binomial(size, min(mass, 1), number)
        # The greatest of N uniform points is Beta(N, 1), and the others are uniform below it.
        last = rng.beta(np.maximum(hits, 1), 1)
        first = last * np.where(hits > 1, rng.beta(1, np.maximum(hits - 1, 1)), 1)
        # Rounding must not carry a point out of the target, or onto a point mass at its edge.
        inside = np.stack([first, last], axis=1).clip(1e-12, 1 - 1e-12)
        left, right = concept.left[ones > 0], concept.right[ones > 0]
        ends = np.nextafter(left[:1], right[:1]), np.nextafter(right[-1:], left[-1:])
        x = concept.quantiles(before + mass * inside)[0].x
        self.spans = np.where(hits[:, None] > 0, x.clip(*ends) if mass else x, np.nan)

    def counts(self, partition: None, blocks: int, index: Ints) -> Ints:
        return np.stack([self.size - self._hits, self._hits], axis=1)[index, None]
