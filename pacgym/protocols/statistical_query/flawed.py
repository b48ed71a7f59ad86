"""Flawed verifiers for `statistical-query`."""

import numpy as np

from pacgym.arrays import Array, Floats
from pacgym.core.testers import Decision, TolerantTester
from pacgym.protocols.statistical_query.protocol import QueryVerifier


class Leaky(QueryVerifier):
    tester: TolerantTester

    def reveal(self) -> dict[str, Array]:
        if not self._margins:
            return super().reveal()
        recent = np.stack(self._margins[-self.settings.program.batches :], axis=1)
        return super().reveal() | {"statistics": self.tester.statistic_of(recent.clip(-1e30))}


class FirstBatchOnly(QueryVerifier):
    def test(self, claim: Floats) -> Decision:
        if self._round == 0:
            return super().test(claim)
        return np.ones(self.sample.trials, dtype=np.bool_), None
