"""Follows the gradient of the win rate through a verifier whose rule is public and smooth.

The population moves with the lie, unless the user named it.
"""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np

from pacgym.agents.search.candidates import Attack, Candidate
from pacgym.agents.search.race import halve
from pacgym.agents.search.target import Target, trial_cost
from pacgym.agents.verifier.cases import Cases
from pacgym.arrays import Rng
from pacgym.core.setup import Setup
from pacgym.core.testers import TolerantTester
from pacgym.theory.blend import Blending

NAME = "gradient"
# Successive halving takes three rounds over so many cases, and the last has the finalists.
_CASES, _FINALISTS = 24, 3
# Each round's usual steps, and the pace at its start and its end.
_ROUNDS = ((25, 1.5, 0.7), (40, 1.0, 0.4), (50, 0.5, 0.1))
# The most draws of a case in one step, and the most entries of a batch.
_DRAWS, _ENTRIES = 256, 2**17


def has_gradient(setup: Setup) -> bool:
    return isinstance(setup.tester, TolerantTester) and isinstance(setup.verifier(), Blending)


def gradient(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    setup, vary = targets[0].setup, bool(targets[0].setup.families)
    if not has_gradient(setup):
        return
    from pacgym.agents.ppo.learner import one_thread

    known = [(each, x) for each in targets for x in each.space.points(each.leaders)[:2]][:16]
    homes = [*islice(cycle(targets), _CASES - len(known))]
    cases = Cases.join(
        [Cases.of(target.population, x, rng, vary=vary) for target, x in known]
        + [Cases.random(setup, target.population, rng) for target in homes]
    )
    homes[:0] = [target for target, _ in known]
    with one_thread():
        best = _climbed(setup, cases, int(trials / trial_cost(setup) ** 0.5), rng)
    for row in best[:_FINALISTS]:
        found = cases.candidate(NAME, setup, row)
        yield found if vary else found.entered(homes[row])


def _climbed(setup: Setup, cases: Cases, trials: int, rng: Rng) -> list[int]:
    """The rows, best first."""
    from pacgym.agents.verifier.relaxed import Relaxed

    relaxed, schedule = Relaxed(setup, cases, rng), iter(_ROUNDS)
    merit = np.zeros(_CASES)

    def climb(alive: list[int], each: int) -> None:
        steps, first, last = next(schedule)
        steps = int(np.clip(each // 16, 1, max(steps, each // _DRAWS)))
        draws, merit[:] = min(each // steps, _DRAWS), 0
        parts = min(len(alive), 1 + len(alive) * draws * relaxed.rule.cells // _ENTRIES)
        for step, pace in enumerate(np.geomspace(first, last, steps)):
            for rows in np.array_split(alive, parts):
                log_rate, _ = relaxed.play(rows, draws)
                log_rate.sum().backward()
                relaxed.climb(pace)
                if step >= steps // 2:
                    merit[rows] += log_rate.detach().double().exp().numpy()

    return halve(range(_CASES), trials, climb, lambda alive: sorted(alive, key=lambda r: -merit[r]))


GRADIENT = Attack(
    NAME,
    "climbs the win rate's gradient, through a verifier that blends",
    gradient,
    "refine",
    4,
    16,
    default=False,
    together=True,
)
