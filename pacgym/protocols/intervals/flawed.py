"""Flawed verifiers for `intervals`. Each differs from `paper` in one slip."""

import numpy as np

from pacgym.arrays import Bools, Floats, Ints
from pacgym.core.roles import adds_up
from pacgym.populations.categorical import SUM_TOLERANCE
from pacgym.protocols.intervals.protocol import PAPER, IntervalVerifier
from pacgym.protocols.shared.flawed_testers import LargestGap


class LabelsUntested(IntervalVerifier):
    def test(self, table: Floats, counts: Ints) -> tuple[Bools, Floats | None]:
        return self.tester(table.sum(axis=2), counts[..., ::2] + counts[..., 1::2], self.rng)


class UnequalCells(IntervalVerifier):
    def check(self, table: Floats) -> tuple[Bools, Floats]:
        formed = adds_up(table.reshape(len(table), -1), SUM_TOLERANCE)
        return formed, np.where(formed[:, None, None], table, 1 / table[0].size)


class Coarse(IntervalVerifier):
    def test(self, table: Floats, counts: Ints) -> tuple[Bools, Floats | None]:
        k, parts = self.settings.k, 2 * self.settings.d
        starts = np.arange(parts) * k // parts
        merged = np.add.reduceat(counts.reshape(*counts.shape[:2], k, 2), starts, axis=2)
        return super().test(
            np.add.reduceat(table, starts, 1), merged.reshape(*counts.shape[:2], -1)
        )


FLAWED = (
    PAPER.slip(
        "labels-untested", "tests the cells' masses, not their labels", verifier=LabelsUntested
    ),
    PAPER.slip(
        "unequal-cells", "does not check that each cell has mass 1/k", verifier=UnequalCells
    ),
    PAPER.slip("coarse", "tests on 2d merged cells, but fits on all k", verifier=Coarse),
    PAPER.slip("largest-gap", "checks only the largest gap in any entry", tester=LargestGap),
)
