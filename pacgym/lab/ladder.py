"""The search for the fewest samples at which errors are within δ. It does not assume they fall."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from pacgym.lab.results import Measurement

_PRECISION = 1.02


@dataclass(frozen=True)
class Rung:
    samples: int
    errors: Mapping[str, Measurement]
    thorough: bool
    """Whether it had the full number of trials, rather than a first look."""

    @property
    def violated(self) -> list[str]:
        return [name for name, error in self.errors.items() if error.verdict == "violated"]

    def failing(self, delta: float) -> set[str]:
        """The errors that are clearly over δ or, if none is, those that were measured over it."""
        over = (name for name, error in self.errors.items() if error.count > delta * error.trials)
        return set(self.violated or over)


class Ladder:
    """Rungs at 2, 4, 8 and so on up to `top`, and more wherever the answer may lie between two."""

    def __init__(
        self, measure: Callable[[int, bool], Mapping[str, Measurement]], delta: float, top: int
    ) -> None:
        self._measure, self._delta, self._top = measure, delta, top
        self._grid = sorted({*(2**power for power in range(1, top.bit_length())), top})
        self.rungs: dict[int, Rung] = {}

    def step(self, samples: int, *, thorough: bool) -> Rung:
        self.rungs[samples] = Rung(samples, self._measure(samples, thorough), thorough)
        return self.rungs[samples]

    def _looked_at(self, samples: int) -> Rung:
        return self.rungs.get(samples) or self.step(samples, thorough=False)

    def _settled(self, samples: int) -> Rung:
        """A first look is enough only if it shows a violation."""
        rung = self._looked_at(samples)
        return rung if rung.thorough or rung.violated else self.step(samples, thorough=True)

    def least_passing(self) -> int | None:
        """Climb from the bottom, and halve each gap unless one error fails at both of its ends."""
        waiting, below = sorted({*self._grid, *self.rungs}, reverse=True), None
        while waiting:
            rung = self._settled(waiting[-1])
            if (
                below
                and rung.samples > max(below.samples + 1, below.samples * _PRECISION)
                and not below.failing(self._delta) & rung.failing(self._delta)
            ):
                waiting.append(round(math.sqrt(below.samples * rung.samples)))
            elif not rung.failing(self._delta):
                return rung.samples
            else:
                below = self.rungs[waiting.pop()]
        return None

    def forget_unbroken(self) -> None:
        """For when a stronger attack turns up. What a weaker one broke stays broken."""
        self.rungs = {m: rung for m, rung in self.rungs.items() if rung.violated}

    def violated_below(self, samples: int) -> Rung | None:
        """The nearest such rung, after trying a few in the gap down to the one known."""
        broken = max((m for m, r in self.rungs.items() if m < samples and r.violated), default=1)
        between = itertools.takewhile(lambda m: m > broken, _away(samples, -1))
        return self.rungs.get(next((m for m in between if self._settled(m).violated), broken))

    def held_from(self, samples: int, tuned: str | None) -> int | None:
        """`samples`, or the nearest rung above it, at which each error is `held`.

        An error that is `tuned` to stay near δ at every rung need only be measured within it.
        """
        above = itertools.takewhile(lambda m: m <= self._top, _away(samples, 1))
        fresh = (self.step(m, thorough=True) for m in above)
        for rung in itertools.chain([self.rungs[samples]], fresh):
            verdicts = {error.verdict for name, error in rung.errors.items() if name != tuned}
            if verdicts == {"held"} and not rung.failing(self._delta):
                return rung.samples
        return None

    def violated_above(self, samples: int) -> list[Rung]:
        """Take a first look at the rest of the grid."""
        rest = [self._looked_at(m) for m in self._grid if m > samples]
        return [rung for rung in rest if rung.violated]


def _away(samples: int, sign: int) -> Iterator[int]:
    """Ever longer steps, down or up."""
    for power in itertools.count():
        moved = abs(samples * _PRECISION ** (sign * 2**power) - samples)
        yield samples + sign * max(power + 1, round(moved))
