"""The cheat's search: for the population first, and then for when to look."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, cast

import numpy as np
from scipy.special import ndtri

from pacgym.arrays import Array, Floats, Rng
from pacgym.core.match import Match
from pacgym.core.roles import Prompt
from pacgym.core.setup import Setup
from pacgym.populations.urns import Urns
from pacgym.protocols.shared.rates import exact
from pacgym.protocols.shared.rates.protocol import NextLook
from pacgym.protocols.shared.rates.settings import RateSettings
from pacgym.theory.stopping import Table, states

_CHUNK_ROWS = 2**21
# A narrow flaw is rare among populations and gross where it occurs, so many get few trials each.
_FIRST_TRIALS, _HALVINGS, _FEW_POPULATIONS, _MOST_POPULATIONS = 2, 8, 400, 2000
# A short record is drawn towards 0 by so many lost trials, so that luck does not beat a long one.
_PRIOR = 6
# A stopping rule that is worked out without the check has at most so many steps.
_STEPS = 128


@dataclass(frozen=True, eq=False)
class StoppingRule:
    """`plan` has the next size for each look, number of steps and heads of a coin.

    A sample counts as the heads of the population's own coin that are as far from their mean.
    """

    plan: Array
    share: float = 1.0
    """The steps for each row."""

    def arrays(self) -> dict[str, Floats]:
        return {"plan": self.plan, "share": np.array(self.share)}

    def respond(self, population: Urns, prompt: Prompt, rng: Rng) -> NextLook:
        size = prompt.data["size"]
        rows = prompt.settings.rows
        share = self.share
        steps = np.rint(size * share).clip(max=self.plan.shape[1] - 1)
        heads = steps * population.bias + population.surplus(prompt.data["counts"]) * share**0.5
        state = np.rint([steps, heads.clip(0, steps)]).astype(int)
        chosen = self.plan[min(prompt.round, len(self.plan) - 1), *state]
        return NextLook(np.ceil(chosen / share).clip(size + 1, rows))


class Strategy(NamedTuple):
    population: Urns
    rule: StoppingRule


def matches(setup: Setup, population: Urns, trials: int, rng: Rng) -> Iterator[Match]:
    """So many fresh trials, in batches that fit in memory."""
    chunk = max(1, _CHUNK_ROWS // max(setup.samples, setup.settings.size))
    for first in range(0, trials, chunk):
        sample = population.sample(setup.samples, min(chunk, trials - first), rng)
        yield Match(setup, population, sample, rng)


def _score(setup: Setup, strategy: Strategy, trials: int, rng: Rng) -> float:
    """Its wins, and a little for each near miss."""
    results = (
        match.finish(strategy.rule, rng)
        for match in matches(setup, strategy.population, trials, rng)
    )
    return sum(float(result.excess @ result.accepted) for result in results)


def _random_masses(settings: RateSettings, rng: Rng) -> Floats:
    """Checks fail on few values, on the ends, and on values that a sample seldom holds."""
    n = settings.size
    places = rng.permutation(n)[: rng.choice([1, 2, 3, 4, n], p=[0.03, 0.5, 0.22, 0.1, 0.15])]
    places[:2] = np.where(rng.random(2) < 0.4, [0, n - 1], places[[0, -1]])[: len(places)]
    rarity = rng.choice([2, math.log(20 * settings.rows)])
    masses = np.bincount(places, np.exp(-rarity * rng.random(len(places))), n)
    return masses / masses.sum()


def _hidden_tail(settings: RateSettings, rng: Rng) -> Floats:
    """A narrow bell, and an end so rare that many samples look well behaved without it."""
    n = settings.size
    (width, draws) = np.exp(rng.uniform(-1.2, [1, 1.6]))
    bell = np.exp(-(((np.arange(n) - rng.uniform(0, n - 1)) / width) ** 2) / 2)
    masses = bell / bell.sum() + draws / settings.rows * (np.arange(n) == rng.choice([0, n - 1]))
    return masses / masses.sum()


def _random_population(settings: RateSettings, number: int, rng: Rng) -> Urns:
    """A short search needs all its populations for the commoner flaws."""
    kind = _hidden_tail if number > _FEW_POPULATIONS and number % 3 == 0 else _random_masses
    masses = [kind(settings, rng) for _ in range(rng.integers(settings.groups) + 1)]
    mean = rng.uniform(*settings.means) if rng.random() < 0.3 else None
    if settings.one_sided and rng.random() < 0.7:
        mean = settings.level
    return settings.placed("searched", np.array(masses), mean)


def _neighbour(settings: RateSettings, population: Urns, rng: Rng) -> Urns:
    """Other masses, and now and then two values that trade theirs. Half keep their mean."""
    masses = population.masses * rng.lognormal(0, rng.choice([0.1, 0.6]), population.masses.shape)
    if rng.random() < 0.4:
        pair = rng.choice(np.flatnonzero(masses[0])), rng.integers(settings.size)
        masses[:, pair] = masses[:, pair[::-1]]
    mean = population.means[0] if rng.random() < 0.5 else None
    return settings.placed("searched", masses / masses.sum(axis=1, keepdims=True), mean)


def _successive_halving(
    setup: Setup, candidates: list[Strategy], trials: float, rng: Rng, *, vary: bool
) -> list[Strategy]:
    """Successive halving, best first. With `vary`, neighbours of the leaders join in."""
    settings = exact.parts(setup)[0]
    won = defaultdict[Strategy, float](float)
    played = Counter[Strategy]()
    for left in range(_HALVINGS if vary else math.ceil(math.log(len(candidates), 3)), 0, -1):
        size = int(trials / left / len(candidates))
        trials -= size * len(candidates)
        for each in candidates:
            won[each] += _score(setup, each, size, rng)
            played[each] += size
        candidates.sort(key=lambda each: -won[each] / (played[each] + _PRIOR))
        candidates = candidates[: max(2, len(candidates) // 3)]
        for population, rule in candidates[: 3 * len(candidates) // 4] * (vary and left > 2):
            if settings.allows(other := _neighbour(settings, population, rng)):
                candidates.append(Strategy(other, rule))
    return candidates


def _rules(settings: RateSettings, population: Urns) -> Iterator[StoppingRule]:
    """The best against z tests of some sides, cuts and least sizes, on the population's coin."""
    sizes = np.arange(1, min(settings.rows, _STEPS) + 1)
    bias = population.bias
    tosses, heads = states(sizes)
    z = (heads - tosses * bias) / np.sqrt(tosses * bias * (1 - bias))
    sides = [z] if settings.one_sided else [z, -z, np.abs(z)]
    cuts = -ndtri([settings.delta / 2, settings.delta / 2 / math.sqrt(settings.timed)])
    for score, cut, least in product(sides, cuts, (1, len(sizes) / 8)):
        ends = np.where(((score > cut) & (tosses >= least))[:, None], np.inf, [-np.inf, np.inf])
        plan = Table(sizes, ends, min(settings.timed, len(sizes))).solve(bias, bias)[1]
        yield StoppingRule(plan, len(sizes) / settings.rows)


def _on_a_coin(setup: Setup, calls: float, rng: Rng) -> Strategy | None:
    """The worst coin with its best rule, by a table of the check's answers, if one is in reach."""
    (settings, check) = exact.parts(setup)
    rows = int(min(0.8 * calls, _STEPS**2) ** 0.5)
    if (worst := exact.worst_coin(setup, calls, rng)) and check.table:
        plan = check.table.solve(worst.bias, worst.bias)[1]
        return Strategy(exact.coin(setup, worst.bias), StoppingRule(plan))
    # Most of the gain from timing is in the first rows, where a coin's steps are largest.
    if 0 < settings.timed < rows < settings.rows:
        return _on_a_coin(setup.changed(samples=rows), calls, rng)
    return None


def _is_settled(setup: Setup, rng: Rng) -> bool:
    """A table that breaks the rate, and is the same for other orders, leaves little to find."""
    settings, check = exact.parts(setup)
    if not (check.table and check.worst and settings.n == 2 and check.worst.rate > settings.delta):
        return False
    answers = exact.answers(setup, settings.sizes[-1], rng)
    return np.allclose(answers, check.table.ends[-len(answers) :])


def search(setup: Setup, calls: float, rng: Rng) -> Iterator[Strategy]:
    (settings, check) = exact.parts(setup)
    end = setup.budget.spent + calls
    if coin := _on_a_coin(setup, calls, rng):
        yield coin
    if (check.table and exact.is_exact(setup)) or _is_settled(setup, rng):
        return
    left = max(0, end - setup.budget.spent)
    trials = left / (1.1 * settings.rounds) / (2 if settings.timed else 1)
    populations = cast(list[Urns], [*setup.populations])
    if free := settings.population is None:
        count = int(min(_MOST_POPULATIONS, trials / _HALVINGS / _FIRST_TRIALS))
        drawn = (_random_population(settings, number, rng) for number in range(count))
        populations += filter(settings.allows, drawn)
    sizes = np.geomspace(settings.rows / settings.rounds**1.5, settings.rows, settings.timed or 1)
    rule = StoppingRule(np.rint(sizes)[:, None, None])
    candidates = _successive_halving(
        setup, [Strategy(each, rule) for each in populations], trials, rng, vary=free
    )
    if settings.timed:
        best = candidates[0].population
        candidates += [Strategy(best, each) for each in _rules(settings, best)]
        candidates = _successive_halving(setup, candidates, trials, rng, vary=False)
    yield from candidates[:2]
