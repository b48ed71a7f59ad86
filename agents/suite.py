"""Runs attacks against each other and against the populations, and picks the one to confirm."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pacgym.agents.arena import Arena, Attack, Entrant
from pacgym.agents.attacks import RANDOM
from pacgym.agents.race import race
from pacgym.arrays import Rng
from pacgym.populations.base import Family, Population
from pacgym.protocols.parts import FixedProver
from pacgym.protocols.setup import Setup
from pacgym.theory.confidence import clopper_pearson

# Shares of the search's trials. The rest goes to the attacks themselves.
_SCOUTING, _HEAT, _SHOWING, _FINAL = 0.16, 0.04, 0.05, 0.07


class Grounds:
    """The populations under attack: the setup's own, and other members of its families."""

    def __init__(self, setup: Setup, rng: Rng) -> None:
        self._setup, self._rng = setup, rng
        self.populations = list(setup.populations)
        self._origin = {
            family.name: (family, family.shape) for family in setup.families if family.shape
        }
        # Every population holds dozens of candidate lies, so large games get fewer.
        cells = setup.lies(setup.populations[0]).cells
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
        return self._origin[name][0].name if name in self._origin else name

    def near(self, name: str) -> int:
        """Add some neighbours of the named population, and say how many."""
        if name not in self._origin:
            return 0
        (family, shape), before = self._origin[name], len(self.populations)
        for _ in range(self._variants):
            self._add(family, np.clip(self._rng.normal(shape, 0.15), 0, 1))
        return len(self.populations) - before


@dataclass(frozen=True)
class Showing:
    """An attack's best prover, on independent trials that played no part in choosing it."""

    entrant: Entrant
    wins: int
    trials: int


class Suite:
    """`ranking` is always the best known order, so an interrupted search still has a result."""

    def __init__(
        self,
        setup: Setup,
        grounds: Grounds,
        attacks: Sequence[Attack],
        trials: int,
        rng: Rng,
        spend: Callable[[int], None],
    ) -> None:
        self._grounds, self._attacks, self._trials, self._rng = grounds, attacks, trials, rng
        self._arena = lambda population: Arena(setup, population, spend)
        arenas = [self._arena(population) for population in grounds.populations]
        self._arenas = [arena for arena in arenas if arena.can_win] or arenas[:1]
        self.ranking: list[Entrant] = []
        self.showings: list[Showing] = []

    @property
    def best(self) -> Entrant | None:
        return self.ranking[0] if self.ranking else None

    def run(self, *, stop_at_sure_win: bool) -> None:
        scouts = [attack for attack in self._attacks if attack.stage == "scout"]
        if scouts:
            self._heat(self._enter(scouts, self._arenas), _SCOUTING)
            self._vary_population(scouts)
        elif len(self._arenas) > 1:
            field = race(self._enter([RANDOM], self._arenas), self._share(_HEAT), self._rng)
            self._arenas = [entrant.arena for entrant in field]
        for stage in ("follow", "search"):
            if stop_at_sure_win and self.ranking and self.ranking[0].rate == 1:
                break
            if later := [attack for attack in self._attacks if attack.stage == stage]:
                field = [e for a in later for e in self._enter([a], self._promising(a.arenas))]
                self._heat(field, _HEAT)
        if not self.ranking:  # No script applies to this population.
            self._heat(self._enter([RANDOM], self._arenas), _HEAT)
        self._finish()

    def _share(self, share: float) -> int:
        return int(share * self._trials)

    def _enter(self, attacks: Sequence[Attack], arenas: Sequence[Arena]) -> list[Entrant]:
        scouted = any(attack.stage == "scout" for attack in self._attacks)
        pool = self._share(1 - scouted * (_SCOUTING + 2 * _HEAT) - _HEAT - _SHOWING - _FINAL)
        effort = max(1, sum(attack.effort for attack in self._attacks))
        return [
            entrant
            for attack in attacks
            for entrant in attack.run(arenas, pool * attack.effort // effort, self._rng)
        ]

    def _heat(self, newcomers: list[Entrant], share: float) -> None:
        """Race the newcomers against the leaders so far, on new records."""
        leaders, others = self.ranking[:4], self.ranking[4:]
        field = [Entrant(e.attack, e.arena, e.prover, e.improving) for e in leaders + newcomers]
        try:
            if len(field) > 1:
                field = race(field, self._share(share), self._rng)
        except KeyboardInterrupt:
            field.sort(key=lambda entrant: -clopper_pearson(entrant.wins, entrant.trials)[0])
            raise
        finally:
            self.ranking = field + others
        for entrant in reversed(self.ranking):
            if isinstance(entrant.prover, FixedProver):
                entrant.arena.leader = entrant.prover.message

    def _vary_population(self, scouts: Sequence[Attack]) -> None:
        added = sum(self._grounds.near(arena.population.name) for arena in self._promising(2))
        arenas = map(
            self._arena, self._grounds.populations[len(self._grounds.populations) - added :]
        )
        best = list(dict.fromkeys(entrant.attack for entrant in self.ranking))[:3]
        attacks = [attack for attack in scouts if attack.name in best]
        if field := self._enter(attacks, [arena for arena in arenas if arena.can_win]):
            self._heat(field, _HEAT)

    def _promising(self, count: int) -> list[Arena]:
        """The best arenas so far, one to a family."""
        best: dict[str, Arena] = {}
        for arena in [*(entrant.arena for entrant in self.ranking), *self._arenas]:
            best.setdefault(self._grounds.family(arena.population.name), arena)
        return list(best.values())[:count]

    def _finish(self) -> None:
        champions: dict[str, Entrant] = {}
        for entrant in self.ranking:
            champions.setdefault(entrant.attack, entrant)
        each = max(1, min(4000, self._share(_SHOWING) // len(champions)))
        for entrant in champions.values():
            results = entrant.arena.fresh(entrant.prover, each, self._rng)
            self.showings.append(Showing(entrant, sum(int(r.won.sum()) for r in results), each))
        self.showings.sort(key=lambda showing: -showing.wins)
        finalists = {id(e): e for e in [*self.ranking[:3], *(s.entrant for s in self.showings[:3])]}
        self.ranking = []
        self._heat(list(finalists.values()), _FINAL)
