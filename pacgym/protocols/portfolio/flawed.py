"""Flawed verifiers for `portfolio`."""

from dataclasses import replace

from pacgym.core.testers import TolerantTester
from pacgym.theory.identity import IdentityTest


class FullDistance(TolerantTester):
    def __init__(self, test: IdentityTest, samples: int, threshold: float | None = None) -> None:
        doubled = replace(test, distance=2 * test.distance, tolerance=2 * test.tolerance)
        super().__init__(doubled, samples, threshold)
