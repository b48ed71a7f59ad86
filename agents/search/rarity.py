"""Ranks lies by their tail, where wins are too rare to count. Nothing here is reported."""

import math

from pacgym.agents.search.candidates import Candidate
from pacgym.arrays import Rng
from pacgym.core.fixed_test import fixed_test
from pacgym.theory.annealing import LEAST_CALLS, annealed_tail
from pacgym.theory.confidence import log
from pacgym.theory.exact_tail import OutOfReachError
from pacgym.theory.tilting import saddlepoint

COUNTABLE = 30
"""With so many wins or failures, plain trials rank well enough."""
# So many leaders are ranked however large they are, each by a run that is long enough to trust.
_LEADERS, _RUN = 5, 10 * LEAST_CALLS


def by_tail(
    field: list[Candidate], rng: Rng, cells: int = 60_000, calls: int = 0
) -> list[Candidate]:
    """The order of a race, with its first lies, of about so many cells in all, put by their tails.

    Where the test is no known sum, the leaders share `calls` of the tester for annealing. A lie
    whose tail is not worked out keeps its place.
    """
    if len(field) < 2 or field[0].wins >= COUNTABLE:
        return field
    runs, logs = min(_LEADERS, len(field), calls // _RUN), {}
    for place, lie in enumerate(field):
        if cells <= 0 and place >= _LEADERS:
            break
        setup = lie.target.setup
        try:
            test = fixed_test(setup, lie.target.population, lie.prover)
            cells -= len(test.claim)
            if not (test.formed and test.harmful):
                logs[place] = -math.inf
            elif test.passing:
                logs[place] = saddlepoint(test.passing)
            elif runs > max(place, 1):
                logs[place] = annealed_tail(test.anneal(setup.budget, calls // runs, rng)).estimate
        except OutOfReachError:
            logs[place] = log(lie.rate)
    moved = dict(zip(logs, sorted(logs, key=lambda place: -logs[place]), strict=True))
    return [field[moved.get(place, place)] for place in range(len(field))]


def has_exact_tail(lie: Candidate) -> bool:
    try:
        return fixed_test(lie.target.setup, lie.target.population, lie.prover).passing is not None
    except OutOfReachError:
        return False
