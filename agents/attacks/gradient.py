"""Follows the gradient of the win rate through a verifier whose rule is public and smooth.

The population moves with the lie, unless the user named it.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pacgym.agents.attacks.base import Attack, Candidate
from pacgym.agents.attacks.least_change import starts
from pacgym.agents.search.target import Target, trial_cost
from pacgym.agents.verifier.cases import Cases, random_lie
from pacgym.arrays import Rng
from pacgym.core.roles import FixedProver
from pacgym.core.setup import Setup
from pacgym.core.testers import TolerantTester
from pacgym.populations.categorical import Categorical
from pacgym.theory.blend import Blending

NAME = "gradient"
# Each round's cases, its steps, and the pace at its start and its end.
_ROUNDS = ((24, 25, 1.5, 0.7), (8, 40, 1.0, 0.4), (3, 50, 0.5, 0.1))
_ENTRIES = 2**17


def has_gradient(setup: Setup) -> bool:
    return isinstance(setup.tester, TolerantTester) and isinstance(setup.verifier(), Blending)


def gradient(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    setup, vary = targets[0].setup, bool(targets[0].setup.families)
    if not has_gradient(setup):
        return
    from pacgym.agents.ppo.learner import one_thread

    known = [
        (target, Cases.of(target.lies.population.masses, x, rng, vary=vary))
        for target in targets
        for x in starts(target, 0, rng)[1:3]
    ]
    homes = [targets[i % len(targets)] for i in range(max(8, _ROUNDS[0][0] - len(known)))]
    found = known + [(target, random_lie(target, rng)) for target in homes]
    cases, label = Cases.join([case for _, case in found]), rng.integers(10**4)
    with one_thread():
        best = _climbed(targets[0], cases, int(trials / trial_cost(setup) ** 0.5), rng)
    for row in best:
        target = found[row][0]
        if vary:
            population = Categorical(f"climbed {label}-{row}", cases.truth[row] ** 2)
            target = Target(setup, population, target.spend)
        yield Candidate(NAME, target, FixedProver(setup.game.message(cases.claim[row, None] ** 2)))


def _climbed(target: Target, cases: Cases, trials: int, rng: Rng) -> list[int]:
    """Successive halving. It gives the rows of the last round."""
    from pacgym.agents.verifier.relaxed import Relaxed

    relaxed, alive = Relaxed(target.setup), np.arange(len(cases))
    for number, (kept, steps, first, last) in enumerate(_ROUNDS):
        alive = alive[:kept] if number else alive
        each = trials // (len(_ROUNDS) * len(alive))
        steps = int(np.clip(each // 16, 1, steps * max(1, each / (256 * steps))))
        draws, merit = int(np.clip(each // steps, 1, 256)), np.zeros(len(cases))
        parts = min(len(alive), -(-len(alive) * draws * target.lies.cells // _ENTRIES))
        for step, pace in enumerate(np.geomspace(first, last, steps)):
            for rows in np.array_split(alive, parts):
                errors = relaxed.play(cases, rows, draws, rng)
                errors.log_rate.sum().backward()
                relaxed.climb(cases, rows, errors, pace)
                if step >= steps // 2:
                    merit[rows] += errors.log_rate.detach().double().exp().numpy()
            target.spend(len(alive) * draws)
        alive = alive[np.argsort(-merit[alive], kind="stable")]
    return alive.tolist()


GRADIENT = Attack(
    NAME,
    "climbs the win rate's gradient, through a verifier that blends",
    gradient,
    "search",
    4,
    16,
    default=False,
    together=True,
)
