"""The one search: attacks take turns, and effort goes to the one that is gaining."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pacgym.agents.search.candidates import Attack, Candidate
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.race import UNSEEN, has_gained, race
from pacgym.agents.search.traced import LEAST_TRIALS, learn_conditions
from pacgym.arrays import Floats
from pacgym.lies.noise import harm_noise
from pacgym.theory.confidence import clopper_pearson

# Shares of the search's trials: for the race of the scripts, each later race, and the last.
_SCRIPTS, _RACE, _FINAL = 0.08, 0.025, 0.12
# The most that the last race may add for lies that are not near.
_BREADTH = 0.2
# The most of its trials that a search gives to a first try of every script.
_QUALIFYING = 0.75
# The attacks' shares of what the scripts have left: on several populations, and then on the best.
_PASSES, _LEAST_PASS = (0.47, 0.3), 0.08
# A long search starts its races with a draw for so many of its trials, which saves short rounds.
_PER_DRAW = 200_000
# A lie that is accepted at this share of its size is worth the second pass.
_NEAR = 0.9
# One that wins this often is not.
_NEARLY_SURE = 0.97
# How many times its usual effort the attack of the leading lie gets in that pass.
_GAINING = 4
# Where calls are dear, a search that ends near δ starts again with only so many times the trials.
_DECISIVE = 4


def search(
    oracle: Oracle,
    attacks: Sequence[Attack],
    trials: int,
    *,
    most: int = 0,
    known: Sequence[Candidate] = (),
    stop_at_sure_win: bool = True,
) -> None:
    """Rank what the attacks find, with the `known` lies, in about so many trials of one attempt.

    While it gains, or if it ends near δ, it goes on up to the `most`. That is a hard limit
    wherever calls are dear.
    """
    setup, single, most = oracle.setup, oracle.setup.single, max(most, trials)
    with setup.budget.allowed(most * single.rounds if setup.costly else math.inf):
        if (room := min(trials, oracle.left)) > LEAST_TRIALS:
            learn_conditions(setup.plain, room, oracle.rng)
        once = [attack for attack in attacks if not attack.any_threat]
        if once and single.settings != setup.settings:
            # A lie that is sent again wins at least as often as when it is sent once.
            first, attacks = Oracle(single, oracle.rng), [a for a in attacks if a.any_threat]
            first.populations, trials = oracle.populations, trials // (1 + bool(attacks))
            try:
                search(
                    first,
                    once,
                    trials,
                    most=most // (1 + bool(attacks)),
                    stop_at_sure_win=stop_at_sure_win,
                )
            finally:
                oracle.needed, best = first.needed, first.ranking[:3] + first.champions
                oracle.ranking = [c.entered(oracle.target(c.target.population)) for c in best[:1]]
            known = [*known, *dict.fromkeys(best)]
        each = single.rounds / setup.rounds
        first_trials, end = trials * each, oracle.spent + most * each
        _Search(oracle, first_trials, stop_at_sure_win).run(attacks, known, most * each)
        left = min(end - oracle.spent, _DECISIVE * first_trials if setup.costly else end)
        if left > first_trials and _is_decisive(oracle):
            _Search(oracle, left, stop_at_sure_win).run(attacks, [], left)


class _Search:
    def __init__(self, oracle: Oracle, trials: float, stop_at_sure_win: bool) -> None:
        self._oracle, self._trials, self._stops = oracle, trials, stop_at_sure_win

    def run(self, attacks: Sequence[Attack], known: Sequence[Candidate], most: float) -> None:
        oracle, start = self._oracle, self._oracle.spent
        if not any(each.record for each in oracle.ranking):
            oracle.unit = 1 + int(self._trials / _PER_DRAW)
        self._try_scripts([attack for attack in attacks if attack.stage == "screen"], known, most)
        self._trials = min(self._trials, oracle.left)
        given = {attack.name for attack in attacks if attack.any_threat and not attack.effort}
        later = [a for a in attacks if a.stage != "screen" and a.applies(*oracle.promising(1)[:1])]
        earlier = oracle.ranking[:1]
        if later:
            self._resize(oracle.ranking[:4], given, _RACE)
            self._pass(later, _PASSES[0] if len(later) > 1 else 1 - _FINAL - _RACE)
        share, proven = _PASSES[1], oracle.setup.within_delta(oracle.setup.soundness_bound)
        while len(later) > 1 and oracle.ranking and not self._wins(_NEARLY_SURE):
            # Near a win, or with a new leader, it takes all its first trials. If it gains, more.
            gaining = not proven and any(each.improving for each in oracle.ranking)
            moving = not proven and oracle.ranking[:1] != earlier
            end = most if gaining else self._trials * (moving or _is_near(oracle.ranking[0]))
            left = (start + end - oracle.spent) / max(self._trials, 1) - _FINAL - 3 * _RACE
            if left < _LEAST_PASS:
                break
            before, earlier = oracle.spent, oracle.ranking[:1]
            self._again(later, min(share, left))
            if oracle.spent == before:  # Scripts alone have nothing more to try.
                break
            share *= 2
        self._resize([*dict.fromkeys(oracle.ranking[:2] + oracle.champions[:4])], given, _FINAL)
        # A lie that wins by the verifier's bad luck may be far off on all other draws. So if
        # nearness has led to no win, some more trials go to all lies alike.
        spare = min(start + most - oracle.spent, oracle.left) - _FINAL * self._trials
        wide = not (proven or any(best.wins for best in oracle.ranking[:1]))
        oracle.enter(
            [], _FINAL * self._trials, breadth=wide * np.clip(spare, 0, _BREADTH * self._trials)
        )

    def _wins(self, rate: float = 1) -> bool:
        """Whether the search may end, since its best lie wins this often."""
        return self._stops and any(best.rate >= rate for best in self._oracle.ranking[:1])

    def _try_scripts(
        self, scripts: Sequence[Attack], known: Sequence[Candidate], most: float
    ) -> None:
        """On every population, and then the best few of them near the best populations."""
        oracle, effort = self._oracle, sum(attack.effort for attack in scripts)
        homes = oracle.populations[:1] if oracle.ranking else oracle.populations
        targets = oracle.promising(3) if oracle.ranking else oracle.winnable(homes)
        unit = _PASSES[0] * self._trials / max(effort, 1)
        plan = [(each, targets or oracle.promising(1), unit * each.effort) for each in scripts]
        field, first = [*known, *oracle.run(plan)], _QUALIFYING * most
        if len(field) > max(1, first) and not oracle.ranking:
            oracle.needed = math.ceil(len(field) / _QUALIFYING)
        first = min(first, max(_SCRIPTS * self._trials, 1.1 * len(field)))
        oracle.enter(field, _SCRIPTS * self._trials, first)
        if scripts and not self._wins():
            near = [each for t in oracle.promising(2) for each in oracle.neighbours(t.population)]
            best, targets = {each.attack for each in oracle.champions[:3]}, oracle.winnable(near)
            plan = [(each, targets, 0) for each in scripts if each.name in best and targets]
            oracle.enter(oracle.run(plan), _RACE * self._trials * bool(plan))

    def _pass(self, attacks: Sequence[Attack], share: float) -> None:
        """The attacks that find lies, and then those that improve the best of them."""
        oracle = self._oracle
        unit = share * self._trials / max(1, sum(attack.effort for attack in attacks))
        for stage in ("explore", "refine"):
            if (chosen := [a for a in attacks if a.stage == stage]) and not self._wins():
                found = oracle.run(
                    (a, oracle.promising(a.targets), unit * a.effort) for a in chosen
                )
                # Over several rounds only wins rank the lies, which takes more trials.
                trials = _RACE * self._trials * min(oracle.setup.plain.rounds**0.8, 5)
                oracle.enter(found, trials, first=trials)

    def _again(self, attacks: Sequence[Attack], share: float) -> None:
        """One more pass, on the best population, with most effort for the attack that leads."""
        oracle, before = self._oracle, self._oracle.ranking[0]
        for each in oracle.ranking:
            each.improving = False
        effort = {a.name: a.effort * (_GAINING if a.name == before.attack else 1) for a in attacks}
        self._pass(
            [replace(a, targets=1, effort=effort[a.name]) for a in attacks if a.effort], share
        )
        if (best := oracle.ranking[0]).record is not before.record:
            best.improving |= has_gained(before, best, _RACE * self._trials, oracle.rng)

    def _resize(self, field: Sequence[Candidate], given: set[str], share: float) -> None:
        """Where a lie does harm only in some trials, a larger one does so more often and passes
        less often. Only trials can tell which size wins most. A `given` prover plays as it is.
        """
        oracle, setup = self._oracle, self._oracle.setup
        if not (harm_noise(setup) or setup.settings.attacker_samples):
            return
        found = [each for each in field if each.attack not in given]
        for span in (3, 1.4, 1.12):
            trials = int(min(share * self._trials, oracle.left) / (3 * max(1, len(found))))
            sizes = [_multiples(each, span ** np.linspace(-1, 1, 9)) for each in found]
            found = [race(each, trials, oracle.rng)[0] for each in sizes if each]
        oracle.enter(found, _RACE * self._trials)


def _is_decisive(oracle: Oracle) -> bool:
    """Whether a lie that is only a little better than the best would change the verdict."""
    setup, delta = oracle.setup, oracle.setup.settings.delta
    return not setup.within_delta(setup.soundness_bound) and any(
        best.rate > delta / 2 and clopper_pearson(best.wins, best.trials)[0] <= delta
        for best in oracle.ranking[:1]
    )


def _is_near(lie: Candidate) -> bool:
    near = np.concatenate([[0], *lie.record])
    return lie.wins > 0 or near.sum() > _NEAR * (near > UNSEEN).sum()


def _multiples(candidate: Candidate, multiples: Floats) -> list[Candidate]:
    """Its lie at each of these sizes, if it has a size."""
    space, prover = candidate.target.space, candidate.prover
    if hasattr(prover, "times"):
        provers = map(prover.times, multiples.tolist())
    elif space.scalable and candidate.target.setup.rounds == 1 and len(x := space.points([prover])):
        provers = map(space.prover, space.scaled(x.repeat(len(multiples), axis=0), multiples))
    else:
        return []
    return [Candidate(candidate.attack, candidate.target, each) for each in provers]
