"""A built-in check that holds one statistic against a cut."""

from abc import abstractmethod
from typing import Any

from pacgym.arrays import Floats, Rng
from pacgym.core.checks import Check, Cut
from pacgym.core.settings import Settings
from pacgym.core.testers import ScoredDecision

# A statistic that equals the cut passes, however the two were rounded.
_ROUNDING = 1e-10


class Gate(Check):
    """Accepts when the statistic is at most the cut, which `--threshold` replaces."""

    adjustable = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        given = settings.threshold
        self._cut = Cut(self.usual_cut() if given is None else given, above=False)

    @abstractmethod
    def usual_cut(self) -> float:
        """The cut that the proof is about."""

    @abstractmethod
    def statistic(self, evidence: Any) -> Floats:
        """One value for each trial."""

    def passes(self, statistic: Floats) -> ScoredDecision:
        cut = self._cut.value
        return statistic <= cut + _ROUNDING * abs(cut), self._cut.judge(statistic)[1]

    def judge(self, evidence: Any, rng: Rng) -> ScoredDecision:
        return self.passes(self.statistic(evidence))

    def statistic_of(self, margin: Floats) -> Floats:
        return self._cut.passing(margin)
