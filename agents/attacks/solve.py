"""Models how each entry of a lie moves each slack and the harm, and solves for the best lie.

The effects are measured one group of entries at a time, on expected counts, and taken to add up.
A linear program then chooses the values under which all conditions are likeliest to hold. It may do
better than the honest prover in one place, to pay for harm in another.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr

from pacgym.agents.attacks.general import candidates, on_each, starts
from pacgym.agents.attacks.least_change import far_from
from pacgym.agents.search.candidates import Attack, Candidate
from pacgym.agents.search.target import Target
from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.populations.base import Sample
from pacgym.populations.categorical import without_noise

NAME = "solve"

_VALUES, _MOST_GROUPS, _MOST_CONDITIONS, _MOST_STEPS = 14, 128, 300, 6
_PLACES = np.arange(_VALUES)
# Where masses add up to 1, the changes that are tried, as multiples of an entry's present one.
_MULTIPLES = np.array([-5, -1.8, -1.12, -1, -0.88, -0.45, 0, 0.45, 0.88, 1, 1.12, 1.8, 5])
# The shares of a solution that are tried, since effects add up only for small changes.
_DAMPING = (1, 0.5, 0.2)
# The cost of a condition is linear between these distances from failing, in deviations.
_KNOTS = np.array([-4.5, -3.5, -2.9, -2.3, -1.7, -1, 0, 1.5, 4, 8])


def _cost(z: Floats) -> Floats:
    """-log of the chance that a condition holds, if its mean is z deviations past its limit."""
    return -log_ndtr(-z)


class _Model(NamedTuple):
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

    def _weights(self, costs: Floats, conditions: int, allowed: Bools | bool) -> Floats | None:
        """(groups, values): the weight of each value in its group, if any weights do harm."""
        from scipy.optimize import linprog

        groups, values = costs.shape
        slopes, lengths = np.diff(_cost(_KNOTS)) / np.diff(_KNOTS), np.diff(_KNOTS)
        lengths[-1] = np.inf
        effects = self.effects[..., :conditions].reshape(costs.size, conditions).T
        pieces = sparse.kron(sparse.eye(conditions), -np.ones((1, len(slopes))))
        choices = sparse.kron(sparse.eye(groups), np.ones((1, values)))
        sums = np.stack([-self.harms.ravel(), self.masses.ravel()])
        system = sparse.bmat([[effects, pieces], [sums, None], [choices, None]], "csr")
        most = np.append(np.full(costs.shape, allowed), np.tile(lengths, conditions))
        found = linprog(
            np.append(costs, np.tile(slopes, conditions)),
            system[: conditions + 1],
            np.append(_KNOTS[0] - self.z[:conditions], -self.missing),
            system[conditions + 1 :],
            np.append(0, np.ones(groups)),
            np.column_stack([np.zeros_like(most), most]),
        )
        return found.x[: costs.size].reshape(costs.shape) if found.success else None

    def solved(self, allowed: Bools | bool = True) -> Floats | None:
        """The weights under which all conditions are likeliest to hold."""
        return self._weights(0 * self.harms, len(self.z), allowed)

    def sides(self, change: Floats) -> Floats:
        """Each group's best `change` if each value pays for its own effects, and none cancel.

        A mix of two values then costs more than the value between them, so those are filled in.
        """
        between = (1 - np.abs(np.r_[0, 1 : _VALUES - 1 : 1 / 8][:, None] - _PLACES)).clip(0)
        effects = between @ self.effects
        groups, values, conditions = touched = effects.nonzero()
        costs, z = np.zeros(effects.shape[:2]), self.z[conditions]
        np.add.at(costs, (groups, values), _cost(z + effects[touched]) - _cost(self.z)[conditions])
        finer = self._replace(
            effects=effects, harms=self.harms @ between.T, masses=self.masses @ between.T
        )
        change, allowed, net = change @ between.T, np.ones(costs.shape, np.bool_), change[:, :1]
        # A group that is split between the sides goes to one, and the others make up for that.
        for _ in range(3):
            if (weights := finer._weights(costs, 0, allowed)) is None:
                break
            net = (weights * change).sum(axis=1, keepdims=True)
            split = (weights * change * net < 0).any(axis=1, keepdims=True)
            allowed &= ~split | (change * net >= 0)
        return net


class _Step:
    """One round of measuring and solving, around the lie `x`."""

    def __init__(self, target: Target, x: Floats, groups: int, rng: Rng) -> None:
        self._target, self._x, self._rng, space = target, x, rng, target.space
        truth, box = space.truth, space.box
        self._total = box.fields[0].total
        self._group = self._grouped(groups)
        if self._total:
            scale = np.maximum(np.abs(x - truth), space.goal * (truth + truth.mean()) / 2)
            values = truth + _MULTIPLES[:, None] * scale
        else:
            # Decisions often turn at the ends of the range, and at its middle.
            shares = np.append([0, 0.5 - 1e-6, 0.5, 1], (np.arange(5) + rng.random(5)) / 5)
            usual = np.quantile(truth, rng.random((3, 1))).repeat(len(x), axis=1)
            values = np.vstack([box.low + shares[:, None] * (box.high - box.low), usual, truth])
        self._values = np.vstack(
            [x, np.where(box.whole, values.round(), values).clip(box.low, box.high)]
        )

    def _grouped(self, groups: int) -> Ints:
        """Entries that are alike, around centres drawn from the distinct kinds."""
        from scipy.spatial import KDTree

        x, lies, truth = self._x, self._target.lies, self._target.space.truth
        if len(x) <= groups:
            return np.arange(len(x))
        keys = np.column_stack([np.sign(x - truth), 3 * x / x.max(initial=1e-300)])
        if lies.cells == len(x):
            keys = np.hstack([keys, lies.features(lies.prompt)[0]])
        centres = self._rng.permutation(np.unique(keys.round(1), axis=0))[:groups]
        return np.unique(KDTree(centres).query(keys)[1], return_inverse=True)[1]

    def _totals(self, entries: Floats) -> Floats:
        """(groups, values), from (values, entries)."""
        return np.transpose([np.bincount(self._group, each) for each in entries])

    def _measured(self, group: int, expected: Sample) -> Floats:
        """For each value of the group: the harm, and then each condition's excess."""
        space, lies = self._target.space, np.where(self._group == group, self._values, self._x)
        total = lies.sum(axis=1, keepdims=True).clip(1e-300) / self._total if self._total else 1
        # Harms add up best where the other entries stay as they are, if the referee allows that.
        harm = space.harm(lies)
        harm = harm if np.isfinite(harm).all() else space.harm(lies / total)
        excess = self._target.excess(lies / total, expected.shared(0 * _PLACES), self._rng)
        return np.column_stack([harm / space.goal, excess[0] + (excess - excess[0]) * total])

    def _model(self, expected: Sample, draws: int) -> _Model:
        target, x, rng, space = self._target, self._x, self._rng, self._target.space
        found = np.array([self._measured(each, expected) for each in range(self._group.max() + 1)])
        real = noisy = target.excess(x[None], target.draw(draws, rng), rng)
        if self._total:  # A condition that only the opposite lie comes near has that lie's noise.
            opposite = space.repaired(2 * space.truth - x[None])
            other = target.excess(opposite, target.draw(draws, rng), rng)
            noisy = np.where(other.mean(axis=0) > real.mean(axis=0), other, real)
        known = np.isfinite(np.vstack([real, noisy, found[0, 0, 1:]])).all(axis=0)
        found, real, noisy = found[..., np.append(True, known)], real[:, known], noisy[:, known]
        usable = np.isfinite(found).all(axis=2, keepdims=True)
        harms, effects = np.split(np.where(usable, found - found[0, 0], 0), [1], axis=2)
        masses = self._totals(self._values - x) * bool(self._total)
        if (moved := masses != 0).any():
            # Restoring the total moves all other entries too. In a whole lie that cancels out.
            effects -= masses[..., None] * np.median(effects[moved] / masses[moved, None], axis=0)
        # A condition with no noise at all must still have a scale.
        least = 1e-3 * (np.abs(effects).max(axis=(0, 1)) + np.abs(real[0])) + 1e-100
        spread = np.maximum(noisy.std(axis=0), least)
        z, effects = real.mean(axis=0) / spread, effects / spread
        kept = np.argsort(-z - effects.max(axis=(0, 1)))[:_MOST_CONDITIONS]
        effects = np.where(np.abs(effects) < 3e-3, 0, effects)[..., kept]
        harms = np.where(usable, harms, -100)[..., 0]
        return _Model(z[kept], effects, harms, masses, 1 - found[0, 0, 0])

    def lies(self, expected: Sample, draws: int) -> Iterator[Floats]:
        model, x, rng, group = self._model(expected, draws), self._x, self._rng, self._group
        if self._total:
            # Half a rise and half a fall would count as harm, so each group keeps to one side.
            change = self._totals(self._values - self._target.space.truth)
            for net in (change[:, :1], model.sides(change)):
                side = np.where(net, net, rng.standard_normal(net.shape))
                if (weights := model.solved(change * side >= 0)) is not None:
                    best = (weights[group] * self._values.T).sum(axis=1)
                    yield from (x + share * (best - x) for share in _DAMPING)
        elif (weights := model.solved()) is not None:
            # A group's entries are shared out among its values, in a random order.
            order, place = np.lexsort((rng.random(len(x)), group)), np.empty(len(x))
            place[order] = np.arange(len(x)) - group[order].searchsorted(group[order])
            place = (place + rng.random(len(weights))[group]) / np.bincount(group)[group]
            chosen = (weights.cumsum(axis=1)[group, :-1] < place[:, None]).sum(axis=1)
            best = self._values[chosen, np.arange(len(x))]
            yield from (np.where(rng.random(len(x)) < share, best, x) for share in _DAMPING)


def _applies(target: Target) -> bool:
    box = target.space.box
    bounded = len(box.fields) == 1 and np.isfinite(box.high - box.low).all()
    return bool(bounded and target.one_message and target.space.scalable and target.has_margin)


def _solve(target: Target, trials: int, rng: Rng) -> Iterator[Candidate]:
    space, box = target.space, target.space.box
    groups = min(_MOST_GROUPS, int(0.65 * trials / _VALUES))
    if groups < 4 or not _applies(target):
        return
    x = space.harmful(starts(target, 0, rng), 4)
    x, entries = np.concatenate([x, far_from(space, x, 8, rng)])[:1], len(box.low)
    # Where the entries are rows, each must be in the sample for its effect to show.
    size = max(target.setup.samples, 0 if box.fields[0].total else min(3 * entries, 20_000))
    expected = without_noise(target.population.sample(size, 1, rng))
    steps = int(np.clip(0.7 * trials / (_VALUES * min(groups, entries)), 1, _MOST_STEPS))
    draws = int(np.clip(0.1 * trials / steps, 8, 400))
    with target.within(trials):
        twice = (
            target.excess(x.repeat(2, axis=0), expected.shared(np.zeros(2, int)), rng)
            if len(x)
            else None
        )
        # The coins of a check would drown the effects.
        for _ in range(
            steps if twice is not None and np.allclose(twice[0], twice[1], equal_nan=True) else 0
        ):
            found = [*_Step(target, x[0], groups, rng).lies(expected, draws)]
            if not (found and len(x := space.harmful(space.repaired(np.array(found)), 8))):
                return
            yield from candidates(NAME, target, x)
            x = x[[target.distance(x, draws // 4, rng, 1).mean(axis=1).argmin()]]


SOLVE = Attack(
    NAME,
    "models how each entry moves each slack and the harm, and solves for the best lie",
    partial(on_each, _solve),
    "explore",
    targets=1,
    effort=8,
    applies=_applies,
)
