"""Runs attacks against each other and against the populations, and picks the one to confirm."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from pacgym.agents.attacks.base import Attack, Candidate
from pacgym.agents.attacks.random import RANDOM
from pacgym.agents.search.populations import PopulationPool
from pacgym.agents.search.race import race_within
from pacgym.agents.search.rarity import Rarity
from pacgym.agents.search.sizes import resized
from pacgym.agents.search.target import Spend, Target, trial_cost
from pacgym.agents.search.workers import in_processes
from pacgym.arrays import Rng
from pacgym.core.match import fork
from pacgym.core.roles import Prover
from pacgym.core.setup import Setup
from pacgym.core.user_prover import UserProver
from pacgym.theory.confidence import clopper_pearson

# Shares of the search's trials. The rest goes to the attacks themselves.
_SCRIPTS, _RERANKING, _SCORING, _FINAL, _NEAR_MISS = 0.08, 0.025, 0.03, 0.1, 0.3
SCRIPTS_SHARE = _SCRIPTS + _SCORING + _FINAL
"""What is spent where scripts are all that runs."""
# A lie that is accepted at this share of its size is worth the trials kept for near misses.
_NEAR = 0.9
# With fewer trials, starting processes takes longer than our own search does.
_WORTH_PROCESSES = 100_000
_CHEAPER = 5
# The most of its trials that a search gives to a first try of every script.
_QUALIFYING = 0.75

Plan: TypeAlias = Sequence[tuple[Attack, Sequence[Target]]]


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
        self.setup, self._pool, self.attacks, self._rng = setup, pool, attacks, rng
        self._trials, self._spend, self.spent = trials, spend, 0
        targets = [Target(setup, population, self._spending) for population in pool.populations]
        self._targets = [target for target in targets if target.can_win] or targets[:1]
        self.ranking: list[Candidate] = []
        self.scores: list[AttackScore] = []
        self.rarity: Rarity | None = None
        """If set, it ranks the lies of a round whose wins are too few."""
        self.needed = 0
        """If its trials were too few to try each of the scripts' lies, how many that takes."""

    def _spending(self, trials: int) -> None:
        self.spent += trials
        self._spend(trials)

    @property
    def idle(self) -> list[str]:
        """The attacks that had nothing to try, once the suite has run."""
        tried = {candidate.attack for candidate in self.ranking}
        return [attack.name for attack in self.attacks if attack.name not in tried]

    @property
    def best(self) -> Candidate | None:
        return self.ranking[0] if self.ranking else None

    def run(self, *, stop_at_sure_win: bool) -> None:
        def won() -> bool:
            return stop_at_sure_win and bool(self.ranking) and self.ranking[0].rate == 1

        stages = {
            s: [a for a in self.attacks if a.stage == s] for s in ("scout", "follow", "search")
        }
        if stages["scout"]:
            field = self._enter([(a, self._targets) for a in stages["scout"]], 0)
            if len(field) > 1 and len(field) > self._share(_QUALIFYING) and not self.ranking:
                self.needed = math.ceil(len(field) / _QUALIFYING)
            self._rerank(field, _SCRIPTS)
            if not won():
                self._vary_shapes(stages["scout"])
        elif len(self._targets) > 1:
            field = self._raced(self._enter([(RANDOM, self._targets)], 0), self._share(_RERANKING))
            self._targets = [candidate.target for candidate in field]
        # Where calls count, what the scripts took is gone.
        self._trials = max(0, self._trials - self.spent) if self.setup.costly else self._trials
        effort = max(1, sum(attack.effort for attack in self.attacks))
        followers = [attack for attack in self.attacks if attack.effort and not attack.together]
        kept = _NEAR_MISS if followers else 0.0
        unit = self._share(1 - 4 * _RERANKING - _SCORING - _FINAL - kept) / effort
        self._resize(self.ranking[:4], _RERANKING)
        for stage in ("follow", "search"):
            if stages[stage] and not won():
                self._stage(
                    [(a, self._promising(a.targets)) for a in stages[stage]], unit, _RERANKING
                )
        if self._missed_narrowly() and not won():
            self._follow_up(followers, won)
        self._resize(self.champions, _FINAL)
        self._resize(self.ranking[:4], _FINAL)
        if self.ranking:
            self._finish()

    def _resize(self, field: Sequence[Candidate], share: float) -> None:
        """Where harm depends on the sample. A prover that was given plays as it is."""
        given = [a.name for a in self.attacks if a.any_threat and not a.effort]
        field = [each for each in field if each.attack not in given]
        if found := resized(field, self._share(share), self._rng):
            self._rerank(found, _RERANKING)

    def _follow_up(self, attacks: Sequence[Attack], won: Callable[[], bool]) -> None:
        """Each stage once more, all on the best target, from the best lies."""
        # Over several rounds, the choice of states counts for more than the polish of one lie.
        weight = {"follow": 10 if self.setup.rounds > 1 else 1, "search": 1}
        effort = sum(attack.effort * weight.get(attack.stage, 0) for attack in attacks)
        for stage, runs in (("follow", 1), ("search", 2)):
            unit = self._share(_NEAR_MISS) * weight[stage] / max(1, effort)
            if (chosen := [a for a in attacks if a.stage == stage]) and not won():
                self._stage(
                    [(a, [self.ranking[0].target] * runs) for a in chosen], unit, _RERANKING / 2
                )

    def _stage(self, plan: Plan, unit: float, share: float) -> None:
        """Over several rounds the referee offers many lies, and takes few of the trials that the
        attacks were given. The rest tell those lies apart. In our own code, many trials of one lie
        are far cheaper than as many of different lies, so those go further.
        """
        end = self.spent + unit * sum(attack.effort for attack, _ in plan)
        newcomers = self._enter(plan, unit)
        spare = max(0, end - self.spent) * (self.setup.plain.rounds > 1)
        if self.setup.built_in_verifier and not (self.setup.user_code or self.setup.costly):
            spare *= _CHEAPER
        self._rerank(newcomers, share + spare / max(1, self._trials))

    def _share(self, share: float) -> int:
        return int(share * self._trials)

    def _missed_narrowly(self) -> bool:
        best = self.best
        return best is not None and (best.nearness >= _NEAR or best.wins > 0 or best.improving)

    def _enter(self, plan: Plan, unit: float) -> list[Candidate]:
        """Run each attack on its targets, with `unit` trials for each part of its effort."""
        groups = [
            (attack, group, int(unit * attack.effort * len(group) / len(targets)))
            for attack, targets in plan
            for group in ([targets] if attack.together else [[target] for target in targets])
        ]
        jobs = [partial(_attack, *group, fork(self._rng)) for group in groups]
        slow = self.setup.code or self._trials * trial_cost(self.setup) >= _WORTH_PROCESSES
        apart = slow and len(jobs) > 1 and (unit or trial_cost(self.setup) > 1)
        results = in_processes(self.setup, jobs) if apart else (job() for job in jobs)
        found = []
        for (_, group, _), (candidates, places, spent) in zip(groups, results, strict=True):
            self._spending(spent)
            homes = {
                id(c.target): Target(self.setup, c.target.population, self._spending)
                for c, place in zip(candidates, places, strict=True)
                if place is None
            }
            for candidate, place in zip(candidates, places, strict=True):
                found.append(
                    candidate.entered(
                        homes[id(candidate.target)] if place is None else group[place]
                    )
                )
        return found

    def _raced(self, field: list[Candidate], trials: int) -> list[Candidate]:
        first = trials if self.ranking else self._share(_QUALIFYING)
        return race_within(field, trials, first, self._rng)

    def _rerank(self, newcomers: list[Candidate], share: float) -> None:
        """Race the newcomers against the leaders so far, on new records."""
        leaders, others = self.ranking[:4], self.ranking[4:]
        field = [each.entered() for each in leaders + newcomers]
        try:
            ranked = self._raced(field, self._share(share)) if field else []
            placed = {*map(id, ranked)}
            field = ranked + [each for each in field if id(each) not in placed]
            field = self.rarity.ranked(field) if self.rarity else field
        except BaseException:
            field.sort(key=lambda candidate: -clopper_pearson(candidate.wins, candidate.trials)[0])
            raise
        finally:
            self.ranking = field + others
        best: dict[Target, dict[str, Prover]] = defaultdict(dict)
        for candidate in self.ranking:
            if not isinstance(candidate.prover, UserProver):
                best[candidate.target].setdefault(candidate.attack, candidate.prover)
        for target, provers in best.items():
            target.leaders = list(provers.values())[:4]

    def _vary_shapes(self, scouts: Sequence[Attack]) -> None:
        added = sum(self._pool.near(target.population.name) for target in self._promising(2))
        populations = self._pool.populations[len(self._pool.populations) - added :]
        targets = [Target(self.setup, each, self._spending) for each in populations]
        best = list(dict.fromkeys(candidate.attack for candidate in self.ranking))[:3]
        if targets := [target for target in targets if target.can_win]:
            self._rerank(
                self._enter([(a, targets) for a in scouts if a.name in best], 0), _RERANKING
            )

    def _promising(self, count: int) -> list[Target]:
        """The best targets so far, one to a family."""
        best: dict[str, Target] = {}
        for target in [*(candidate.target for candidate in self.ranking), *self._targets]:
            best.setdefault(self._pool.family(target.population.name), target)
        return list(best.values())[:count]

    @property
    def champions(self) -> list[Candidate]:
        """The best prover of each attack."""
        found: dict[str, Candidate] = {}
        for candidate in self.ranking:
            found.setdefault(candidate.attack, candidate)
        return list(found.values())

    def _finish(self) -> None:
        champions = self.champions
        least = int(not self.setup.costly)
        if each := min(4000, self._share(_SCORING) // len(champions)) or least:
            self.scores = sorted(
                (score(c, each, self._rng) for c in champions), key=lambda s: -s.wins
            )
        finalists = {id(e): e for e in [*self.ranking[:5], *(s.candidate for s in self.scores[:3])]}
        rest = [each for each in champions if id(each) not in finalists]
        self.ranking = []
        try:
            self._rerank(list(finalists.values()), _FINAL)
        finally:
            self.ranking += rest


def score(candidate: Candidate, trials: int, rng: Rng) -> AttackScore:
    results = candidate.target.fresh(candidate.prover, trials, rng)
    return AttackScore(candidate, sum(int(result.won.sum()) for result in results), trials)


def _attack(
    attack: Attack, targets: Sequence[Target], trials: int, rng: Rng
) -> tuple[list[Candidate], list[int | None], int]:
    """Its candidates, the place of each one's target among those given, and the trials spent."""
    spent: list[int] = []
    own, setup, found = [t.spending(spent.append) for t in targets], targets[0].setup, []
    allowance = calls_for(setup, trials + 10) if attack.effort and setup.costly else math.inf
    with setup.budget.allowed(allowance):
        for candidate in attack.run(own, trials, rng):
            found.append(candidate)
    return found, [own.index(c.target) if c.target in own else None for c in found], sum(spent)


def calls_for(setup: Setup, trials: int) -> int:
    """The calls of so many trials, with those of a user's tester that are made twice."""
    return math.ceil(1.07 * trials * setup.rounds)
