"""The proven check of each loss, and a flawed one. docs/proofs.md has the proofs."""

import math
from functools import lru_cache
from typing import cast

import numpy as np

from pacgym.arrays import Floats
from pacgym.core.game import Guarantee, VerifierSpec
from pacgym.protocols.dataset.protocol import DatasetVerifier, TableEvidence, objection
from pacgym.protocols.dataset.settings import DatasetSettings, Table
from pacgym.protocols.dataset.union import Union, union_of
from pacgym.protocols.shared.gate import Gate
from pacgym.theory import learning
from pacgym.theory.identity import SharpTest, statistic
from pacgym.theory.numerics import least

# The honest table's error as a share of ε, and its share of δ.
_NEAR, _POOR = 0.1, 0.01
_test = lru_cache(maxsize=64)(SharpTest)


def most_cells(settings: DatasetSettings) -> int:
    """In any table of the loss, no more cells than this are real or claimed."""
    widest = sorted(settings.widths)[-len(settings.tables[0]) :]
    return min(math.prod(widest), 2 * settings.shape[0])


def identity_test(settings: DatasetSettings) -> SharpTest:
    """The test that each table is put to."""
    cells, epsilon = most_cells(settings), settings.epsilon
    failure = (1 - _POOR) * settings.delta / len(settings.tables)
    return _test(cells, epsilon, _NEAR * epsilon / math.sqrt(cells), failure)


class TableCheck(Gate):
    """The largest U of any table or, for `kolmogorov`, the largest distance of any column."""

    evidence = TableEvidence
    settings: DatasetSettings

    def usual_cut(self) -> float:
        if self.settings.loss == "kolmogorov":
            return (1 + _NEAR) / 2 * self.settings.epsilon
        plan = identity_test(self.settings).plan(cast(int, self.settings.samples))
        self.blocks = plan.blocks  # They go with this cut: under --threshold there is one.
        return plan.threshold

    def tables(self) -> list[Table]:
        return self.settings.tables

    def statistic(self, evidence: TableEvidence) -> Floats:
        counts, found = evidence.sample.counts(blocks=self.blocks), []
        for trials, codes in evidence.claim.parts():
            union = cast(Union, union_of(self.settings, evidence.sample.table, codes))
            claim = union.claimed.totals(evidence.claim.weights[trials, None])
            found.append(self._largest(union, claim, union.real.totals(counts[trials])))
        return np.concatenate(found)

    def _largest(self, union: Union, claim: Floats, counts: Floats) -> Floats:
        """From (trials or 1, 1, rows) and (trials, blocks, rows)."""
        if self.settings.loss == "kolmogorov":
            return union.loss(self.settings, (claim - counts / counts[0].sum())[:, 0])
        test, each = identity_test(self.settings), []
        # A cell that is neither real nor claimed adds nothing to U, so it need not be listed.
        for cells in map(union.cells, self.tables()):
            claimed = cells.totals(claim)
            weight = 1 / (claimed + test.smoothing / test.cells)
            each.append(statistic(weight, claimed, cells.totals(counts)))
        return np.median(each, axis=2).max(axis=0)


class ColumnCheck(TableCheck):
    def tables(self) -> list[Table]:
        return self.settings.tables_of(1)


def guarantee(settings: DatasetSettings) -> Guarantee:
    tables, delta, epsilon = len(settings.tables), settings.delta, settings.epsilon
    if settings.loss == "kolmogorov":

        def error(samples: int) -> float:
            return min(1.0, 2 * math.exp(-samples * ((1 - _NEAR) * epsilon) ** 2 / 2))

        def poor(own: int) -> float:
            return 2 * math.exp(-2 * own * (_NEAR * epsilon) ** 2)

        budget = least(lambda samples: tables * error(samples) <= (1 - _POOR) * delta, 2)
    else:
        test = identity_test(settings)
        budget = test.budget

        def error(samples: int) -> float:
            return test.plan(samples).error

        def poor(own: int) -> float:
            return learning.empirical_l2_failure(own, math.sqrt(2) * test.tolerance)

    honest = least(lambda own: tables * poor(own) <= _POOR * delta)
    if settings.user_code:
        return Guarantee(0, honest)
    return Guarantee(
        budget,
        honest,
        lambda samples: max(error(samples), 1e-300),
        lambda samples, own: min(1.0, tables * (error(samples) + poor(own))),
    )


def learn_alone(settings: DatasetSettings) -> int | None:
    if settings.user_code:
        return None
    each, epsilon = settings.delta / len(settings.tables), settings.epsilon
    if settings.loss == "kolmogorov":
        return math.ceil(math.log(2 / each) / (2 * epsilon**2))
    return learning.empirical_budget(min(most_cells(settings), settings.shape[0]), epsilon, each)


PAPER = VerifierSpec(
    "paper",
    "tests each table that the loss looks at, as Example 2.6 tests a distribution",
    DatasetVerifier,
    guarantee,
    TableCheck,
    objection=objection,
    discreet=True,
)
VERIFIERS = (PAPER, PAPER.with_flaw("columns", "tests each column by itself", tester=ColumnCheck))
