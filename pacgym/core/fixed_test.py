"""A trial that comes down to one identity test of one claim, which is what a tail method needs.

The game is played once with a stand-in for the sample and another for the tester.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from pacgym import limits
from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.budget import CallBudget
from pacgym.core.checks import CellEvidence, Check
from pacgym.core.match import Match, Result, fork
from pacgym.core.roles import FixedProver, Prover
from pacgym.core.setup import Setup
from pacgym.core.testers import IdentityTester
from pacgym.core.user_tester import UserTester
from pacgym.core.usercode import is_built_in
from pacgym.populations.base import Draws, Population, Sample
from pacgym.populations.categorical import Categorical
from pacgym.populations.graph import Graph
from pacgym.populations.line import Line
from pacgym.populations.sampling import shuffled_rows
from pacgym.theory.exact_tail import OutOfReachError
from pacgym.theory.tilting import SumEvent

_MORE = "the verifier uses its sample for more than one identity test"


@dataclass(frozen=True)
class FixedTest:
    """The verifier accepts exactly when the message is `formed` and `tester` passes `claim`."""

    tester: IdentityTester
    claim: Floats
    truth: Floats
    """The true mass of each cell that the tester is told about."""
    size: int
    """Of each block."""
    formed: bool
    harmful: bool

    @cached_property
    def passing(self) -> SumEvent | None:
        """That one block passes, if the test is a sum over cells."""
        found = self.tester.cell_sum(self.claim)
        blocks = self.tester.blocks
        if found is None or blocks % 2 == 0 or self.size != self.tester.samples // blocks:
            return None
        if self.size > limits.TAIL_SAMPLES:
            raise OutOfReachError(f"a block has over {limits.TAIL_SAMPLES:,} samples")
        truth = self.truth if found.merged is None else np.bincount(found.merged, self.truth)
        masses = truth / truth.sum()
        return SumEvent(found.terms, found.threshold, masses, self.size, rounding=found.rounding)

    @cached_property
    def _two_samples(self) -> UserTester | None:
        """The tester, if it also gets rows of the claim. A win may need those to be rare too."""
        tester = self.tester
        return tester if isinstance(tester, UserTester) and tester.takes("claimed") else None

    @property
    def sources(self) -> Floats:
        """The masses behind each sample that the tester sees."""
        if self._two_samples:
            return np.stack([self.truth, self.claim / self.claim.sum()])
        return np.tile(self.truth, (self.tester.blocks, 1))

    def accepts(self, counts: Ints, rng: Rng) -> Bools:
        """The tester's answers to counts from `sources`, with no coin shared between them."""
        tester, claim = self.tester, self.claim[None]
        if isinstance(tester, UserTester):
            if self._two_samples:
                return tester.one_by_one().judge(_TwoSamples(self.claim, counts), rng)[0]
            return tester.one_by_one()(claim, counts, rng)[0]
        calls = [counts] if is_built_in(tester) else counts[:, None]
        return np.concatenate([tester(claim.copy(), each.copy(), fork(rng))[0] for each in calls])


class _TwoSamples(CellEvidence):
    """The claim's rows come from given counts, as the verifier's do."""

    def __init__(self, claim: Floats, counts: Ints) -> None:
        super().__init__(claim, counts[:, 0])
        self._claimed = counts[:, 1]

    def arguments(self, trial: int, names: Collection[str], seed: int) -> dict[str, Any]:
        found = super().arguments(trial, {*names} - {"claimed"}, seed)
        rng = np.random.default_rng([seed, trial, 1])
        return found | {"claimed": shuffled_rows(self._claimed[trial], rng)}


class _Sealed:
    """Stands for something random. Whatever would read it is refused."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise OutOfReachError(_MORE)

    __array__ = __bool__ = __eq__ = __ne__ = __iter__ = _refuse


class _Counts(_Sealed):
    """Cells may be moved and merged. Their masses are the real parts, and the imaginary parts are
    arbitrary tags, whose total shows whether each cell was kept exactly once.
    """

    def __init__(self, cells: NDArray[Any]) -> None:
        self.cells, self.shape = cells, cells.shape

    def setflags(self, write: bool) -> None:
        pass

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, index: Any) -> "_Counts":
        return _Counts(self.cells[index])

    def reshape(self, *shape: Any) -> "_Counts":
        return _Counts(self.cells.reshape(*shape))

    def __add__(self, other: "_Counts") -> "_Counts":
        return _Counts(self.cells + other.cells)

    def __array_ufunc__(self, function: Any, how: str, *given: Any, **named: Any) -> "_Counts":
        if (function, how) != (np.add, "reduceat"):
            self._refuse()
        return _Counts(np.add.reduceat(self.cells, *given[1:], **named))

    def __array_function__(self, function: Any, types: Any, given: Any, named: Any) -> "_Counts":
        if function is not np.pad or named or len(given) != 2:
            self._refuse()
        return _Counts(np.pad(self.cells, given[1]))


def _masses(population: Population, partition: Any) -> Floats:
    """The chance of each cell that a sample of this population would be counted in."""
    own = type(population).sample
    if isinstance(population, Line) and own is Line.sample:
        return population.table(partition)[0].ravel()
    if isinstance(population, Graph) and own is Graph.sample:
        masses = np.full(len(population.edges), 1 / len(population.edges))
        if partition is not None:
            cells = partition.shape[1] + 1
            return np.bincount(population.places(partition)[0], masses, cells).astype(np.float64)
        return masses
    if isinstance(population, Categorical) and own is Categorical.sample:
        if partition is not None:
            return np.bincount(np.atleast_2d(partition)[0], population.masses).astype(np.float64)
        return population.masses
    raise OutOfReachError("the masses of this kind of population are not known")


class _Probe(IdentityTester):
    """Notes what the verifier asks of its sample and of its tester."""

    def __init__(self, tester: IdentityTester, population: Population, answer: bool) -> None:
        vars(self).update(vars(tester))
        self.blocks, self._population, self._answer = tester.blocks, population, answer
        self._drawn: list[tuple[int, Floats]] = []
        self.asked: list[tuple[Floats, Floats, int]] = []

    def counts(self, partition: Any, blocks: int, size: int) -> _Counts:
        masses = _masses(self._population, partition)
        tags = np.random.default_rng(0).uniform(1, 2, (1, blocks, len(masses)))
        self._drawn.append((size // blocks, tags.sum(axis=2)))
        return _Counts(masses + 1j * tags)

    def __call__(self, claim: Floats, counts: Any, rng: Rng) -> tuple[Bools, Any]:
        if self.asked or len(self._drawn) != 1 or counts.shape != (1, self.blocks, claim.shape[1]):
            raise OutOfReachError(_MORE)
        ((size, tags),) = self._drawn
        if not np.allclose(counts.cells.imag.sum(axis=2), tags, rtol=1e-12, atol=0):
            raise OutOfReachError(_MORE)
        truth = counts.cells.real[0, 0].clip(0)
        self.asked.append((np.array(claim[0]), truth / truth.sum(), size))
        return np.array([self._answer]), _Sealed()


class _ProbedDraws(Draws):
    def counts(self, partition: Any, blocks: int, index: Ints) -> Any:
        return self.source.counts(partition, blocks, self.size)


class _NoCoins:
    """Stands for the generator of a party that must not have one."""

    def __init__(self, who: str) -> None:
        self._who = who

    def spawn(self, children: int) -> list[Self]:
        return [self] * children

    def __getattr__(self, name: str) -> NoReturn:
        raise OutOfReachError(f"the claim is not fixed, since the {self._who} draws at random")


def _probed(
    setup: Setup, population: Population, prover: Prover, answer: bool
) -> tuple[_Probe, Result]:
    assert setup.tester is not None
    probe = _Probe(setup.tester, population, answer)
    coins: dict[str, Any] = {who: _NoCoins(who) for who in ("verifier", "prover")}
    sample = Sample(_ProbedDraws(probe, 1, setup.samples, np.random.default_rng(0)))
    try:
        probed = replace(setup, tester=probe, budget=CallBudget())
        match = Match(probed, population, sample, coins["verifier"])
        result = match.finish(prover, coins["prover"])
    except OutOfReachError:
        raise
    except Exception as error:  # It needed real counts. Any other fault shows in plain trials.
        cause = error.__cause__
        raise OutOfReachError(cause if isinstance(cause, OutOfReachError) else _MORE) from error
    if not probe.asked or (result.accepted[0] and not answer):
        raise OutOfReachError(_MORE)
    return probe, result


def why_no_test(setup: Setup) -> str | None:
    """What keeps the trials of every prover from coming down to one test."""
    if issubclass(setup.spec.tester, Check):
        return "this game's check is not an identity test of counts"
    if setup.tester is None:
        return "this verifier uses no identity test"
    if setup.settings.attempts > 1 or setup.hides_population:
        return "under this threat model the claim is not fixed"
    return _MORE if setup.rounds > 1 else None


def fixed_test(setup: Setup, population: Population, prover: Prover) -> FixedTest:
    """What this prover's trials come down to. If nothing, `OutOfReachError` says why."""
    if why := why_no_test(setup):
        raise OutOfReachError(why)
    assert setup.tester is not None
    probe, result = _probed(setup.plain, population, prover, True)
    claim, truth, size = probe.asked[0]
    # Users' code may have coins of its own, or accept what the tester refuses.
    usual = isinstance(prover, FixedProver) and setup.built_in_verifier
    for answer in () if usual else (False, True, True):
        again = _probed(setup.plain, population, prover, answer)[0].asked[0]
        if not (np.array_equal(again[0], claim, True) and np.array_equal(again[1], truth)):
            raise OutOfReachError("the claim is not the same in every trial")
    formed, harmful = bool(result.accepted[0]), bool(result.harmful[0])
    return FixedTest(setup.tester, claim, truth, size, formed, harmful)
