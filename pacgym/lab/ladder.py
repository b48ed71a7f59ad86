"""The search for the fewest samples at which errors hold. It does not assume that they fall."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pacgym.theory.confidence import Verdict, worst

_PRECISION = 1.02


@dataclass(frozen=True)
class Rung:
    samples: int
    verdicts: dict[str, Verdict]
    thorough: bool
    """Whether it had the full number of trials, rather than a first look."""

    @property
    def verdict(self) -> Verdict:
        return worst(self.verdicts.values())

    @property
    def failing(self) -> list[str]:
        """The errors that keep it from holding."""
        return [name for name, each in self.verdicts.items() if each == self.verdict != "held"]


class Ladder:
    """Rungs at 2, 4, 8 and so on up to `top`, and more wherever the answer may lie between two."""

    def __init__(self, measure: Callable[[int, bool], dict[str, Verdict]], top: int) -> None:
        self._measure, self._top = measure, top
        self._grid = sorted({*(2**power for power in range(1, top.bit_length())), top})
        self.rungs: dict[int, Rung] = {}

    def step(self, samples: int, *, thorough: bool) -> Rung:
        self.rungs[samples] = Rung(samples, self._measure(samples, thorough), thorough)
        return self.rungs[samples]

    def _settled(self, samples: int) -> Rung:
        """A first look is enough only if it shows a violation."""
        rung = self.rungs.get(samples) or self.step(samples, thorough=False)
        if rung.thorough or rung.verdict == "violated":
            return rung
        return self.step(samples, thorough=True)

    def least_held(self) -> int | None:
        """Climb from the bottom, and halve each gap unless one error fails at both of its ends."""
        waiting, below = sorted({*self._grid, *self.rungs}, reverse=True), None
        while waiting:
            rung = self._settled(waiting[-1])
            if (
                below
                and rung.samples > max(below.samples + 1, below.samples * _PRECISION)
                and not set(below.failing) & set(rung.failing)
            ):
                waiting.append(round(math.sqrt(below.samples * rung.samples)))
            elif rung.verdict == "held":
                return rung.samples
            else:
                below = self.rungs[waiting.pop()]
        return None

    def forget_unbroken(self) -> None:
        """For when a stronger attack turns up. What a weaker one broke stays broken."""
        self.rungs = {m: rung for m, rung in self.rungs.items() if rung.verdict == "violated"}

    def violated_below(self, samples: int) -> Rung | None:
        """The nearest such rung, after trying a few in the gap down to the one known."""
        broken = [m for m, r in self.rungs.items() if m < samples and r.verdict == "violated"]
        for other in self._away(samples, -1):
            if other <= max(broken, default=1):
                break
            if self._settled(other).verdict == "violated":
                broken.append(other)
        return self.rungs[max(broken)] if broken else None

    def held_from(self, samples: int) -> int | None:
        """`samples`, or the nearest rung above it that holds on trials of its own."""
        if self.rungs[samples].verdict == "held":
            return samples
        above = itertools.takewhile(lambda m: m <= self._top, self._away(samples, 1))
        return next((m for m in above if self.step(m, thorough=True).verdict == "held"), None)

    def violated_above(self, samples: int) -> list[Rung]:
        """Take a first look at the rest of the grid."""
        rest = (self.rungs.get(m) or self.step(m, thorough=False) for m in self._grid)
        doubted = [r.samples for r in rest if r.samples > samples and r.verdict == "violated"]
        return [self.rungs[m] for m in doubted]

    @staticmethod
    def _away(samples: int, sign: int) -> Iterator[int]:
        for power in itertools.count():
            moved = abs(samples * _PRECISION ** (sign * 2**power) - samples)
            yield samples + sign * max(power + 1, round(moved))
