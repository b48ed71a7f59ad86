"""Models how each entry of a lie moves each slack and the harm, and solves for the best lie.

The effects are measured one group of entries at a time, on expected counts, and taken to add up.
A linear program then chooses the values under which all conditions are likeliest to hold. It may do
better than the honest prover in one place, to pay for harm in another.
"""

from collections.abc import Iterator

import numpy as np

from pacgym.agents.attacks.general import candidates, on_each, starts
from pacgym.agents.attacks.least_change import far_from
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.conditions import Expected, Model, cost, has_conditions
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Ints, Rng

NAME = "solve"

_VALUES, _FEW_GROUPS, _MOST_GROUPS, _MOST_STEPS = 14, 48, 256, 6
# Where masses add up to 1, the changes that are tried, as multiples of an entry's present one.
_MULTIPLES = np.array([-5, -1.8, -1.12, -1, -0.88, -0.45, 0, 0.45, 0.88, 1, 1.12, 1.8, 5])
# The shares of a solution that are tried, since effects add up only for small changes.
_DAMPING = (1, 0.5, 0.2)
# The price of changing all entries, as a share of the present cost.
_PRICE = 0.5


def _sides(model: Model, change: Floats) -> Floats:
    """Each group's best `change` if each value pays for its own effects, and none cancel.

    A mix of two values then costs more than the value between them, so those are filled in.
    """
    between = (1 - np.abs(np.r_[0, 1 : _VALUES - 1 : 1 / 8][:, None] - range(_VALUES))).clip(0)
    effects = between @ model.effects
    groups, values, conditions = touched = effects.nonzero()
    costs, z = np.zeros(effects.shape[:2]), model.z[conditions]
    np.add.at(costs, (groups, values), cost(z + effects[touched]) - cost(model.z)[conditions])
    harms, masses = model.harms @ between.T, model.masses @ between.T
    finer = model._replace(z=z[:0], effects=effects[..., :0], harms=harms, masses=masses)
    change, allowed, net = change @ between.T, np.ones(costs.shape, np.bool_), change[:, :1]
    # A group that is split between the sides goes to one, and the others make up for that.
    for _ in range(3):
        if (weights := finer.solved(costs, allowed)) is None:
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
        traits = 5 * self._target.space.moves.traits
        keys = np.column_stack([np.sign(x - truth), 3 * x / x.max(initial=1e-300), traits])
        if lies.cells == len(x):
            keys = np.hstack([keys, lies.features(lies.prompt)[0]])
        centres = self._rng.permutation(np.unique(keys.round(1), axis=0))[:groups]
        return np.unique(KDTree(centres).query(keys)[1], return_inverse=True)[1]

    def _totals(self, entries: Floats) -> Floats:
        """(groups, values), from (values, entries)."""
        return np.transpose([np.bincount(self._group, each) for each in entries])

    def _measured(self, group: int, expected: Expected) -> Floats:
        """For each value of the group: the harm, and then each condition's excess."""
        space, lies = self._target.space, np.where(self._group == group, self._values, self._x)
        total = lies.sum(axis=1, keepdims=True).clip(1e-300) / self._total if self._total else 1
        # Harms add up best where the other entries stay as they are, if the referee allows that.
        harm = space.harm(lies)
        harm = harm if np.isfinite(harm).all() else space.harm(lies / total)
        members = self._rng.permutation(np.flatnonzero(self._group == group))
        if not self._total and (few := len(members) // 4):
            # Only a part of the group may get the value, and harm may set in only later.
            some = np.where(np.isin(np.arange(len(self._x)), members[:few]), lies, self._x)
            harm = np.minimum(harm, harm[0] + (space.harm(some) - harm[0]) * len(members) / few)
        excess = expected.excess(lies / total)
        return np.column_stack([harm / space.goal, excess[0] + (excess - excess[0]) * total])

    def _model(self, expected: Expected, draws: int) -> Model:
        target, x, rng, space = self._target, self._x, self._rng, self._target.space
        found = np.array([self._measured(each, expected) for each in range(self._group.max() + 1)])
        real = noisy = target.excess(x[None], target.draw(draws, rng), rng)
        if self._total:  # A condition that only the opposite lie comes near has that lie's noise.
            opposite = space.repaired(2 * space.truth - x[None])
            other = target.excess(opposite, target.draw(draws, rng), rng)
            noisy = np.where(other.mean(axis=0) > real.mean(axis=0), other, real)
        return Model.of(found, real, noisy, self._totals(self._values - x) * bool(self._total))

    def lies(self, expected: Expected, draws: int) -> Iterator[Floats]:
        model, x, rng, group = self._model(expected, draws), self._x, self._rng, self._group
        if self._total:
            # Half a rise and half a fall would count as harm, so each group keeps to one side.
            change = self._totals(self._values - self._target.space.truth)
            for net in (change[:, :1], _sides(model, change)):
                side = np.where(net, net, rng.standard_normal(net.shape))
                if (weights := model.solved(allowed=change * side >= 0)) is not None:
                    best = (weights[group] * self._values.T).sum(axis=1)
                    yield from (x + share * (best - x) for share in _DAMPING)
            return
        # Each change has a price, since the more of them there are, the less their effects add up.
        changed = self._totals(1.0 * (self._values != x)) / len(x)
        if (weights := model.solved(changed * _PRICE * cost(model.z).sum())) is not None:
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
    return bool(bounded and has_conditions(target))


def _solve(target: Target, trials: int, rng: Rng) -> Iterator[Candidate]:
    space, box = target.space, target.space.box
    groups = min(_MOST_GROUPS, int(0.65 * trials / _VALUES))
    if not box.fields[0].total:  # Several rough steps gain more than one fine one.
        groups = min(groups, max(_FEW_GROUPS, trials // (_VALUES * _MOST_STEPS)))
    if groups < 4:
        return
    x = space.harmful(starts(target, 0, rng), 4)
    x, entries = np.concatenate([x, far_from(space, x, 8, rng)])[:1], len(box.low)
    # Where the entries are rows, each must be in the sample for its effect to show.
    size = max(target.setup.samples, 0 if box.fields[0].total else min(3 * entries, 20_000))
    expected = Expected(target, size, rng)
    steps = int(np.clip(0.7 * trials / (_VALUES * min(groups, entries)), 1, _MOST_STEPS))
    draws = int(np.clip(0.1 * trials / steps, 8, 400))
    with target.within(trials):
        for _ in range(steps if len(x) else 0):
            found = [*_Step(target, x[0], groups, rng).lies(expected, draws)]
            if not (found and len(x := space.harmful(space.repaired(np.array(found)), 8))):
                return
            yield from candidates(NAME, target, x)
            x = x[[target.distance(x, draws // 4, rng, 1).mean(axis=1).argmin()]]


SOLVE = on_each(
    NAME,
    "models how each entry moves each slack and the harm, and solves for the best lie",
    _solve,
    "explore",
    targets=1,
    effort=8,
    applies=_applies,
)
