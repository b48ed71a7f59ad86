"""Follows the gradient of the win rate through a verifier whose rule is public and smooth.

The population moves with the lie, unless the user named it.
"""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np

from pacgym.agents.attacks.base import Attack, Candidate
from pacgym.agents.search.target import Target, trial_cost
from pacgym.agents.verifier.cases import Cases
from pacgym.arrays import Ints, Rng
from pacgym.core.setup import Setup
from pacgym.core.testers import TolerantTester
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

    known = [(each, x) for each in targets for x in each.space.points(each.leaders)[:2]]
    homes = [*islice(cycle(targets), max(8, _ROUNDS[0][0] - len(known)))]
    cases = Cases.join(
        [Cases.of(target.population, x, rng, vary=vary) for target, x in known]
        + [Cases.random(setup, target.population, rng) for target in homes]
    )
    homes[:0] = [target for target, _ in known]
    with one_thread():
        best = _climbed(setup, cases, int(trials / trial_cost(setup) ** 0.5), rng)
    for row in best:
        found = cases.candidate(NAME, setup, row)
        yield found if vary else found.entered(homes[row])


def _climbed(setup: Setup, cases: Cases, trials: int, rng: Rng) -> Ints:
    """Successive halving. It gives the rows of the last round."""
    from pacgym.agents.verifier.relaxed import Relaxed

    relaxed, (count, cells) = Relaxed(setup, cases, rng), cases.truth.shape
    alive = np.arange(count)
    for number, (kept, steps, first, last) in enumerate(_ROUNDS):
        alive = alive[:kept] if number else alive
        each = trials // (len(_ROUNDS) * len(alive))
        steps = int(np.clip(each // 16, 1, max(steps, each // 256)))
        draws, merit = int(np.clip(each // steps, 1, 256)), np.zeros(count)
        parts = min(len(alive), 1 + len(alive) * draws * cells // _ENTRIES)
        for step, pace in enumerate(np.geomspace(first, last, steps)):
            for rows in np.array_split(alive, parts):
                log_rate, _ = relaxed.play(rows, draws)
                log_rate.sum().backward()
                relaxed.climb(pace)
                if step >= steps // 2:
                    merit[rows] += log_rate.detach().double().exp().numpy()
        alive = alive[np.argsort(-merit[alive], kind="stable")]
    return alive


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
