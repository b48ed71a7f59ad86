"""What one search knows: its populations, the calls that it has left, and its best lies so far."""

import hashlib
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from pacgym.agents.search.candidates import Attack, Candidate
from pacgym.agents.search.race import UNSEEN, race
from pacgym.agents.search.target import Target, trial_cost
from pacgym.agents.search.workers import shared_out
from pacgym.arrays import Floats, Rng
from pacgym.core.match import fork
from pacgym.core.roles import FixedProver, Prover
from pacgym.core.setup import Setup
from pacgym.core.user_prover import UserProver
from pacgym.populations.base import Family, Population
from pacgym.theory.confidence import clopper_pearson

# How many of the best lies an attack may start from.
_LEADERS = 4
# With fewer trials, starting processes takes longer than our own attacks do.
_WORTH_PROCESSES = 10_000


class Oracle:
    """The goal is the setup's ε. `ranking` is always the best known order, even after Ctrl-C."""

    def __init__(self, setup: Setup, rng: Rng) -> None:
        self.setup, self.rng = setup, rng
        self.ranking: list[Candidate] = []
        self.needed = 0
        """If the trials were too few to try each of the scripts' lies, how many that takes."""
        self.rerank: Callable[[list[Candidate]], list[Candidate]] = list
        """It has the last word on the order of each race."""
        self.unit = 1
        """The draws in the first round of its races."""
        self._seed, self._records = rng.integers(2**63), dict[object, list[Floats]]()
        self._targets: dict[Population, Target] = {}
        # Every population holds dozens of candidate lies, so large games get fewer.
        cells = self.target(setup.populations[0]).lies.cells
        self._variants = count = 5 if cells <= 2_000 else 1 if cells <= 20_000 else 0
        self.populations = list(setup.populations)
        """The setup's own, and other members of its families."""
        for family in setup.families:
            # A Latin hypercube: each parameter takes low, middle and high values.
            strata = np.array([rng.permutation(count) for _ in family.shape]).T
            self.populations += self._members(family, (strata + rng.random(strata.shape)) / count)

    def _members(self, family: Family[Population], shapes: Floats) -> list[Population]:
        settings, rounded = self.setup.settings, shapes.clip(0, 1).round(2).tolist()
        found = (settings.member(family, tuple(each)) for each in rounded)
        return list(filter(self.setup.admits, found))

    def neighbours(self, population: Population) -> list[Population]:
        """Some members of its family whose shapes are near its own."""
        for family in self.setup.families:
            own = family.shape if population.name == family.name else None
            if shape := own or family.shape_in(population.name):
                size = self._variants, len(shape)
                return self._members(family, self.rng.normal(shape, 0.15, size))
        return []

    def target(self, population: Population) -> Target:
        if population not in self._targets:
            self._targets[population] = Target(self.setup, population)
        return self._targets[population]

    def winnable(self, populations: Iterable[Population]) -> list[Target]:
        return [target for target in map(self.target, populations) if target.can_win]

    def promising(self, count: int) -> list[Target]:
        """The best targets so far, one to a family; or all families, if nothing tells them apart.

        Populations from outside the families count as one, by the first word of their names. Until
        some lie has come near a win, the ranking says little, and the standard member serves.
        """
        ranked, best = [each.target for each in self.ranking], dict[str, Target]()
        if not any(near.max() > UNSEEN for each in self.ranking for near in each.record):
            ranked.sort(key=lambda target: target.population not in self.setup.populations)
        for target in ranked + self.winnable(self.populations):
            best.setdefault(re.split("[ ,(]", target.population.name)[0], target)
        return [*best.values()][: count if ranked else None] or [self.target(self.populations[0])]

    @property
    def champions(self) -> list[Candidate]:
        """The best prover of each attack."""
        found: dict[str, Candidate] = {}
        for candidate in self.ranking:
            found.setdefault(candidate.attack, candidate)
        return list(found.values())

    @property
    def spent(self) -> float:
        """In trials."""
        return self.setup.budget.spent / self.setup.rounds

    @property
    def left(self) -> float:
        """The trials that the calls still allow."""
        return self.setup.budget.left / self.setup.rounds

    def run(self, plan: Iterable[tuple[Attack, Sequence[Target], float]]) -> list[Candidate]:
        """What each attack finds on its targets, with its trials."""
        setup = self.setup
        runs = [
            (attack, group, int(trials * len(group) / len(targets)))
            for attack, targets, trials in plan
            for group in ([targets] if attack.together else [[target] for target in targets])
        ]
        # Each may overspend in proportion to its trials, so that none depends on another.
        total = sum(trials + 1 for *_, trials in runs)
        jobs = [
            (partial(_found, *each, fork(self.rng)), setup.budget.left * (each[2] + 1) / total)
            for each in runs
        ]
        slow = setup.costly or total * trial_cost(setup) >= _WORTH_PROCESSES
        found = []
        for (_, group, _), results in zip(runs, shared_out(setup, jobs, slow=slow), strict=True):
            for copies, candidate in results:
                home = dict(zip(copies, group, strict=True)).get(candidate.target, candidate.target)
                found.append(candidate.entered(home))
        return found

    def enter(
        self, newcomers: Sequence[Candidate], trials: float, first: float = 0, breadth: float = 0
    ) -> None:
        """Race these against the lies so far, on the same draws. The rest is as in `race`."""
        for each in newcomers:
            each = each.entered(self.target(each.target.population))
            if isinstance(each.prover, FixedProver):  # Several attacks may find the same lie.
                key = each.target, *map(_digest, each.prover.message.arrays().values())
                each.record = self._records.setdefault(key, [])
            self.ranking.append(each)
        if self.left == math.inf:
            first = max(first, self.unit * len(newcomers))
        try:
            draws = np.random.default_rng(self._seed)
            self.ranking = self.rerank(race(self.ranking, trials, draws, first, self.unit, breadth))
        except BaseException:
            self.ranking.sort(key=lambda each: -clopper_pearson(each.wins, each.trials)[0])
            raise
        leaders: dict[Target, dict[str, Prover]] = {}
        for each in self.ranking:
            if not isinstance(each.prover, UserProver):
                leaders.setdefault(each.target, {}).setdefault(each.attack, each.prover)
        for target, provers in leaders.items():
            target.leaders = list(provers.values())[:_LEADERS]


def _digest(array: Floats) -> bytes:
    return hashlib.sha1(np.ascontiguousarray(array).data, usedforsecurity=False).digest()


def _found(
    attack: Attack, targets: Sequence[Target], trials: int, rng: Rng
) -> Iterator[tuple[Sequence[Target], Candidate]]:
    """Each with the targets, which are copies if this runs in a worker."""
    for candidate in attack.run(targets, trials, rng):
        yield targets, candidate
