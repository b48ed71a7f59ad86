"""The search for the fewest samples at which errors are within δ. It does not assume they fall."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from pacgym.lab.measure.tally import least_trials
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

    def failing(self, delta: float) -> set[str]:
        """The errors that are clearly over δ or, if none is, those that were measured over it."""
        over = (name for name, error in self.errors.items() if _measured_over(error, delta))
        return set(self.violated or over)

    def out_of_reach(self, delta: float) -> list[str]:
        """The errors that could not be held here, however rare they were."""
        return [
            name
            for name, error in self.errors.items()
            if error.trials < least_trials(delta)
            and not (error.tail and error.tail.method == "exact")
        ]


def _measured_over(error: Measurement, delta: float) -> bool:
    counted, tail = error.count > delta * error.trials, error.tail
    if tail is None or tail.log10_rate is None:
        return counted
    return tail.log10_rate > math.log10(delta) or (counted and tail.method != "exact")


class SampleSearch:
    """Steps at the powers of 2 from `bottom` to `top`, and more where the answer may lie."""

    def __init__(
        self,
        measure: Callable[[int, bool], Step],
        delta: float,
        top: int,
        bottom: int = 2,
    ) -> None:
        self._measure, self._delta, self._top = measure, delta, top
        powers = (2**power for power in range(bottom.bit_length(), top.bit_length()))
        self._grid = sorted({bottom, *powers, top})
        self.steps: dict[int, Step] = {}

    def step(self, samples: int, *, thorough: bool) -> Step:
        self.steps[samples] = self._measure(samples, thorough)
        return self.steps[samples]

    def _looked_at(self, samples: int) -> Step:
        return self.steps.get(samples) or self.step(samples, thorough=False)

    def _settled(self, samples: int) -> Step:
        """A first look is enough only if it shows a violation."""
        step = self._looked_at(samples)
        return step if step.thorough or step.violated else self.step(samples, thorough=True)

    def least_passing(self) -> int | None:
        """Climb from the bottom, and halve each gap unless one error fails at both of its ends."""
        waiting, below = sorted({*self._grid, *self.steps}, reverse=True), None
        while waiting:
            step = self._settled(waiting[-1])
            if (
                below
                and step.samples > max(below.samples + 1, below.samples * _PRECISION)
                and not below.failing(self._delta) & step.failing(self._delta)
            ):
                waiting.append(round(math.sqrt(below.samples * step.samples)))
            elif not step.failing(self._delta):
                return step.samples
            else:
                below = self.steps[waiting.pop()]
        return None

    def violated_below(self, samples: int) -> Step | None:
        """The nearest such step, after trying a few in the gap down to the one known."""
        broken = max((m for m, r in self.steps.items() if m < samples and r.violated), default=0)
        between = itertools.takewhile(
            lambda m: m > broken and m >= self._grid[0], _away(samples, -1)
        )
        return self.steps.get(next((m for m in between if self._settled(m).violated), broken))

    def held_from(self, samples: int, tuned: str | None) -> int | None:
        """`samples`, or the nearest step above it, at which each error is `held`.

        An error that is `tuned` to stay near δ at every step need only be measured within it.
        """
        above = itertools.takewhile(lambda m: m <= self._top, _away(samples, 1))
        fresh = (self.step(m, thorough=True) for m in above)
        for step in itertools.chain([self.steps[samples]], fresh):
            verdicts = {error.verdict for name, error in step.errors.items() if name != tuned}
            if verdicts == {"held"} and not step.failing(self._delta):
                return step.samples
        return None

    def violated_above(self, samples: int) -> list[Step]:
        """Take a first look at the rest of the grid."""
        return [step for m in self._grid if m > samples and (step := self._looked_at(m)).violated]


def _away(samples: int, sign: int) -> Iterator[int]:
    """Ever longer steps, down or up."""
    for power in itertools.count():
        moved = abs(samples * _PRECISION ** (sign * 2**power) - samples)
        yield samples + sign * max(power + 1, round(moved))
