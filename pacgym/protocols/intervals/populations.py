"""The populations on which a harmful lie in `intervals` is hardest to see at any scale."""

import math

import numpy as np

from pacgym.populations.base import Family
from pacgym.populations.families import Shape
from pacgym.populations.line import Line


def _sharp_ends(name: str, d: int, epsilon: float, shape: Shape) -> Line:
    """Each run's pieces have equal gains, and narrow towards its ends.

    A point mass of one label closes each run. A cut just before it counts it in the next cell, so
    it is mislabelled with no lie at all.
    """
    pieces = int(math.sqrt(14 / epsilon))
    point = epsilon * (0.06 + 0.1 * shape[0])
    borders = np.sin(np.linspace(0, np.pi / 2, pieces + 1)) ** 2
    masses = np.append(np.diff(borders) * (1 - point), point)
    each = (epsilon * (1.001 + 0.05 * shape[1] ** 4) - point) / pieces
    gains = np.append(np.minimum(each, masses[:-1]), point)
    runs = np.arange(2 * d)[:, None]
    table = masses[:, None] + ((-1) ** runs * gains)[..., None] * [1, -1]
    left = runs + borders
    right = runs + np.append(borders[1:], 1)
    return Line(name, left.ravel(), right.ravel(), table.reshape(-1, 2) / (4 * d))


SHARP_ENDS = Family(
    "sharp-ends", "as near-fair, with the bias gathered at each run's ends", _sharp_ends, (0.4, 0)
)
