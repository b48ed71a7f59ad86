"""Protocol 1: PAC verification of unions of d intervals. docs/proofs.md has the proof."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from pacgym import limits
from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.game import Guarantee, VerifierSpec
from pacgym.core.message import Message, bounded
from pacgym.core.roles import Outcome, Prompt, Verifier
from pacgym.core.settings import Settings
from pacgym.core.testers import Decision
from pacgym.errors import InputError
from pacgym.options import option, whole
from pacgym.populations.categorical import SUM_TOLERANCE
from pacgym.populations.line import Cuts, Line
from pacgym.protocols.shared.certified import certified_verifier
from pacgym.protocols.shared.simplex import Checked, describe_malformed
from pacgym.protocols.shared.tight import tight_verifiers
from pacgym.theory import learning
from pacgym.theory.closeness import equal_cells_closeness
from pacgym.theory.erm import best_intervals
from pacgym.theory.identity import IdentityTest
from pacgym.theory.jit import compiled


@dataclass(frozen=True, kw_only=True)
class IntervalSettings(Settings):
    size_name: ClassVar[str] = "d"

    d: int = option(2, "the most intervals in a hypothesis", check=whole(1, limits.CELLS))
    cells: int | None = option(
        None,
        "the number k of cells (default: ⌈12d/ε⌉ for paper and its flawed twins, or ⌈20d/ε⌉)",
        check=whole(2, limits.CELLS),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        limits.whole("the table's size, twice its cells,", 2 * self.k, 2, limits.CELLS)
        if self.prover_samples is not None and self.prover_samples < self.k:
            raise InputError(f"prover-samples must be at least the {self.k:,} cells to fill")

    def objection(self, population: Line) -> str | None:
        """The honest prover's cuts are floats, and its guarantee takes them to be exact."""
        if self.k * population.grain > self.epsilon / math.sqrt(self.k) / 4000:
            return "it has a piece too narrow to cut in float64; shift or rescale x"
        return None

    @cached_property
    def k(self) -> int:
        return self.cells or self.cells_for(12)

    def cells_for(self, factor: int) -> int:
        """⌈factor · d/ε⌉, with ε as written, so that rounding adds no cell."""
        return math.ceil(factor * self.d / Fraction(repr(self.epsilon)))

    def with_cells(self, usual: int, least: int) -> Self:
        """A verifier's own number of cells, unless one is given that its proof allows."""
        if self.cells is not None and self.cells < self.cells_for(least):
            raise InputError(f"this verifier needs at least {self.cells_for(least):,} cells")
        return replace(self, cells=self.cells or self.cells_for(usual))


@dataclass(frozen=True, eq=False)
class Partition(Message):
    """k cells of the line, and the claimed mass of each label in each."""

    cuts: Floats = bounded(shape=lambda s: (s.k - 1,))
    """The x of each of the k - 1 cuts."""
    ties: Floats = bounded(0, 1, lambda s: (s.k - 1,))
    """The tie-breaker u of each cut, in [0, 1]."""
    table: Floats = bounded(0, lambda s: 1 / s.k, lambda s: (s.k, 2), total=1)
    """k × 2."""


def in_order(message: Partition) -> Bools:
    """Whether the cuts are finite and sorted by (x, u). Equal cuts only make a cell empty."""
    x, u = message.cuts, message.ties
    rising = (x[:, :-1] < x[:, 1:]) | ((x[:, :-1] == x[:, 1:]) & (u[:, :-1] <= u[:, 1:]))
    return rising.all(axis=1) & (np.isfinite(x) & (u >= 0) & (u <= 1)).all(axis=1)


def describe_flaw(message: Partition) -> str:
    """Why one message has no table of masses or no cuts in order, or nothing if it has both."""
    disorder = "The claim is malformed: its cuts are not finite and in order."
    return describe_malformed(message.table.ravel()) or ("" if in_order(message)[0] else disorder)


@compiled
def _equal_rows(tables: Floats) -> Checked:
    trials, k, _ = tables.shape
    formed = np.ones(trials, np.bool_)
    for trial in range(trials):
        for j in range(k):
            zero, one = tables[trial, j, 0], tables[trial, j, 1]
            total = k * (zero + one)
            if not (zero >= 0 and one >= 0 and abs(total - 1) <= SUM_TOLERANCE):
                formed[trial], zero, one, total = False, 1.0, 0.0, k
            tables[trial, j, 0], tables[trial, j, 1] = zero / total, one / total
    return formed, tables


class IntervalVerifier(Verifier[IntervalSettings, Partition]):
    def receive(self, message: Partition) -> Outcome:
        # 1. Reject unless the cuts are in order and every cell is claimed to have mass 1/k.
        formed, table = self.check(message.table)
        formed = formed & in_order(message)
        cuts = Cuts(
            *(np.where(formed[:, None], part, 0.0) for part in (message.cuts, message.ties))
        )
        # 2. Count the sample in the prover's cells, and test the claimed table against the counts.
        passed, margin = self.test(table, self.sample.counts(cuts, self.tester.blocks))
        # 3. Output the union of d intervals with least loss under the claimed table.
        hypothesis = best_intervals(table[..., 1] - table[..., 0], cuts.x, self.settings.d)
        return Outcome(hypothesis, formed, passed, margin)

    def check(self, table: Floats) -> Checked:
        """Which tables have rows of 1/k, and the tables with any rounding in those sums removed."""
        return _equal_rows(np.array(table))

    def test(self, table: Floats, counts: Ints) -> Decision:
        return self.tester(table.reshape(len(table), -1), counts, self.rng)


class EqualCellsProver:
    """The honest prover: it cuts its own sample into k equal shares and counts their labels.

    It leaves out the last M mod k of its M samples. The sample itself is never made: the masses
    between order statistics are Dirichlet, and the points between two of them are independent.
    With no number of samples, it holds the whole population.
    """

    def respond(self, population: Line, prompt: Prompt, rng: Rng) -> Partition:
        k = prompt.settings.k
        if prompt.settings.prover_samples is None:
            cuts, _ = population.quantiles(np.arange(1, k)[None] / k)
            true = population.table(cuts)
            return Partition(cuts.x, cuts.u, true / (k * true.sum(axis=2, keepdims=True)))
        share = prompt.settings.prover_samples // k
        last = np.arange(k) == k - 1
        levels = rng.standard_gamma(share + last, (prompt.trials, k)).cumsum(axis=1)
        cuts, rate_at_cut = population.quantiles(levels[:, :-1] / levels[:, -1:])
        true = population.table(cuts)
        rate = true[..., 1] / np.maximum(true[..., 0] + true[..., 1], 1e-300)
        # Each cut is itself a point of the sample: the last one of its cell.
        ones = rng.binomial(share - 1 + last, rate)
        ones[:, :-1] += rng.random(rate_at_cut.shape) < rate_at_cut
        return Partition(cuts.x, cuts.u, np.stack([share - ones, ones], axis=-1) / (share * k))


def excess_loss(settings: IntervalSettings, population: Line, hypothesis: Floats) -> Floats:
    return population.loss(hypothesis) - population.least_loss(settings.d)


def guarantee(settings: IntervalSettings) -> Guarantee:
    k = settings.k
    distance = settings.epsilon / 6
    failure = settings.delta / 2
    test = IdentityTest(2 * k, distance, distance / math.sqrt(2 * k), failure)
    return Guarantee.of_test(
        test,
        learning.equal_cells_budget(k, test.tolerance, failure),
        lambda samples: learning.equal_cells_failure(k, samples, test.tolerance),
    )


PAPER = VerifierSpec(
    "paper",
    "Protocol 1: tests a table of k equal cells at distance ε/6, and outputs its ERM",
    IntervalVerifier,
    guarantee,
    objection=IntervalSettings.objection,
    adapt=lambda settings: settings.with_cells(12, least=6),
    discreet=True,
)

# A win needs TV > (ε - 4d/k)/2, and the budget goes as √k over its square: least at k = 20d/ε.
TIGHT = tight_verifiers(
    replace(PAPER, adapt=lambda settings: settings.with_cells(20, least=5)),
    lambda s: (2 * s.k, s.epsilon / 2 - 2 * s.d / s.k),
    lambda s, own, radius: learning.equal_cells_l2_failure(s.k, own, radius),
)
CERTIFIED = certified_verifier(TIGHT[0], lambda s, *rest: equal_cells_closeness(s.k, *rest))
