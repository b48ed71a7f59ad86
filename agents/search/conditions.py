"""A linear model of how changes to a lie move its harm and each of the verifier's conditions."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr

from pacgym.agents.search.target import Target
from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.populations.categorical import without_noise

_MOST_CONDITIONS = 300
# The cost of a condition is linear between these distances from failing, in deviations.
_KNOTS = np.array([-4.5, -3.5, -2.9, -2.3, -1.7, -1, 0, 1.5, 4, 8])


def cost(z: Floats) -> Floats:
    """-log of the chance that a condition holds, if its mean is z deviations past its limit."""
    return -log_ndtr(-z)


def has_conditions(target: Target) -> bool:
    return bool(target.one_message and target.space.scalable and target.has_margin)


class Expected:
    """The verifier on expected counts and fixed coins, where a small effect shows in one call."""

    def __init__(self, target: Target, size: int, rng: Rng) -> None:
        self._target, self._coins = target, int(rng.integers(2**63))
        self._sample = without_noise(target.population.sample(size, 1, rng))

    def excess(self, x: Floats) -> Floats:
        return self._target.excess_on(x, self._sample, self._coins)


class Model(NamedTuple):
    """The effects of giving each group each of its values. The first value is the present one."""

    z: Floats
    """(conditions,)"""
    effects: Floats
    """(groups, values, conditions), in deviations."""
    harms: Floats
    """(groups, values), in units of ε. It is far below 0 for a value that must not be chosen."""
    masses: Floats
    """(groups, values): the change in the message's total, if that is fixed."""
    missing: float
    """The harm that the present lie lacks."""
    places: Ints
    """Which of the verifier's conditions these are."""
    spread: Floats

    @classmethod
    def of(cls, found: Floats, real: Floats, noisy: Floats, masses: Floats) -> Self:
        """`found` has, for each group and value, the harm and then each condition's excess.

        The conditions' means are those of the rows of `real`, and their deviations of `noisy`.
        """
        known = np.isfinite(np.vstack([real, noisy, found[0, 0, 1:]])).all(axis=0)
        found, real, noisy = found[..., np.append(True, known)], real[:, known], noisy[:, known]
        usable = np.isfinite(found).all(axis=2, keepdims=True)
        harms, effects = np.split(np.where(usable, found - found[0, 0], 0), [1], axis=2)
        if (moved := masses != 0).any():
            # Restoring the total moves all other entries too. In a whole lie that cancels out.
            effects -= masses[..., None] * np.median(effects[moved] / masses[moved, None], axis=0)
        # A condition with no noise at all must still have a scale.
        least = 1e-3 * (np.abs(effects).max(axis=(0, 1)) + np.abs(real[0])) + 1e-100
        spread = np.maximum(noisy.std(axis=0), least)
        z, effects = real.mean(axis=0) / spread, effects / spread
        kept = np.argsort(-z - effects.max(axis=(0, 1)))[:_MOST_CONDITIONS]
        places = np.flatnonzero(known)[kept]
        effects = np.where(np.abs(effects) < 3e-3, 0, effects)[..., kept]
        harms = np.where(usable, harms, -100)[..., 0]
        return cls(z[kept], effects, harms, masses, 1 - found[0, 0, 0], places, spread[kept])

    def cost_after(self, change: Floats) -> Floats:
        """Of all conditions together, after each of these changes in their excesses."""
        costs = cost(self.z + change[:, self.places] / self.spread).sum(axis=1)
        return np.nan_to_num(costs, nan=np.inf)

    def solved(self, costs: Floats | float = 0, allowed: Bools | bool = True) -> Floats | None:
        """(groups, values): the weight of each value in its group, if any weights do harm.

        They make the conditions likeliest to hold, where each value also has its own `costs`.
        """
        from scipy.optimize import linprog

        (groups, values), size, conditions = self.harms.shape, self.harms.size, len(self.z)
        slopes, lengths = np.diff(cost(_KNOTS)) / np.diff(_KNOTS), np.diff(_KNOTS)
        lengths[-1] = np.inf
        effects = self.effects.reshape(size, conditions).T
        pieces = sparse.kron(sparse.eye(conditions), -np.ones((1, len(slopes))))
        choices = sparse.kron(sparse.eye(groups), np.ones((1, values)))
        sums = np.stack([-self.harms.ravel(), self.masses.ravel()])
        system = sparse.bmat([[effects, pieces], [sums, None], [choices, None]], "csr")
        most = np.append(np.full((groups, values), allowed), np.tile(lengths, conditions))
        found = linprog(
            np.append(np.full((groups, values), costs), np.tile(slopes, conditions)),
            system[: conditions + 1],
            np.append(_KNOTS[0] - self.z, -self.missing),
            system[conditions + 1 :],
            np.append(0, np.ones(groups)),
            np.column_stack([np.zeros_like(most), most]),
        )
        return found.x[:size].reshape(groups, values) if found.success else None
