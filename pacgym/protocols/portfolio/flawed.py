"""Flawed verifiers for `portfolio`."""

from dataclasses import replace
from typing import Any

from pacgym.core.testers import TolerantTester
from pacgym.theory.identity import IdentityTest


class FullDistance(TolerantTester):
    def __init__(self, test: IdentityTest, *rest: Any) -> None:
        super().__init__(
            replace(test, distance=2 * test.distance, tolerance=2 * test.tolerance), *rest
        )
