"""The errors that `--tail` measures, for a frozen prover and on fresh random numbers."""

import math
from collections.abc import Sequence

from pacgym import limits
from pacgym.agents.search.target import Target
from pacgym.arrays import Rng
from pacgym.core.fixed_test import fixed_test
from pacgym.core.roles import Prover
from pacgym.lab.results import Tail
from pacgym.theory.annealing import LEAST_CALLS, annealed_tail, effective_chains
from pacgym.theory.confidence import LogRate
from pacgym.theory.exact_tail import OutOfReachError, exact_tail
from pacgym.theory.tilting import SumEvent, saddlepoint

# With fewer effective chains than this, an annealed estimate is in doubt.
_STEADY_CHAINS = 10


def _tail(method: str, found: LogRate, delta: float, note: str | None = None) -> Tail:
    rate, low, high = (each / math.log(10) if each > -math.inf else None for each in found[:3])
    cut = math.log(delta)
    return Tail(
        method=method,
        log10_rate=rate,
        log10_low=low,
        log10_high=high if method == "exact" else None,
        verdict="violated" if found.low > cut else "held" if found.high <= cut else "inconclusive",
        draws=found.draws,
        note=note,
    )


def _exact(event: SumEvent, delta: float, effort: float, rng: Rng) -> Tail:
    return _tail("exact", exact_tail(event, rng, effort, delta, limits.TAIL_ENTRIES), delta)


def lying_tail(target: Target, prover: Prover, effort: float, calls: int, rng: Rng) -> Tail:
    """The chance of a win. `effort` is the exact method's, and `calls` are for annealing."""
    setup = target.setup
    delta = target.setup.settings.delta
    try:
        test = fixed_test(setup, target.population, prover)
        if not (test.formed and test.harmful):
            why = "the message is malformed or harmless"
            never = LogRate(-math.inf, -math.inf, -math.inf)
            return _tail("exact", never, delta, why) if test.passing else Tail(note=why)
        if test.passing:
            return _exact(test.passing, delta, effort, rng)
    except OutOfReachError as error:
        return Tail(note=str(error))
    if calls < LEAST_CALLS:
        return Tail(note=f"annealing takes {LEAST_CALLS} calls of the tester")
    weights = test.anneal(setup.budget, calls, rng)
    note = None
    if (steady := effective_chains(weights)) < _STEADY_CHAINS:
        note = "a few chains have nearly all the weight" if steady else "no chain was accepted"
    return _tail("annealed", annealed_tail(weights), delta, note)


def _rejection(target: Target) -> SumEvent | None:
    """That the honest prover is rejected, or None if it fails whatever the test says."""
    test = fixed_test(target.setup, target.population, target.setup.game.honest)
    if test.passing is None:
        raise OutOfReachError("the test is not a known sum over cells")
    return test.passing.complement() if test.formed and not test.harmful else None


def honest_tail(target: Target, effort: float, rng: Rng) -> Tail:
    """The chance that the honest prover is rejected or misleads."""
    delta = target.setup.settings.delta
    try:
        if event := _rejection(target):
            return _exact(event, delta, effort, rng)
    except OutOfReachError as error:
        return Tail(note=str(error).replace("the prover", "the honest prover"))
    return _tail("exact", LogRate(0, 0, 0), delta, "the honest message is malformed or harmful")


def hardest_by_tail(targets: Sequence[Target], effort: float, rng: Rng) -> Target | None:
    """Where the honest prover fails most by its tail, if that can be told on every population."""
    try:
        rough = {each: saddlepoint(e) if (e := _rejection(each)) else 0.0 for each in targets}
    except OutOfReachError:
        return None

    def drawn(target: Target) -> float:
        found = honest_tail(target, effort / 30, rng).log10_rate
        return -math.inf if found is None else found

    # Where one large count is the likely cause, the approximation is too high. So some are drawn.
    return max(sorted(rough, key=lambda target: -rough[target])[:5], key=drawn)
