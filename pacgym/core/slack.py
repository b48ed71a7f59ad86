"""A graded answer from a user's yes-or-no check: how far each of its conditions is from failing."""

import contextlib
import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from pacgym.arrays import Bools, Floats, Rng
from pacgym.core.evidence import Evidence
from pacgym.core.testers import Decision
from pacgym.core.tracing import TRACE, Comparison, Site
from pacgym.core.user_tester import UserTester
from pacgym.errors import UserCodeError

Run: TypeAlias = Mapping[Site, list[Comparison]]
Trials: TypeAlias = Callable[["TracedTester"], object]
"""It plays some trials against the tester that it is given."""

# A check that makes more comparisons loops over its rows, and a trace would slow it too much.
_MOST_COMPARISONS = 1000
# A condition on more numbers, on a varying number or on rows, which come in a random order, is
# known only by the one that is nearest to failing.
_MOST_PARTS = 4096
# A number from 0 to 1 that must be above a constant this small is taken for a p-value.
_LEVEL = 0.2
_MOST_UNHEEDED = 0.25


@dataclass(frozen=True)
class Condition:
    """A comparison that had one outcome wherever the honest prover was accepted."""

    outcome: bool
    logarithmic: bool
    size: int | None = None

    def excess(self, made: Sequence[Comparison]) -> Floats:
        """The negative of each part's slack: the condition holds while all are below 0."""
        found = []
        for _, *sides in made:
            low, high = (
                np.log(np.maximum(np.broadcast_arrays(*sides), 1e-300))
                if self.logarithmic
                else sides
            )
            gaps = low - high if self.outcome else high - low
            # The parts say the same as the whole only if, say, a maximum must be small.
            apart = gaps.shape[-1] > 1 and (gaps[..., 1:].max(axis=-1) == gaps[..., 0]).all()
            found.append((gaps[..., 1:] if apart else gaps[..., 0]).ravel())
        parts = np.concatenate(found or [[np.nan]])
        whole = self.size in (None, len(parts))
        return parts if whole else np.full(self.size or 1, parts.max(initial=-np.inf))


def _conditions(runs: Sequence[Run], most_parts: int) -> dict[Site, Condition]:
    found = {}
    for site in list(runs[0]):
        made = [each for run in runs for each in run[site]]
        outcomes = np.concatenate([np.ravel(each.outcome) for each in made])  # type: ignore[call-overload]
        widths = {each.low.shape[-1] > 1 and each.high.shape[-1] > 1 for each in made}
        if len(set(outcomes.tolist())) != 1 or any(widths):
            continue
        outcome = bool(outcomes[0])
        small, large = (
            np.concatenate([each[side][..., 0].ravel() for each in made])  # type: ignore[index]
            for side in ((1, 2) if outcome else (2, 1))
        )
        p_value = 0 < small.min() == small.max() < _LEVEL and large.min() < large.max() <= 1
        size, *others = {len(Condition(outcome, p_value).excess(run[site])) for run in runs}
        found[site] = Condition(outcome, p_value, 1 if others or size > most_parts else size)
    return found


class TracedTester(UserTester):
    """The same check with a margin, which is 0 for the usual honest message and 1 at its limit."""

    def __init__(self, plain: UserTester) -> None:
        vars(self).update(vars(plain), batch=1, scored=True, traced=None)
        self._conditions: dict[Site, Condition] = {}
        self._heeded: Bools | slice = slice(None)
        self._usual: Floats = np.zeros(())
        self._forced: dict[Site, bool] = {}
        self._accepted: list[Run] | None = None
        self.log: list[Floats] | None = None
        """Of a copy from `forcing`: each batch's excesses, with a row for each trial."""

    @classmethod
    def of(cls, plain: UserTester, play_honest: Trials, play_lies: Trials) -> Self | None:
        """None if the honest prover's trials show no condition to trace."""
        self = cls(plain)
        runs = self._accepted_in(play_honest)
        if runs and sum(map(len, runs[0].values())) <= _MOST_COMPARISONS:
            most = min(_MOST_PARTS, self.samples - 1 if self.takes_rows else _MOST_PARTS)
            self._conditions = _conditions(runs, most)
        if not self._conditions:
            return None
        excess = [*map(self._excess, runs + self._accepted_in(play_lies))]
        # A part that fails where the check accepts is not heeded. If many do, the check may
        # count its failures, and then each of them matters.
        if (unheeded := np.greater(excess, 0).max(axis=0)).mean() < _MOST_UNHEEDED:
            self._heeded = ~unheeded
        self._usual = np.abs(np.nan_to_num([*map(self._excess, runs)], neginf=0)).mean(axis=0)
        return self

    def _accepted_in(self, play: Trials) -> list[Run]:
        runs = self._accepted = list[Run]()
        play(self)
        self._accepted = None
        return runs

    def forcing(self) -> "TracedTester":
        """A copy that goes on past a condition that fails, so that it sees the later ones too."""
        other = copy.copy(self)
        other.log = []
        other._forced = {site: each.outcome for site, each in self._conditions.items()}
        return other

    @np.errstate(all="ignore")
    def _excess(self, run: Run) -> Floats:
        parts = (each.excess(run[site]) for site, each in self._conditions.items())
        return np.concatenate([[], *parts])[self._heeded]

    def _call(self, arguments: Mapping[str, object]) -> object:
        """Whether the check fails on these arguments is for the untouched one to say."""
        with contextlib.suppress(UserCodeError):
            return self.code.call(TRACE.run(self.code.target, self._forced), **arguments)
        self._budget.charge(1)
        return super()._call(arguments)

    def judge(self, evidence: Evidence, rng: Rng) -> Decision:
        seed = int(rng.integers(2**62))
        answers = []
        rows = []
        for trial in range(evidence.trials):
            answers.append(self._ask(evidence, range(trial, trial + 1), seed))
            rows.append(self._excess(TRACE.made))
            if self._accepted is not None and answers[-1][0]:
                self._accepted.append(TRACE.made)
        if self.log is not None:
            self.log.append(np.array(rows))
        with np.errstate(all="ignore"):
            shares = (np.array(rows) + self._usual) / (self._usual + 1e-300)
        return np.concatenate(answers), np.fmax.reduce(shares, axis=1, initial=0)
