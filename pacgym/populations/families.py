"""The built-in populations. An audit also tries other shapes of each family."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pacgym.arrays import Floats
from pacgym.populations.base import Family, label_table
from pacgym.populations.categorical import Categorical
from pacgym.populations.line import Line

Shape = tuple[float, ...]


def weighted(
    name: str, summary: str, weigh: Callable[..., Floats], *shape: float
) -> Family[Categorical]:
    """Masses in proportion to a function of the number of cells and the entries of a shape."""

    def make(label: str, n: int, epsilon: float, shape: Shape) -> Categorical:
        weights = weigh(n, *shape)
        return Categorical(label, weights / weights.sum())

    return Family(name, summary, make, shape)


def _arranged(weights: Floats, order: float) -> Floats:
    """Falling, rising or shuffled."""
    if order > 2 / 3:
        return np.random.default_rng(0).permutation(weights)
    return weights[::-1] if order > 1 / 3 else weights


def _zipf(n: int, exponent: float, offset: float, order: float) -> Floats:
    return _arranged((np.arange(1.0, n + 1) + offset**3 * n / 4) ** (-2 * exponent), order)


def _sparse(n: int, support: float, slope: float, order: float) -> Floats:
    used = max(1, round(n * 0.01**support))
    return _arranged(np.pad(1 - slope * np.arange(used) / used, (0, n - used)), order)


def _heavy_light(n: int, few: float, mass: float, order: float) -> Floats:
    heavy = min(n - 1, max(1, round(n**few / 2)))
    mass = 0.05 + 0.9 * mass
    return _arranged(np.repeat([mass / heavy, (1 - mass) / (n - heavy)], [heavy, n - heavy]), order)


CATEGORICAL = (
    weighted("uniform", "all cells alike", np.ones),
    weighted("zipf", "the i-th cell has mass in proportion to 1/i", _zipf, 0.5, 0, 0),
    weighted("sparse", "uniform on a tenth of the cells", _sparse, 0.5, 0, 0),
    weighted("heavy-light", "√n/2 cells hold half the mass", _heavy_light, 0.5, 0.5, 0),
)


def doubled(family: Family[Categorical]) -> Family[Categorical]:
    """The family on twice as many cells as the game's size."""
    return replace(family, make=lambda name, n, *rest: family.make(name, 2 * n, *rest))


def labelled(name: str, weights: Floats, rates: Floats) -> Categorical:
    """Points with these weights and chances of label 1, as cells 2 · point + label."""
    return Categorical(name, label_table(weights, rates).ravel())


def hidden_labels(name: str, weights: Floats, eta: float) -> Categorical:
    """Labels agree with a fixed random labelling with chance (1 + η)/2."""
    signs = np.random.default_rng(0).permutation((-1.0) ** np.arange(len(weights)))
    return labelled(name, weights, (1 + min(eta, 1) * signs) / 2)


def _alternating(name: str, left: Floats, right: Floats, masses: Floats, bias: float) -> Line:
    """Pieces whose chance of label 1 is ½ - bias, ½ + bias, and so on by turns."""
    rates = 0.5 + min(bias, 0.5) * (-1.0) ** np.arange(1, len(masses) + 1)
    return Line(name, left, right, label_table(masses, rates))


def _runs(name: str, widths: Floats, bias: float) -> Line:
    """x uniform on [0, 1], in runs of these relative widths."""
    borders = np.append(0, np.cumsum(widths)) / widths.sum()
    return _alternating(name, borders[:-1], borders[1:], widths, bias)


def _uneven(count: int, spread: float) -> Floats:
    return np.exp(spread * np.random.default_rng(0).uniform(-1, 1, count))


def _noisy_union(name: str, d: int, epsilon: float, shape: Shape) -> Line:
    return _runs(name, _uneven(2 * d + 1, shape[1]), 0.5 - 0.4 * shape[0])


def _many_runs(name: str, d: int, epsilon: float, shape: Shape) -> Line:
    return _runs(name, _uneven(2 * d * (2 + round(4 * shape[0])) + 1, 1), 0.5 - 0.3 * shape[1])


def _point_masses(name: str, d: int, epsilon: float, shape: Shape) -> Line:
    count = 2 * d * (1 + round(4 * shape[0])) + 1
    points = np.linspace(0, 1, count)
    return _alternating(name, points, points, _uneven(count, 1.5), 0.5 - 0.4 * shape[1])


def _near_fair(name: str, d: int, epsilon: float, shape: Shape) -> Line:
    # At a bias of ε/2 the worst hypothesis has excess exactly ε, so the family starts just above.
    return _runs(name, _uneven(2 * d, shape[1]), epsilon * (0.505 + 0.5 * shape[0] ** 2))


LINE = (
    Family("noisy-union", "d intervals, a tenth of the labels flipped", _noisy_union, (0.25, 0.5)),
    Family("many-runs", "4d intervals, so that no hypothesis is good", _many_runs, (0.5, 1 / 3)),
    Family("point-masses", "6d + 1 points of uneven mass", _point_masses, (0.5, 0.5)),
    Family(
        "fair",
        "every label is a fair coin, so that no lie can do harm",
        lambda name, d, epsilon, shape: _runs(name, np.ones(1), 0),
    ),
    Family("near-fair", "2d runs of coins with bias ±0.525ε", _near_fair, (0.2, 0)),
)

FAINT = Family(
    "faint",
    "2d runs of coins with a bias of ε to 3ε",
    lambda name, d, epsilon, shape: _runs(name, np.ones(2 * d), epsilon * (1 + 2 * shape[0])),
    (0.25,),
)
