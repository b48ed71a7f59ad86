"""A user's tester or check, and the guards around it."""

import contextlib
import copy
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from pacgym import limits
from pacgym.arrays import Array, Floats, Json, Rng
from pacgym.core.budget import CallBudget
from pacgym.core.checks import Check, Cut
from pacgym.core.evidence import CellEvidence, Evidence
from pacgym.core.loading import portable_traceback
from pacgym.core.testers import Decision
from pacgym.core.usercode import UserCode, mark
from pacgym.errors import InputError, UserCodeError

# One call in this many is made twice, to catch a tester with state or randomness of its own.
_RECHECK = 16
# numpy takes the seed [s, 0, 0] for s, so the rows' seeds are kept apart from the calls'.
_OF_ROWS = 2**62 + 2**61
# The most rows that a batched tester gets in one call, unless one trial has more.
_BATCH_ROWS = 2**22
# The kinds of array that an answer may be, and the words for one answer and for many.
_SCORE, _VERDICT = ("fiu", "a number", "numbers"), ("b", "True or False", "booleans")


class UserTester(Check):
    """A function that is called with the keywords that it names, on arguments of its own."""

    metered = True
    rechecked = True
    batch: int

    def __init__(
        self,
        code: UserCode,
        offered: type[Evidence],
        samples: int,
        promise: dict[str, float],
        threshold: float | None,
        budget: CallBudget,
    ) -> None:
        """`promise` holds its `epsilon` and `delta`."""
        self.code, self.samples, self._promise, self._budget = code, samples, promise, budget
        self.batched = self.shares_coins = bool(mark(code.target, "pacgym_batched"))
        self._cut: Cut | None = mark(code.target, "pacgym_cut")
        self.scored = self.adjustable = self._cut is not None
        if self._cut and threshold is not None:
            self._cut = replace(self._cut, value=threshold)
        self.keywords = code.keywords((*offered.keywords, *promise, "rng"), offered.on_request)
        self.takes_rows = any(name in self.keywords for name in offered.of_rows)
        self.draws_coins = "rng" in self.keywords or "claimed" in self.keywords
        if self.takes_rows and samples > limits.ROWS:
            raise InputError(f"{code.name} takes rows, so --samples can be at most {limits.ROWS:,}")
        if self.batched and offered is not CellEvidence:
            raise InputError(f"this game's checks take one trial at a time: {code.name} is batched")
        self.batch = max(1, self.batched * _BATCH_ROWS // (samples if self.takes_rows else 1))

    def one_by_one(self) -> Self:
        other = copy.copy(self)
        other.batch = 1
        other.shares_coins = False
        return other

    def statistic_of(self, margin: Floats) -> Floats:
        assert self._cut
        return self._cut.passing(margin)

    def judge(self, evidence: Evidence, rng: Rng) -> Decision:
        seed = int(rng.integers(2**62))
        trials = range(evidence.trials)
        calls = [trials[first : first + self.batch] for first in trials[:: self.batch]]
        answers = [self._ask(evidence, call, seed) for call in calls]
        # Under a cap, a whole batch is too much to spend twice.
        if self.rechecked and (self.batch == 1 or not self._budget.capped):
            for place in range(seed % _RECHECK, len(calls), _RECHECK):
                # A library that adds in threads may round a score otherwise each time.
                again = self._ask(evidence, calls[place], seed)
                if not np.allclose(answers[place], again, rtol=1e-9, atol=0):
                    raise UserCodeError(
                        f"{self.code.name} gave two answers to the same call and seed: "
                        "it must keep no state, and take all its randomness from rng"
                    )
        found = np.concatenate(answers)
        return self._cut.judge(found) if self._cut else (found, None)

    def _arguments(self, evidence: Any, trials: range, seed: int) -> Json:
        """Each call has a generator of its own, and a seed from which it can be made again."""
        names = self.keywords
        of_rows = seed + _OF_ROWS
        if not self.batched:
            found = evidence.arguments(trials[0], names, of_rows)
        elif self.takes_rows:
            each = [evidence.arguments(trial, names, of_rows) for trial in trials]
            found = {name: np.stack([one[name] for one in each]) for name in each[0]}
        else:
            rows = slice(trials.start, trials.stop)
            found = {"claim": evidence.claim[rows].copy(), "counts": evidence.counts[rows].copy()}
        if "rng" in self.keywords:
            found["rng"] = np.random.default_rng(seed + trials[0])
        found |= self._promise
        return {name: found[name] for name in self.keywords}

    def _call(self, arguments: Mapping[str, object]) -> object:
        return self.code.call(self.code.target, **arguments)

    def _ask(self, evidence: Evidence, trials: range, seed: int) -> Array:
        """One call, about one trial or about a batch."""
        budget = self._budget
        # The first call may have to load or compile something, so its time does not count.
        timed = budget.spent > 0
        budget.charge(len(trials))
        start = time.perf_counter()
        try:
            answer = self._call(self._arguments(evidence, trials, seed))
            budget.seconds += timed * (time.perf_counter() - start)
            return self._checked(answer, len(trials))
        except UserCodeError as error:
            # A check that fails only on new values has refused them. Any other failure recurs.
            if known := evidence.without_new_values(trials[0], seed + _OF_ROWS):
                self._ask(known, trials, seed)
                budget.refused(1, portable_traceback(error))
                return np.array([self._cut.worst if self._cut else False])
            error.inputs = _stored(self._arguments(evidence, trials, seed), seed + trials[0])
            raise

    def _checked(self, answer: object, trials: int) -> Array:
        name = self.code.name
        plain = isinstance(answer, int | float | np.generic | np.ndarray)
        array = np.array(answer if plain else None)
        kinds, one, many = _SCORE if self._cut else _VERDICT
        if array.dtype.kind not in kinds or array.shape != (trials,) * self.batched:
            wanted = f"an array of {trials} {many}" if self.batched else one
            if array.dtype.kind == "f" and not self._cut:
                wanted += ": a tester that returns a score needs @pacgym.scored"
            raise UserCodeError(
                f"{name} returned {' '.join(repr(answer).split()):.60}, not {wanted}"
            )
        if np.ma.is_masked(answer):
            raise UserCodeError(f"{name} returned a masked value, which is no answer")
        if self._cut and np.isnan(array).any():
            raise UserCodeError(f"{name} returned NaN, which is no score")
        return array.astype(np.float64 if self._cut else np.bool_).ravel()


def _stored(arguments: Json, seed: int) -> Json:
    """The arguments of a call as plain arrays. A DataFrame becomes the bytes of a Parquet file."""
    found: Json = {"seed": seed} if arguments.pop("rng", None) else {}
    arguments.pop("rows", None)  # It has columns that nobody named, which may be private.
    for name, value in arguments.items():
        table = hasattr(value, "to_parquet")
        # Parquet cannot hold a column of mixed types, and that must not hide the check's own error.
        with contextlib.suppress(ValueError, TypeError, NotImplementedError):
            found[name] = np.frombuffer(value.to_parquet(), np.uint8) if table else value
    return found
