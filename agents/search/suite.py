"""Runs attacks against each other and against the populations, and picks the one to confirm."""

from collections.abc import Sequence
from dataclasses import dataclass

from pacgym.agents.attacks.base import Attack, Candidate
from pacgym.agents.attacks.random import RANDOM
from pacgym.agents.search.populations import PopulationPool
from pacgym.agents.search.race import race
from pacgym.agents.search.target import Spend, Target
from pacgym.arrays import Rng
from pacgym.core.roles import FixedProver
from pacgym.core.setup import Setup
from pacgym.theory.confidence import clopper_pearson

# Shares of the search's trials. The rest goes to the attacks themselves.
_SCOUTING, _HEAT, _SHOWING, _FINAL = 0.16, 0.04, 0.05, 0.07


@dataclass(frozen=True)
class AttackScore:
    """An attack's best prover, on independent trials that played no part in choosing it."""

    candidate: Candidate
    wins: int
    trials: int


class Suite:
    """`ranking` is always the best known order, so an interrupted search still has a result."""

    def __init__(
        self,
        setup: Setup,
        pool: PopulationPool,
        attacks: Sequence[Attack],
        trials: int,
        rng: Rng,
        spend: Spend,
    ) -> None:
        self._pool, self._attacks, self._trials, self._rng = pool, attacks, trials, rng
        self.setup = setup
        self._target = lambda population: Target(setup, population, spend)
        targets = [self._target(population) for population in pool.populations]
        self._targets = [target for target in targets if target.can_win] or targets[:1]
        self.ranking: list[Candidate] = []
        self.scores: list[AttackScore] = []

    @property
    def idle(self) -> list[str]:
        """The attacks that had nothing to try, once the suite has run."""
        shown = {score.candidate.attack for score in self.scores}
        return [attack.name for attack in self._attacks if attack.name not in shown]

    @property
    def best(self) -> Candidate | None:
        return self.ranking[0] if self.ranking else None

    def run(self, *, stop_at_sure_win: bool) -> None:
        scouts = [attack for attack in self._attacks if attack.stage == "scout"]
        if scouts:
            self._heat(self._enter(scouts, self._targets), _SCOUTING)
            self._vary_population(scouts)
        elif len(self._targets) > 1:
            field = race(self._enter([RANDOM], self._targets), self._share(_HEAT), self._rng)
            self._targets = [candidate.target for candidate in field]
        for stage in ("follow", "search"):
            if stop_at_sure_win and self.ranking and self.ranking[0].rate == 1:
                break
            if later := [attack for attack in self._attacks if attack.stage == stage]:
                field = [e for a in later for e in self._enter([a], self._promising(a.targets))]
                self._heat(field, _HEAT)
        if self.ranking:
            self._finish()

    def _share(self, share: float) -> int:
        return int(share * self._trials)

    def _enter(self, attacks: Sequence[Attack], targets: Sequence[Target]) -> list[Candidate]:
        scouted = any(attack.stage == "scout" for attack in self._attacks)
        pool = self._share(1 - scouted * (_SCOUTING + 2 * _HEAT) - _HEAT - _SHOWING - _FINAL)
        effort = max(1, sum(attack.effort for attack in self._attacks))
        return [
            candidate
            for attack in attacks
            for candidate in attack.run(targets, pool * attack.effort // effort, self._rng)
        ]

    def _heat(self, newcomers: list[Candidate], share: float) -> None:
        """Race the newcomers against the leaders so far, on new records."""
        leaders, others = self.ranking[:4], self.ranking[4:]
        field = [each.entered() for each in leaders + newcomers]
        try:
            if len(field) > 1:
                field = race(field, self._share(share), self._rng)
        except KeyboardInterrupt:
            field.sort(key=lambda candidate: -clopper_pearson(candidate.wins, candidate.trials)[0])
            raise
        finally:
            self.ranking = field + others
        for candidate in reversed(self.ranking):
            if isinstance(candidate.prover, FixedProver):
                candidate.target.leader = candidate.prover.message

    def _vary_population(self, scouts: Sequence[Attack]) -> None:
        added = sum(self._pool.near(target.population.name) for target in self._promising(2))
        targets = map(self._target, self._pool.populations[len(self._pool.populations) - added :])
        best = list(dict.fromkeys(candidate.attack for candidate in self.ranking))[:3]
        attacks = [attack for attack in scouts if attack.name in best]
        if field := self._enter(attacks, [target for target in targets if target.can_win]):
            self._heat(field, _HEAT)

    def _promising(self, count: int) -> list[Target]:
        """The best targets so far, one to a family."""
        best: dict[str, Target] = {}
        for target in [*(candidate.target for candidate in self.ranking), *self._targets]:
            best.setdefault(self._pool.family(target.population.name), target)
        return list(best.values())[:count]

    def _finish(self) -> None:
        champions: dict[str, Candidate] = {}
        for candidate in self.ranking:
            champions.setdefault(candidate.attack, candidate)
        each = max(1, min(4000, self._share(_SHOWING) // len(champions)))
        for candidate in champions.values():
            results = candidate.target.fresh(candidate.prover, each, self._rng)
            self.scores.append(AttackScore(candidate, sum(int(r.won.sum()) for r in results), each))
        self.scores.sort(key=lambda score: -score.wins)
        finalists = {id(e): e for e in [*self.ranking[:3], *(s.candidate for s in self.scores[:3])]}
        self.ranking = []
        self._heat(list(finalists.values()), _FINAL)
