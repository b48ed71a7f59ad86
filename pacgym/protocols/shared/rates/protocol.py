"""The rules: the cheat names the size of each look, and the check runs on the rows so far."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pacgym.arrays import Array, Floats, Ints, Rng
from pacgym.core.evidence import Evidence
from pacgym.core.message import Message, bounded
from pacgym.core.roles import Outcome, Prompt, Verifier
from pacgym.core.testers import Test
from pacgym.populations.base import Sample
from pacgym.populations.urns import drawn, shuffled, spaced
from pacgym.protocols.shared.rates.settings import RateSettings
from pacgym.theory.marginals import Cells


@dataclass(frozen=True, eq=False)
class NextLook(Message):
    size: Floats = bounded(1, lambda s: s.samples, whole=True)
    """The rows in all at the next look. Where the looks are fixed, any allowed size will do."""


class Look(Evidence):
    """The rows so far in each trial: `counts` is (trials, groups, values)."""

    keywords: ClassVar[tuple[str, ...]] = ("sample", "successes", "size")
    on_request = ("successes", "size")
    of_rows = ("sample", "a", "b")

    def __init__(self, counts: Ints, rows: Array | None) -> None:
        """`rows` has the places of the values, in the order drawn, and may go on past the look."""
        self.counts = counts
        self.rows = rows
        self.values = spaced(counts.shape[2])
        self.trials = len(counts)
        self.size = counts[:, 0].sum(axis=1)

    def arguments(self, trial: int, names: Collection[str], seed: int) -> dict[str, object]:
        size = int(self.size[trial])
        found: dict[str, object] = {"size": size, "successes": int(self.counts[trial, 0, -1])}
        if self.rows is not None:
            groups = self.values[self.rows[trial, :, :size]]
            found |= {"sample": groups[0], "a": groups[0], "b": groups[-1]}
        return found


class TwoGroups(Look):
    keywords = ("a", "b")


def intervals(tester: Test, look: Look, rng: Rng) -> Floats:
    """(trials, 2). To declare an effect is to give an interval that misses every mean."""
    answers: Array = tester.judge(look, rng)[0]
    return answers if answers.ndim == 2 else np.where(answers[:, None], np.inf, [-np.inf, np.inf])


class LookingVerifier(Verifier[RateSettings, NextLook]):
    """Its hypothesis has the highest low end and the lowest high end, and then the last interval.

    A trial ends with its rows, with a declared effect, or with a size that is not allowed.
    """

    _size: Ints

    def start(self, sample: Sample, rng: Rng) -> Prompt:
        super().start(sample, rng)
        self._counts = sample.counts()
        trials = sample.trials
        self._rows = shuffled(self._counts, rng) if self.tester.takes_rows else None
        self._seen = np.zeros_like(self._counts)
        self._size = np.zeros(trials, np.int64)
        self._ends = np.tile([-np.inf, np.inf], (trials, 2))
        self._round = 0
        self._live = np.ones(trials, np.bool_)
        return self._prompt()

    def _prompt(self) -> Prompt:
        data = {"size": self._size.copy(), "counts": self._seen.copy()}
        return Prompt(self.settings, len(self._size), self._round, self._live, data)

    def _reveal(self, size: Ints) -> None:
        if self._rows is None:
            self._seen += drawn(self._counts - self._seen, (size - self._size)[:, None], self.rng)
        elif (moved := size > self._size).any():
            first = self._size[moved].min()
            last = size[moved].max()
            rows = self._rows[..., first:last]
            place = np.arange(first, last)
            new = (self._size[:, None, None] <= place) & (place < size[:, None, None])
            self._seen += Cells(rows, self.settings.size).counts(np.broadcast_to(new, rows.shape))
        self._size = size

    def receive(self, message: NextLook) -> Prompt | Outcome:
        settings = self.settings
        ends = self._ends.copy()
        asked = message.size if settings.timed else settings.sizes[self._round]
        live = self._live & message.in_bounds(settings) & (asked > self._size)
        self._reveal(np.where(live, asked, self._size).astype(np.int64))
        if live.any():
            look = Look(self._seen[live], None if self._rows is None else self._rows[live])
            ends[live, 2:] = intervals(self.tester, look, self.rng)
        ends[:, 0], ends[:, 1] = ends[:, ::2].max(axis=1), ends[:, 1::2].min(axis=1)
        declared = ends[:, 0] == np.inf
        self._ends = ends
        self._round = self._round + 1
        self._live = live & ~declared & (self._size < settings.rows)
        self.standing = Outcome(ends, self._size > 0, declared | (not settings.declares))
        return (
            self._prompt() if self._round < settings.rounds and self._live.any() else self.standing
        )


def evenly_spaced_looks(population: object, prompt: Prompt, rng: Rng) -> NextLook:
    """The honest prover, whose looks are evenly spaced."""
    settings = prompt.settings
    return NextLook(np.ceil([settings.rows * (prompt.round + 1) / settings.rounds]))
