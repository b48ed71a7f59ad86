"""Flawed verifiers for `intervals`. Each differs from `paper` in one flaw."""

import numpy as np

from pacgym.arrays import Floats, Ints
from pacgym.core.testers import Decision
from pacgym.populations.categorical import merged
from pacgym.protocols.intervals.protocol import PAPER, IntervalVerifier
from pacgym.protocols.shared.flawed_testers import LabelsUntested, LargestGap
from pacgym.protocols.shared.simplex import Checked, well_formed


class UnequalCells(IntervalVerifier):
    def check(self, table: Floats) -> Checked:
        formed, masses = well_formed(table.reshape(len(table), -1))
        return formed, masses.reshape(table.shape)


class Coarse(IntervalVerifier):
    def test(self, table: Floats, counts: Ints) -> Decision:
        k = self.settings.k
        parts = 2 * self.settings.d
        starts = np.arange(parts) * k // parts
        part = starts.searchsorted(np.arange(k), "right") - 1
        counts = merged(counts, np.ravel(2 * part[:, None] + [0, 1]))
        return super().test(np.add.reduceat(table, starts, 1), counts)


FLAWED = (
    PAPER.with_flaw(
        "labels-untested", "tests the cells' masses, not their labels", tester=LabelsUntested
    ),
    PAPER.with_flaw(
        "unequal-cells", "does not check that each cell has mass 1/k", verifier=UnequalCells
    ),
    PAPER.with_flaw("coarse", "tests on 2d merged cells, but fits on all k", verifier=Coarse),
    PAPER.with_flaw("largest-gap", "checks only the largest gap in any entry", tester=LargestGap),
)
