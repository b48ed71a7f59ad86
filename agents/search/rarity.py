"""Ranks lies by their tail, where wins are too rare to count. Nothing here is reported."""

import math
from functools import partial

from pacgym.agents.attacks.base import Candidate
from pacgym.agents.search.target import Target
from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.fixed_test import FixedTest, fixed_test
from pacgym.core.roles import Prover
from pacgym.theory import annealing
from pacgym.theory.exact_tail import OutOfReachError, in_blocks
from pacgym.theory.log_rate import log
from pacgym.theory.tilting import SumEvent, best_tilt

COUNTABLE = 30
"""With so many wins or failures, plain trials rank well enough."""
_FINALISTS = 5


def approximation(event: SumEvent, blocks: int) -> float:
    """The log of the chance that `exact_tail` would measure, with no draws and no guarantee."""
    return in_blocks(best_tilt(event, 32).log_approximation, blocks)


def anneal(test: FixedTest, target: Target, calls: int, rng: Rng) -> Floats:
    """The log weights of chains that ask the tester about at most so many samples."""

    def accepts(counts: Ints) -> Bools:
        target.spend(len(counts))
        return test.accepts(counts, rng)

    return annealing.log_weights(accepts, test.claim, test.sources, test.size, calls, rng)


def _test_of(candidate: Candidate) -> FixedTest:
    return fixed_test(candidate.target.setup, candidate.target.population, candidate.prover)


def has_exact_tail(candidate: Candidate) -> bool:
    try:
        return _test_of(candidate).passing is not None
    except OutOfReachError:
        return False


class Rarity:
    """Remembers the log of each lie's chance of a win."""

    def __init__(self, cells: int = 60_000) -> None:
        """A call of `ranked` works out new lies with about this many cells in all."""
        self._cells = cells
        self._known: dict[tuple[int, int], tuple[Prover, Target, float | None]] = {}

    def _of(self, candidate: Candidate) -> float | None:
        """None for a fixed claim that only the tester's answers can rank."""
        if (key := _key(candidate)) not in self._known:
            try:
                test, found = _test_of(candidate), None
                if not (test.formed and test.harmful):
                    found = -math.inf
                elif test.passing:
                    found = approximation(test.passing, test.tester.blocks)
            except OutOfReachError:
                found = log(candidate.rate)
            self._known[key] = candidate.prover, candidate.target, found
        return self._known[key][2]

    def ranked(self, field: list[Candidate]) -> list[Candidate]:
        """From the order of a race. A lie whose tail is not worked out keeps its place."""
        if not field or field[0].wins >= COUNTABLE:
            return field
        room, found = max(4, self._cells // field[0].target.lies.cells), {}
        for place, candidate in enumerate(field):
            new = _key(candidate) not in self._known
            if room >= new and (value := self._of(candidate)) is not None:
                found[place] = value
            room = max(0, room - new)
        if max(found.values(), default=-math.inf) == -math.inf:
            return field
        moved = dict(zip(found, sorted(found, key=lambda place: -found[place]), strict=True))
        return [field[moved.get(place, place)] for place in range(len(field))]

    def annealed(self, field: list[Candidate], calls: int, rng: Rng) -> tuple[list[Candidate], int]:
        """The leaders in the order of short runs of annealing, if they need those, and the cost."""
        leaders = field[: min(_FINALISTS, calls // (10 * annealing.LEAST_CALLS))]
        if len(leaders) < 2 or field[0].wins >= COUNTABLE or None not in map(self._of, leaders):
            return field, 0
        leaders.sort(key=partial(self._shortfall, calls // len(leaders), rng))
        return leaders + field[len(leaders) :], calls

    def _shortfall(self, calls: int, rng: Rng, candidate: Candidate) -> float:
        if (known := self._of(candidate)) is not None:
            return -known
        weights = anneal(_test_of(candidate), candidate.target, calls, rng)
        return -annealing.annealed_tail(weights).estimate


def _key(candidate: Candidate) -> tuple[int, int]:
    return id(candidate.prover), id(candidate.target.population)
