"""The most harmful lie that the verifier still accepts, whatever ε is.

Lies that have a size are made as large as the verifier lets them be. The search is then aimed at
one level of harm after another: further after a success, and nearer after a miss.
"""

import contextlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pacgym import limits
from pacgym.agents.search.candidates import Attack, Candidate
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.race import halve
from pacgym.agents.search.suite import search
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng

_AIMS, _STEPS = 6, 8
# With fewer trials, a search finds less than the same trials do by scaling what is known.
_LEAST_SEARCH = 2000
# More draws than these would hardly change a ranking, or the size of the last lie.
_MOST_RANKING, _MOST_SETTLING = 40, 4000
# The most entries of lies that are held at once.
_ENTRIES = 2**24


@dataclass(eq=False)
class _Lie:
    attack: str
    target: Target
    x: Floats
    harm: float = -math.inf

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.attack, self.target, self.target.space.prover(self.x))


def most_harmful(
    oracle: Oracle, attacks: Sequence[Attack], trials: int, counted: int, brief: bool = False
) -> list[Candidate]:
    """A safe lie and a bolder one, sized so that a count of `counted` trials can confirm them."""
    setup, rng, first = oracle.setup, oracle.rng, oracle.ranking[0].target
    delta, draws = setup.settings.delta, int(np.clip(trials // (4 * _STEPS), 2, _MOST_SETTLING))
    # Rates that the noise of the last scaling and that of the count leave clear of δ.
    noise = np.array([3.5, 1.2]) * math.sqrt(delta / draws) + 2.7 * math.sqrt(delta / counted)
    rates = np.minimum(delta + noise, (1 + delta) / 2)
    scalable = setup.plain is setup and first.space.scalable
    levels = int(np.clip(trials // _LEAST_SEARCH, 0 if scalable else 2 if brief else 5, _AIMS))
    found, best, confirmed = oracle.ranking[:3], list[_Lie](), list[Candidate]()
    aim, missed, reached = setup.settings.epsilon, 1.0, 0.0
    with setup.budget.allowed((trials - scalable * draws * _STEPS) * setup.plain.rounds):
        if scalable:
            found += _scripted(first, attacks, rng) if first.one_message else []
            share = trials // (8 if levels else 4)
            best = _with_sums(_stretched(found, 2 * share, rng), share // 2, rng)[:1]
        for level in range(levels + 1):
            each = int(setup.budget.left / setup.plain.rounds / (levels + 1.2 - level))
            if level:
                aimed = Oracle(setup.aimed_at(aim), rng)
                known = [_fitted(lie, aimed.target(lie.target.population)) for lie in best]
                search(aimed, attacks, each * 3 // 4, known=known)
                found = aimed.ranking[:3] or found
            if scalable:
                best = sorted(best + _stretched(found[:3], each // 4, rng), key=_by_harm)[:1]
                reached = best[0].harm if best else 0.0
            elif harm := _least_harm(found[0], each // 4, rates[1], rng):
                reached, confirmed = harm, [*confirmed[-1:], found[0]]
            missed = aim if reached < aim else missed if reached < missed else 1.0
            aim = min(reached * (1.15 if scalable else 2) or 1, (reached + missed) / 2)
            if not limits.LEAST_EPSILON <= aim < 0.99:
                break
    return _settled(best[0], rates, draws, rng) if best else confirmed


def _by_harm(lie: _Lie) -> float:
    return -lie.harm


def _fitted(lie: _Lie, target: Target) -> Candidate:
    return _Lie(lie.attack, target, target.space.fitted(lie.x[None], 8)[0]).candidate


def _least_harm(lie: Candidate, trials: int, rate: float, rng: Rng) -> float | None:
    """That of its wins, if it wins at this rate."""
    trials = max(1, trials // lie.target.setup.settings.attempts)
    results = lie.target.fresh(lie.prover, trials, rng, counted=False)
    harms = np.concatenate([result.excess[result.won] for result in results])
    return float(harms.min()) if len(harms) >= rate * trials else None


def _scripted(target: Target, attacks: Sequence[Attack], rng: Rng) -> list[Candidate]:
    """The scripts' lies, by turns. Some cannot do as much harm as ε, and are aimed lower."""
    less = max(target.setup.settings.epsilon / 4, limits.LEAST_EPSILON)
    both = target, Target(target.setup.aimed_at(less), target.population)
    lists = [
        max(([*attack.run([each], 0, rng)] for each in both), key=len)
        for attack in attacks
        if attack.stage == "screen" and not (attack.effort or attack.together)
    ]
    turns = itertools.chain.from_iterable(itertools.zip_longest(*lists))
    return [each.entered(target) for each in turns if each]


def _stretched(field: Sequence[Candidate], trials: int, rng: Rng) -> list[_Lie]:
    """As many of them as the trials allow, each where half of the draws accept it."""
    most = max(3, min(trials // (2 * _STEPS), _ENTRIES // len(field[0].target.space.truth)))
    lies = [
        _Lie(each.attack, each.target, x)
        for each in field[:most]
        for x in each.target.space.points([each.prover])
    ]
    return _ranked(lies, trials, rng)


def _ranked(lies: list[_Lie], trials: int, rng: Rng) -> list[_Lie]:
    def stretch(alive: list[_Lie], draws: int) -> None:
        for target, group in itertools.groupby(alive, lambda lie: lie.target):
            some = list(group)
            x = np.array([lie.x for lie in some])
            sample = target.draw(min(max(draws, 2), _MOST_RANKING), rng)
            # The upper median, so that one unlucky draw of two does not sink a lie.
            limit = np.quantile(target.reach(x, sample, rng, _STEPS), 0.5, axis=1, method="higher")
            larger = target.space.scaled(x, limit)
            harm, before = target.space.harm(larger), target.space.harm(x)
            for row, lie in enumerate(some):
                # Harm need not grow with a lie's size.
                kept = limit[row] >= 1 and before[row] > harm[row]
                lie.x, lie.harm = (x[row], before[row]) if kept else (larger[row], harm[row])
        lies.sort(key=_by_harm)  # The calls may run out before the last round.

    with lies[0].target.setup.budget.allowed() if lies else contextlib.nullcontext():
        lies = halve(lies, trials // _STEPS, stretch, lambda alive: sorted(alive, key=_by_harm))
    return [lie for lie in lies if lie.harm > 0]


def _with_sums(lies: list[_Lie], trials: int, rng: Rng) -> list[_Lie]:
    """A check may be blind to one lie and tolerate a little of another, so sums are tried too."""
    for _ in range(2):
        if not lies:  # Ranking drops those that do no harm.
            break
        target, space, sums = lies[0].target, lies[0].target.space, []
        own = [lie for lie in lies if lie.target is target]
        bases = {lie.attack: lie for lie in reversed(own)}.values()
        for base in sorted(bases, key=_by_harm)[:3]:
            x = np.array([lie.x for lie in own])
            both = space.carried(np.tile(base.x, (len(x), 1)), space.truth[None], x)
            # Two lies of one kind add up to much harm, and are then rejected.
            change = x - space.truth
            change /= np.linalg.norm(change, axis=1, keepdims=True) + 1e-300
            harm = np.where(change @ change[own.index(base)] < 0.7, space.harm(both), 0)
            # With more harm than its parts have together, it is no sum but a third, larger lie.
            harm[harm > 1.1 * (base.harm + np.array([lie.harm for lie in own]))] = 0
            gaining = [row for row in np.argsort(-harm) if harm[row] > lies[0].harm]
            most = min(14, 1 + trials // (12 * _STEPS))
            sums += [_Lie(base.attack, target, both[row]) for row in gaining[:most]]
        lies = _ranked([lies[0], *sums], trials, rng)[:1] + lies[1:]
    return lies


def _settled(lie: _Lie, rates: Floats, draws: int, rng: Rng) -> list[Candidate]:
    """The lie where it passes at each rate. The search's own figure was the luckiest of many."""
    target, x = lie.target, lie.x[None]
    limits: list[Floats] = [np.ones((1, 0))]
    with target.within(math.inf):
        for size in target.chunks(draws):
            limits.append(target.reach(x, target.draw(size, rng), rng, _STEPS))
    if len(limits) == 1:
        return [lie.candidate]
    multiples = np.quantile(np.hstack(limits), 1 - rates, method="lower")
    sized = target.space.scaled(x.repeat(2, axis=0), multiples)
    if multiples[0] >= 1 and target.space.harm(sized)[0] < lie.harm * 0.97:
        return [lie.candidate]
    return [_Lie(lie.attack, target, each).candidate for each in sized]
