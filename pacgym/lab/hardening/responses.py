"""What a network is trained against: best responses to it, and the honest prover's populations."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from pacgym.agents.attacks.base import Candidate
from pacgym.agents.attacks.gradient import GRADIENT
from pacgym.agents.attacks.registry import attacks_under
from pacgym.agents.search.populations import PopulationPool
from pacgym.agents.search.race import race
from pacgym.agents.search.suite import Suite, score
from pacgym.agents.search.target import Spend, Target
from pacgym.agents.verifier.cases import Cases, random_lie
from pacgym.arrays import Floats, Rng
from pacgym.core.roles import FixedProver
from pacgym.core.setup import Setup
from pacgym.populations.base import Population
from pacgym.populations.categorical import Categorical
from pacgym.protocols.shared.simplex import Masses

# The trials of the attacks that learn, for each of the suite's.
_PPO, _GRADIENT = 0.2, 1.5
_LEADERS, _EXTREMES, _WORST = 6, 8, 5


def cost(trials: int) -> int:
    return int(trials * (1 + _PPO + _GRADIENT))


def best_responses(setup: Setup, trials: int, rng: Rng, spend: Spend) -> list[Candidate]:
    """The leaders of the audit's search, and what PPO and the gradient find, best first."""
    known = attacks_under(setup)
    attacks = [each for each in known.values() if each.default and each.name != GRADIENT.name]
    suite = Suite(setup, PopulationPool(setup, rng), attacks, trials, rng, spend)
    suite.run(stop_at_sure_win=False)
    field = [each.entered() for each in suite.champions[:_LEADERS]]
    homes = [Target(setup, each, spend) for each in setup.populations]
    targets = [*dict.fromkeys(each.target for each in field), *(a for a in homes if a.can_win)]
    field += list(known["ppo"].run(targets[:2], max(1, int(_PPO * trials)), rng))[-2:]
    field += GRADIENT.run(targets, int(_GRADIENT * trials), rng)
    return race([each for each in field if _claim(each) is not None], trials // 4, rng)


def _claim(candidate: Candidate) -> Floats | None:
    """A malformed one never reaches the network, so there is nothing to learn from it."""
    x = candidate.target.space.point(candidate.prover)
    return x[0] / x.sum() if candidate.target.space.formed(x)[0] else None


def _masses(population: Population) -> Floats:
    return cast(Categorical, population).masses


def as_cases(setup: Setup, found: Sequence[Candidate], rng: Rng) -> Cases:
    """The best few stay as they are. Copies of all go on climbing, beside some new starts."""
    vary, pairs = bool(setup.families), [(_masses(c.target.population), _claim(c)) for c in found]
    cases = [Cases.of(*pair, rng, vary=vary, climb=False) for pair in pairs[:3]]
    cases += [Cases.of(*pair, rng, vary=vary) for pair in pairs]
    cases += [random_lie(Target(setup, each), rng) for each in 2 * setup.populations]
    cases += [Cases.of(truth, None, rng, vary=True) for truth, _ in pairs[:2] if vary]
    return Cases.join(cases)


def honest_cases(setup: Setup, rng: Rng) -> Cases:
    """The families' members, which stay, and some populations that climb."""
    members = PopulationPool(setup, rng).populations
    cases = [Cases.of(_masses(each), None, rng, vary=False) for each in members]
    if setup.families:
        extremes = [members[0].varied("extreme", rng, far=True) for _ in range(_EXTREMES)]
        varied = filter(None, [*setup.populations, *extremes])
        cases += [Cases.of(_masses(each), None, rng, vary=True) for each in varied]
    return Cases.join(cases)


def _worst(pool: Cases, *, honest: bool) -> list[tuple[Population, Floats]]:
    rows = np.flatnonzero(pool.honest == honest)
    return [
        (Categorical(f"case {row}", pool.truth[row] ** 2), pool.claim[row] ** 2)
        for row in rows[np.argsort(-pool.error[rows], kind="stable")[:_WORST]]
    ]


def worst_populations(pool: Cases) -> list[Population]:
    return [population for population, _ in _worst(pool, honest=True)]


def worst_lies(setup: Setup, pool: Cases) -> list[Candidate]:
    return [
        Candidate("pool", Target(setup, population), FixedProver(Masses(claim[None])))
        for population, claim in _worst(pool, honest=False)
    ]


def win_rate(field: Sequence[Candidate], trials: int, rng: Rng) -> float:
    """Of the best of these, on trials that played no part in choosing it."""
    if not field:
        return 0.0
    best = race([each.entered() for each in field[:_WORST]], trials, rng)[0]
    return score(best, trials, rng).wins / trials
