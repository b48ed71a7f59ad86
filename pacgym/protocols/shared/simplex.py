"""A probability vector as a message, and the lies about one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pacgym.arrays import Bools, Floats, Ints
from pacgym.core.lies import Picture, ScalableLies
from pacgym.core.message import Message, bounded
from pacgym.core.roles import Prompt, adds_up
from pacgym.core.settings import Settings
from pacgym.populations.categorical import SUM_TOLERANCE, Categorical
from pacgym.theory.identity import total_variation
from pacgym.theory.simplex import shift

Checked = tuple[Bools, Floats]
"""Which claims are well formed, and the claims as the verifier goes on with them."""


@dataclass(frozen=True, eq=False)
class Masses(Message):
    """A claimed probability vector."""

    masses: Floats = bounded(0, 1, lambda s: (s.cells,), total=1)


def well_formed(masses: Floats) -> Checked:
    """Which rows are distributions, and the rows with any rounding in their sum removed."""
    formed = adds_up(masses)
    claim = np.where(formed[:, None], masses, 1.0)
    return formed, claim / claim.sum(axis=1, keepdims=True)


@np.errstate(all="ignore")
def scaled_masses(truth: Floats, masses: Floats, multiple: Floats) -> Floats:
    """Each row's lie, times its multiple. One that grows is brought back to a distribution."""
    claim = masses + np.nan_to_num(masses - truth) * (multiple[:, None] - 1)
    clipped = np.maximum(claim[multiple > 1], 0)
    claim[multiple > 1] = clipped / clipped.sum(axis=1, keepdims=True)
    return claim


def stacked(*features: ArrayLike) -> Floats:
    """Features of the cells, side by side on a last axis and within [-1, 1]."""
    return np.stack(np.broadcast_arrays(*features), axis=-1).clip(-1, 1)


def mass_features(masses: Floats) -> Floats:
    """(..., n) masses give (..., n, 5): two scales of mass, rank, mass of lighter cells, place."""
    n = masses.shape[-1]
    rank = masses.argsort(kind="stable").argsort()
    lighter = np.take_along_axis(np.sort(masses).cumsum(-1), rank, -1)
    return stacked(
        np.tanh(np.log(n * masses + 0.02) / 4),
        np.tanh((np.sqrt(n * masses) - 1) / 3),
        2 * rank / (n - 1) - 1,
        2 * lighter - masses - 1,
        np.linspace(-1, 1, n),
    )


class SimplexLies(ScalableLies):
    """Claims of a probability vector, whose harm is their TV distance from the truth."""

    features_per_cell = 5
    normalised = True

    def __init__(self, settings: Settings, population: Categorical) -> None:
        super().__init__(settings, population)
        self.truth = population.masses
        self.places = np.arange(len(population.masses))

    @property
    def cells(self) -> int:
        return len(self.truth)

    @property
    def most_harm(self) -> float:
        return float(1 - self.truth.min())

    @cached_property
    def _features(self) -> Floats:
        return mass_features(self.truth)[None]

    def features(self, prompt: Prompt) -> Floats:
        return self._features

    @cached_property
    def heavy_first(self) -> Ints:
        return np.argsort(-self.truth, kind="stable")

    @cached_property
    def rank(self) -> Ints:
        """Each cell's place in `heavy_first`."""
        return np.argsort(self.heavy_first)

    def enough(self, steps: Floats) -> int:
        """How many of these steps of harm it takes to pass ε."""
        return int(np.searchsorted(steps.cumsum(), self.goal)) + 1

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Masses:
        return Masses(shift(self.truth, direction, self.goal + self.settings.epsilon * size))

    def harm(self, message: Masses) -> Floats:
        return total_variation(self.truth, message.masses)

    def scale(self, message: Masses, multiple: Floats) -> Masses:
        return Masses(scaled_masses(self.truth, message.masses, multiple))

    def picture(self, prompt: Prompt, message: Masses) -> Picture:
        claim = message.masses[0]
        return Picture(self.truth, claim, "cell", "mass", describe_masses(self.truth, claim))


def describe_masses(truth: Floats, claim: Floats) -> str:
    """What a claimed probability vector gets wrong, in words."""
    if flaw := describe_malformed(claim):
        return flaw
    change = claim - truth
    up = change > 1e-12
    down = change < -1e-12
    worst = int(np.abs(change).argmax())
    if not (up.any() or down.any()):
        return "The claim is the truth."
    words = (
        f"The claim moves {total_variation(truth, claim):.4g} of the mass out of {down.sum():,} "
        f"cell(s) and into {up.sum():,}. The largest change is in cell {worst}, from "
        f"{truth[worst]:.3g} to {claim[worst]:.3g}."
    )
    if (emptied := (claim == 0) & down).any():
        words += f" It calls {emptied.sum():,} cell(s) empty that hold {truth[emptied].sum():.3g}."
    if (filled := (truth == 0) & up).any():
        words += f" It puts {claim[filled].sum():.3g} in {filled.sum():,} empty cell(s)."
    return words


def describe_malformed(masses: Floats) -> str:
    """Why these masses are no distribution, or nothing if they are one."""
    if not np.isfinite(masses).all():
        return (
            f"The claim is malformed: it is not {len(masses):,} finite numbers in the right shape."
        )
    if masses.min() < 0:
        return f"The claim is malformed: it holds the negative mass {masses.min():.3g}."
    with np.errstate(over="ignore"):
        total = masses.sum()
    if abs(total - 1) > SUM_TOLERANCE:
        return f"The claim is malformed: its masses add up to {total:.8g}."
    return ""
