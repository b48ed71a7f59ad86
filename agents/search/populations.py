"""The populations that an audit tries."""

import re
from collections.abc import Iterable

import numpy as np

from pacgym.arrays import Rng
from pacgym.core.lie_spaces import lie_space
from pacgym.core.setup import Setup
from pacgym.populations.base import Family, Population


class PopulationPool:
    """The populations under attack: the setup's own, and other members of its families."""

    def __init__(self, setup: Setup, rng: Rng) -> None:
        self._setup, self._rng = setup, rng
        self.populations = list(setup.populations)
        self._origin = {
            family.name: (family, family.shape) for family in setup.families if family.shape
        }
        # Every population holds dozens of candidate lies, so large games get fewer.
        cells = lie_space(setup, setup.populations[0]).cells
        self._variants = 5 if cells <= 2_000 else 1 if cells <= 20_000 else 0
        for family, shape in list(self._origin.values()):
            # A Latin hypercube: each parameter takes low, middle and high values.
            strata = np.array([rng.permutation(self._variants) for _ in shape]).T
            for point in (strata + rng.random(strata.shape)) / max(self._variants, 1):
                self._add(family, point)

    def _add(self, family: Family[Population], point: Iterable[float]) -> None:
        shape, settings = tuple(round(float(x), 2) for x in point), self._setup.settings
        population = family.member(settings.size, settings.epsilon, shape)
        if self._setup.admits(population):
            self._origin[population.name] = family, shape
            self.populations.append(population)

    def family(self, name: str) -> str:
        """Populations from outside the families count as one, by the first word of their names."""
        return self._origin[name][0].name if name in self._origin else re.split("[ ,]", name)[0]

    def near(self, name: str) -> int:
        """Add some neighbours of the named population, and say how many."""
        if name not in self._origin:
            return 0
        (family, shape), before = self._origin[name], len(self.populations)
        for _ in range(self._variants):
            self._add(family, np.clip(self._rng.normal(shape, 0.15), 0, 1))
        return len(self.populations) - before
