"""The proven check of each loss, and a flawed one. docs/proofs.md has the proofs."""

import math
from functools import lru_cache

import numpy as np

from pacgym.arrays import Floats
from pacgym.core.game import Guarantee, VerifierSpec
from pacgym.protocols.dataset.protocol import DatasetVerifier, TableEvidence, objection
from pacgym.protocols.dataset.settings import DatasetSettings
from pacgym.protocols.shared.gate import Gate
from pacgym.theory import learning
from pacgym.theory.identity import SharpTest, statistic
from pacgym.theory.numerics import least

# The honest table's error as a share of ε, and its share of δ.
_NEAR, _POOR = 0.1, 0.01
_test = lru_cache(maxsize=64)(SharpTest)


def most_cells(settings: DatasetSettings) -> int:
    """In any table of the loss, no more cells than this are real or claimed."""
    kinds = settings.kinds or []
    largest = max(math.prod(kinds[column] for column in table) for table in settings.tables)
    return min(largest, 2 * settings.shape[0])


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
        settings = self.settings
        if settings.loss == "kolmogorov":
            return (1 + _NEAR) / 2 * settings.epsilon
        assert settings.samples
        return identity_test(settings).plan(settings.samples).threshold

    def __init__(self, settings: DatasetSettings) -> None:
        super().__init__(settings)
        if settings.loss != "kolmogorov":
            assert settings.samples
            self._test = identity_test(settings)
            if settings.threshold is None:
                self.blocks = self._test.plan(settings.samples).blocks

    def tables(self) -> list[tuple[int, ...]]:
        return self.settings.tables

    def statistic(self, evidence: TableEvidence) -> Floats:
        found, tables = [], self.tables()
        for union, claim, counts in evidence.parts(self.blocks):
            if self.settings.loss == "kolmogorov":
                change = claim - counts[:, 0] / counts[0, 0].sum()
                found.append(union.distances("kolmogorov", change, tables).max(axis=1))
                continue
            cells = map(union.cells, tables)
            each = [self._median(table.totals(claim), table.totals(counts)) for table in cells]
            found.append(np.max(each, axis=0))
        return np.concatenate(found)

    def _median(self, claim: Floats, counts: Floats) -> Floats:
        """A cell that is neither real nor claimed adds nothing to U, so it need not be listed."""
        weight = 1 / (claim + self._test.smoothing / self._test.cells)
        return np.median(statistic(weight[:, None], claim[:, None], counts), axis=1)  # type: ignore[arg-type]


class ColumnCheck(TableCheck):
    def tables(self) -> list[tuple[int, ...]]:
        return [(column,) for column in range(self.settings.shape[1])]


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

    return Guarantee(
        budget,
        least(lambda own: tables * poor(own) <= _POOR * delta),
        lambda samples: max(error(samples), 1e-300),
        lambda samples, own: min(1.0, tables * (error(samples) + poor(own))),
    )


def learn_alone(settings: DatasetSettings) -> int:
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
VERIFIERS = (PAPER, PAPER.slip("columns", "tests each column by itself", tester=ColumnCheck))
