"""A trial that comes down to one identity test of one claim, which is what a tail method needs.

The population declares the masses of its cells, by `cell_masses`, and the tester its sum, by
`cell_sum`. The verifier names the claim and the cells by handing its counts to its tester. Here
those counts are opaque, so a verifier that reads them as well can never get a wrong tail.
"""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self, cast

import numpy as np

from pacgym import limits
from pacgym.arrays import Array, Bools, Floats, Ints, Rng
from pacgym.core.budget import CallBudget
from pacgym.core.checks import Check
from pacgym.core.evidence import CellEvidence
from pacgym.core.match import Match, fork
from pacgym.core.roles import Prover
from pacgym.core.setup import Setup
from pacgym.core.testers import IdentityTester, ScoredDecision, Test
from pacgym.core.usercode import is_built_in
from pacgym.populations.base import Draws, Population, Sample
from pacgym.populations.categorical import merged, merged_masses
from pacgym.theory import annealing
from pacgym.theory.exact_tail import OutOfReachError
from pacgym.theory.tilting import SumEvent

_NOT_ONE_TEST = "the verifier uses its sample for more than one identity test"
# No two readings of a sample have the same tags, so that their cells cannot be mixed.
_TAG_SEEDS = itertools.count()


@dataclass(frozen=True)
class FixedTest:
    """The verifier accepts exactly when the message is `formed` and `tester` passes `claim`."""

    tester: Test
    claim: Floats
    truth: Floats
    """The true mass of each cell that the tester is told about."""
    size: int
    """Of each block."""
    formed: bool
    harmful: bool

    @cached_property
    def passing(self) -> SumEvent | None:
        """That the test passes, if it is a sum over cells."""
        found = self.tester.cell_sum(self.claim)
        blocks = self.tester.blocks
        if found is None or blocks % 2 == 0 or self.size != self.tester.samples // blocks:
            return None
        if self.size > limits.TAIL_SAMPLES:
            raise OutOfReachError(f"a block has over {limits.TAIL_SAMPLES:,} samples")
        truth = self.truth if found.merged is None else merged_masses(self.truth, found.merged)
        return SumEvent(found.terms, found.threshold, truth, self.size, blocks, found.rounding)

    def anneal(self, budget: CallBudget, calls: int, rng: Rng) -> Floats:
        """The log weights of chains that ask the tester about at most so many samples."""
        tester = self.tester.one_by_one()
        claim = self.claim[None]
        # If the tester also gets rows of the claim, a win may need those to be rare too.
        paired = "claimed" in tester.keywords
        sources = [self.truth, self.claim / self.claim.sum()] if paired else [self.truth]

        def accepts(counts: Ints) -> Bools:
            if not tester.metered:
                budget.charge(len(counts))
            if paired:
                return tester.judge(CellEvidence(claim, counts[:, 0], counts[:, 1]), rng)[0]
            # A user's class may share a coin between the answers of one call.
            batches = [counts] if is_built_in(tester) else counts[:, None]
            return np.concatenate([tester(claim.copy(), b.copy(), fork(rng))[0] for b in batches])

        truth = np.array(sources * tester.blocks)
        return annealing.log_weights(accepts, self.claim, truth, self.size, calls, rng)


class _Opaque:
    """Stands for something random, which cannot be read."""

    def __init__(self, why: str = _NOT_ONE_TEST) -> None:
        self._why = why

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise OutOfReachError(self._why)

    __getattr__ = __array__ = __bool__ = __eq__ = _refuse

    def spawn(self, children: int) -> list[Self]:
        """To hand a generator on is not to draw from it."""
        return [self] * children


class _OpaqueCounts(_Opaque):
    """Its cells may be moved, added and padded, but not read.

    Their real parts are the masses. Their imaginary parts are arbitrary tags that add up to each
    block's number, so that a cell which is lost, repeated or taken to another block shows.
    """

    def __init__(self, cells: Array, size: int) -> None:
        super().__init__()
        self.cells = cells
        self.shape = cells.shape
        self.block_size = size

    def __len__(self) -> int:
        return len(self.cells)

    def setflags(self, write: bool) -> None:
        pass

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.cells[index], self.block_size)

    def reshape(self, *shape: int) -> Self:
        return type(self)(self.cells.reshape(*shape), self.block_size)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.cells + other.cells, self.block_size)

    def _applied(self, function: Any, _: object, *given: object, **named: object) -> Self:
        if function not in (np.add.reduceat, np.pad):
            self._refuse()
        return type(self)(function(self.cells, *given, **named), self.block_size)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *given: object, **named: object
    ) -> Self:
        return self._applied(getattr(ufunc, method), *given, **named)

    def __array_function__(self, function: object, _: object, given: Any, named: Any) -> Self:
        return self._applied(function, *given, **named)


@merged.register  # type: ignore[arg-type]
def _(counts: _OpaqueCounts, parts: Ints) -> _OpaqueCounts:  # type: ignore[misc]
    cells = np.zeros((*counts.shape[:2], np.max(parts) + 1), complex)
    np.add.at(cells.T, np.ravel(parts), counts.cells.T)
    return _OpaqueCounts(cells, counts.block_size)


class _OpaqueDraws(Draws[Population]):
    def counts(self, partition: object, blocks: int, index: Ints) -> Ints:
        if (masses := self.source.cell_masses(partition)) is None:
            raise OutOfReachError(f"{type(self.source).__name__} declares no cell_masses")
        tags = np.random.default_rng(next(_TAG_SEEDS)).dirichlet(np.full(len(masses), 9), 1)
        cells = masses.clip(0) + 1j * tags * np.arange(1, blocks + 1)[:, None]
        return cast(Ints, _OpaqueCounts(cells[None], self.size // blocks))


class _Recorder(IdentityTester):
    """Gives a fixed answer in a tester's place, and keeps what it was asked."""

    def __init__(self, tester: Test, answer: bool) -> None:
        vars(self).update(vars(tester), blocks=tester.blocks)
        self._answer = answer
        self.asked: list[tuple[Floats, Floats, int]] = []

    def __call__(self, claim: Floats, counts: object, rng: Rng) -> ScoredDecision:
        if not isinstance(counts, _OpaqueCounts) or counts.shape != (1, self.blocks, claim.size):
            raise OutOfReachError(_NOT_ONE_TEST)
        masses = counts.cells[0].real
        tags = counts.cells[0].imag.sum(axis=1)
        if np.ptp(masses, axis=0).any() or abs(tags - range(1, self.blocks + 1)).max() > 1e-10:
            raise OutOfReachError(_NOT_ONE_TEST)
        self.asked.append((np.array(claim[0]), masses[0] / masses[0].sum(), counts.block_size))
        return np.array([self._answer]), cast(Floats, _Opaque())


def _played(setup: Setup, population: Population, prover: Prover, answer: bool) -> FixedTest:
    """One trial, in which the tester gives this answer."""
    assert setup.tester is not None
    recorder = _Recorder(setup.tester, answer)
    own, provers = (
        cast(Rng, _Opaque(f"the claim is not fixed, since the {who} draws at random"))
        for who in ("verifier", "prover")
    )
    sample = Sample(_OpaqueDraws(population, 1, setup.samples, own))
    try:
        match = Match(replace(setup, tester=recorder, budget=CallBudget()), population, sample, own)
        result = match.finish(prover, provers)
    except Exception as error:  # It needed real counts. Any other fault shows in plain trials.
        causes = (each for each in (error, error.__cause__) if isinstance(each, OutOfReachError))
        raise OutOfReachError(next(causes, _NOT_ONE_TEST)) from error
    if len(recorder.asked) != 1 or (result.accepted[0] and not answer):
        raise OutOfReachError(_NOT_ONE_TEST)
    return FixedTest(setup.tester, *recorder.asked[0], result.accepted[0], result.harmful[0])


def why_no_test(setup: Setup) -> str | None:
    """What keeps the trials of every prover from coming down to one test."""
    if issubclass(setup.spec.tester, Check):
        return "this game's check is not an identity test of counts"
    if setup.pool or setup.by_rule:
        return "the trials of a pool meet different tests"
    if setup.tester is None:
        return "this verifier uses no identity test"
    if setup.settings.attempts > 1 or setup.hides_population:
        return "under this threat model the claim is not fixed"
    return _NOT_ONE_TEST if setup.rounds > 1 else None


def fixed_test(setup: Setup, population: Population, prover: Prover) -> FixedTest:
    """What this prover's trials come down to. If nothing, `OutOfReachError` says why."""
    if why := why_no_test(setup):
        raise OutOfReachError(why)
    test = _played(setup.plain, population, prover, answer=True)
    # Users' code may have coins of its own, or accept what the tester refuses.
    for answer in (False, True, True):
        again = _played(setup.plain, population, prover, answer)
        if again.claim.tobytes() != test.claim.tobytes() or (again.truth != test.truth).any():
            raise OutOfReachError("the claim is not the same in every trial")
    return test
