"""The search for the fewest samples at which errors are within δ. It does not assume they fall."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from pacgym.lab.results import Measurement

_PRECISION = 1.02
FIRST_LOOK = 20
"""A first look takes one trial in so many."""


@dataclass(frozen=True)
class Step:
    samples: int
    errors: Mapping[str, Measurement]
    thorough: bool
    """Whether it had the full number of trials, rather than a first look."""

    @property
    def violated(self) -> list[str]:
        return [name for name, error in self.errors.items() if error.verdict == "violated"]


S = TypeVar("S", bound=Step)


class SampleSearch(Generic[S]):
    """Steps at the powers of 2 from `bottom` to `top`, and more where the answer may lie."""

    def __init__(
        self, measure: Callable[[int, bool], S], delta: float, top: int, bottom: int = 2
    ) -> None:
        self._measure, self._delta = measure, delta
        powers = (2**power for power in range(bottom.bit_length(), top.bit_length()))
        self._grid = sorted({bottom, *powers, top})
        self.steps: dict[int, S] = {}

    def _step(self, samples: int, *, thorough: bool) -> S:
        """A first look is enough if it shows a violation."""
        step = self.steps.get(samples) or self._measure(samples, False)
        # A threshold from few trials can be twofold off, and first looks are many.
        doubtful = 1 < max(error.low for error in step.errors.values()) / self._delta < 2
        if not step.thorough and (doubtful or (thorough and not step.violated)):
            step = self._measure(samples, True)
        self.steps[samples] = step
        return step

    def _from(self, start: int) -> list[int]:
        """The samples of the grid and of the steps so far."""
        return sorted({m for m in (*self._grid, *self.steps) if m >= start})

    def _failing(self, step: Step) -> set[str]:
        """The errors that are clearly over δ or, if none is, those that were measured over it."""
        over = (name for name, error in step.errors.items() if self._measured_over(error))
        return set(step.violated or over)

    def _measured_over(self, error: Measurement) -> bool:
        counted = error.count > self._delta * error.trials
        tail = error.tail
        if tail is None or tail.log10_rate is None:
            return counted
        return 10**tail.log10_rate > self._delta or (counted and tail.method != "exact")

    def _first(self, failing: Callable[[Step], set[str]], start: int = 0) -> int | None:
        """The fewest samples from `start` on at which no error is `failing`.

        It climbs, and halves each gap unless one error fails at both of its ends.
        """
        waiting = self._from(start)[::-1]
        below = 0
        while waiting:
            errors = failing(self._step(samples := waiting[-1], thorough=True))
            wide = below and samples > max(below + 1, below * _PRECISION)
            if wide and errors.isdisjoint(failing(self.steps[below])):
                waiting.append(round(math.sqrt(below * samples)))
            elif errors:
                below = waiting.pop()
            else:
                return samples
        return None

    def least_passing(self) -> int | None:
        return self._first(self._failing)

    def violated_below(self, samples: int) -> S | None:
        """The nearest such step."""
        self._first(lambda step: {*step.violated})
        broken = (m for m, step in self.steps.items() if m < samples and step.violated)
        return self.steps.get(max(broken, default=0))

    def held_from(self, samples: int, tuned: str | None) -> int | None:
        """`samples`, or the nearest step above it, at which each error is `held`.

        An error that is `tuned` to stay near δ at every step need only be measured within it.
        """

        def not_held(step: Step) -> set[str]:
            unsure = {name for name, error in step.errors.items() if error.verdict != "held"}
            return self._failing(step) | (unsure - {tuned})

        return self._first(not_held, samples)

    def violated_above(self, samples: int) -> list[S]:
        """Among the steps so far, and first looks at the rest of the grid."""
        rest = (self._step(m, thorough=False) for m in self._from(samples + 1))
        return [step for step in rest if step.violated]
