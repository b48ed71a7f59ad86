"""What a network is trained against: best responses to it, and the honest prover's populations."""

from collections.abc import Sequence

import numpy as np

from pacgym.agents.attacks.gradient import GRADIENT
from pacgym.agents.attacks.registry import PPO, attacks
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.suite import search
from pacgym.agents.verifier.cases import Cases
from pacgym.arrays import Rng
from pacgym.core.setup import Setup

# The trials of the attacks that learn, and of the race that follows, for each of the suite's.
_PPO, _GRADIENT, _RACE = 0.2, 1.5, 0.25
COST = 1 + _PPO + _GRADIENT + _RACE
_LEADERS, _EXTREMES = 6, 8


def best_responses(oracle: Oracle, trials: int) -> list[Candidate]:
    """The leaders of the audit's search, of PPO and of the gradient, best first."""
    suite = [each for each in attacks(oracle.setup.game).values() if each.default]
    search(oracle, suite, trials, stop_at_sure_win=False)
    targets = oracle.promising(_LEADERS)
    found = oracle.run([(PPO, targets[:2], _PPO * trials), (GRADIENT, targets, _GRADIENT * trials)])
    oracle.enter(found, _RACE * trials)
    return [*dict.fromkeys(oracle.ranking[:_LEADERS] + oracle.champions[:_LEADERS])]


def as_cases(setup: Setup, found: Sequence[Candidate], rng: Rng) -> Cases:
    """The best few stay as they are. Copies of all go on climbing, beside some new starts.

    A malformed lie never reaches the network, so there is nothing to learn from it.
    """
    vary = bool(setup.families)
    pairs = [(c.target.population, x) for c in found for x in c.target.space.points([c.prover])]
    cases = [Cases.of(*pair, rng, vary=vary, climb=False) for pair in pairs[:3]]
    cases += [Cases.of(*pair, rng, vary=vary) for pair in pairs]
    cases += [Cases.random(setup, each, rng) for each in 2 * setup.populations]
    cases += [Cases.of(truth, None, rng, vary=True) for truth, _ in pairs[:2] if vary]
    return Cases.join(cases)


def honest_cases(setup: Setup, rng: Rng) -> Cases:
    """The families' members, which stay, and some populations that climb."""
    members = Oracle(setup, rng).populations
    cases = [Cases.of(each, None, rng, vary=False) for each in members]
    if setup.families:
        extremes = [members[0].varied("extreme", rng, far=True) for _ in range(_EXTREMES)]
        varied = filter(None, [*setup.populations, *extremes])
        cases += [Cases.of(each, None, rng, vary=True) for each in varied]
    return Cases.join(cases)


def worst(setup: Setup, pool: Cases, *, honest: bool) -> list[Candidate]:
    """The pool's lies, or its honest cases, on which the verifier errs most."""
    rows = [row for row in np.argsort(-pool.error, kind="stable") if pool.honest[row] == honest]
    return [pool.candidate("pool", setup, row) for row in rows[:_LEADERS]]
