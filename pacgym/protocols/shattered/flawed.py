"""Flawed verifiers for `shattered`."""

from typing import Any

from pacgym.arrays import Floats
from pacgym.core.testers import TolerantTester


class LabelsUntested(TolerantTester):
    def statistic(self, claim: Floats, counts: Any) -> Floats:
        return super().statistic(*(each[..., ::2] + each[..., 1::2] for each in (claim, counts)))
