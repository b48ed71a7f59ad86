"""The errors that `--tail` measures, for a frozen prover and on fresh random numbers."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace

from pacgym import limits
from pacgym.agents.search.rarity import anneal, approximation
from pacgym.agents.search.target import Target
from pacgym.arrays import Rng
from pacgym.core.fixed_test import FixedTest, fixed_test
from pacgym.core.roles import Prover
from pacgym.lab.results import Tail
from pacgym.theory import annealing
from pacgym.theory.confidence import Verdict
from pacgym.theory.exact_tail import OutOfReachError, exact_tail
from pacgym.theory.log_rate import LogRate
from pacgym.theory.tilting import SumEvent

_STEADY_CHAINS = 10


def _tail(method: str, found: LogRate, delta: float, note: str | None = None) -> Tail:
    exact, cut = method == "exact", math.log(delta)
    verdict: Verdict = "held" if exact and found.high <= cut else "inconclusive"
    rate, low, high = (
        each / math.log(10) if each > -math.inf else None
        for each in (found.estimate, found.low, found.high)
    )
    return Tail(
        method=method,
        log10_rate=rate,
        log10_low=low,
        log10_high=high if exact else None,
        verdict="violated" if found.low > cut else verdict,
        draws=found.draws,
        note=note,
    )


def _certain(happens: bool, delta: float, note: str) -> Tail:
    known = 0.0 if happens else -math.inf
    return _tail("exact", LogRate(known, known, known, 0), delta, note)


def _exact(test: FixedTest, event: SumEvent, delta: float, effort: float, rng: Rng) -> Tail:
    blocks, most = test.tester.blocks, limits.TAIL_ENTRIES
    found = exact_tail(event, blocks, rng, effort=effort, against=delta, most_entries=most)
    return _tail("exact", found, delta)


def lying_tail(target: Target, prover: Prover, effort: float, calls: int, rng: Rng) -> Tail:
    """The chance of a win. `effort` is the exact method's, and `calls` are for annealing."""
    delta = target.setup.settings.delta
    try:
        test = fixed_test(target.setup, target.population, prover)
        if not (test.formed and test.harmful):
            why = "the message is malformed or harmless"
            return _certain(False, delta, why) if test.passing else Tail(note=why)
        if test.passing:
            return _exact(test, test.passing, delta, effort, rng)
        if calls < annealing.LEAST_CALLS:
            raise OutOfReachError(f"annealing takes {annealing.LEAST_CALLS} calls of the tester")
    except OutOfReachError as error:
        return Tail(note=str(error))
    weights = anneal(test, target, calls, rng)
    steady, note = annealing.effective_chains(weights), None
    if steady < _STEADY_CHAINS:
        note = "a few chains have nearly all the weight" if steady else "no chain was accepted"
    return _tail("annealed", annealing.annealed_tail(weights), delta, note)


def _honest_test(target: Target) -> FixedTest:
    setup = target.setup
    try:
        test = fixed_test(setup, target.population, setup.game.honest)
    except OutOfReachError as error:
        raise OutOfReachError(str(error).replace("the prover", "the honest prover")) from None
    if test.passing is None:
        raise OutOfReachError("the test is not a known sum over cells")
    return test


def honest_tail(target: Target, effort: float, rng: Rng) -> Tail:
    """The chance that the honest prover is rejected or misleads."""
    delta = target.setup.settings.delta
    try:
        test = _honest_test(target)
        if test.harmful or not test.formed:
            return _certain(True, delta, "the honest message is malformed or harmful")
        assert test.passing is not None
        return _exact(test, replace(test.passing, above=True), delta, effort, rng)
    except OutOfReachError as error:
        return Tail(note=str(error))


def hardest_by_tail(targets: Sequence[Target], effort: float, rng: Rng) -> Target | None:
    """Where the honest prover fails most by its tail, if that can be told on every population."""
    rough = {}
    with contextlib.suppress(OutOfReachError):
        for target in targets:
            test = _honest_test(target)
            assert test.passing is not None
            event = replace(test.passing, above=True)
            rough[target] = approximation(event, test.tester.blocks) / math.log(10)
    if len(rough) < len(targets):
        return None
    # Where one large count is the likely cause, the approximation is too high. So some are drawn.
    order = sorted(rough, key=lambda target: -rough[target])
    best, worst = -math.inf, order[0]
    for target in order[: 5 if len(order) > 1 else 0]:
        if rough[target] > best:
            found = honest_tail(target, effort / 30, rng)
            if found.log10_rate is not None and found.log10_rate > best:
                best, worst = found.log10_rate, target
    return worst
