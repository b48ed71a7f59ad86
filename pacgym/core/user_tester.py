"""A user's tester or check, and the guards around it."""

import contextlib
import copy
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from pacgym import limits
from pacgym.arrays import Bools, Floats, Rng
from pacgym.core.budget import CallBudget
from pacgym.core.checks import CellEvidence, Check, Cut, Evidence
from pacgym.core.usercode import UserCode
from pacgym.errors import InputError, UserCodeError

F = TypeVar("F", bound=Callable[..., object])

# One call in this many is made twice, to catch a tester with state or randomness of its own.
_RECHECK = 16
# numpy takes the seed [s, 0, 0] for s, so the rows' seeds are kept apart from the calls'.
_OF_ROWS = 2**62 + 2**61
# The most rows that a batched tester gets in one call, unless one trial has more.
_BATCH_ROWS = 2**22


def batched(function: F) -> F:
    """Mark a tester that takes (trials, cells) arrays and returns an answer for each row."""
    function.pacgym_batched = True  # type: ignore[attr-defined]
    return function


class UserTester(Check):
    """A function that is called with the keywords that it names, on arguments of its own."""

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
        self.code, self.samples, self._promise = code, samples, promise
        self._budget, self.rechecked = budget, True
        self.batched = bool(code.mark("pacgym_batched"))
        self._cut: Cut | None = code.mark("pacgym_cut")
        self.adjustable = self._cut is not None
        if self._cut and threshold is not None:
            self._cut = replace(self._cut, value=threshold)
        self._names = code.keywords(
            (*offered.keywords, "epsilon", "delta", "rng"), offered.on_request
        )
        self.takes_rows = any(name in self._names for name in offered.of_rows)
        if self.takes_rows and samples > limits.ROWS:
            raise InputError(f"{code.name} takes rows, so --samples can be at most {limits.ROWS:,}")
        if self.batched and offered is not CellEvidence:
            raise InputError(f"this game's checks take one trial at a time: {code.name} is batched")
        self._batch = 1
        if self.batched:
            self._batch = max(1, _BATCH_ROWS // (samples if self.takes_rows else 1))

    def one_by_one(self) -> Self:
        """The same tester, whose batches have one row, so that no coin decides several trials."""
        other = copy.copy(self)
        other._batch = 1
        return other

    def takes(self, keyword: str) -> bool:
        return keyword in self._names

    @property
    def trials_per_call(self) -> int:
        return self._batch

    def statistic_of(self, margin: Floats) -> Floats:
        assert self._cut
        return self._cut.passing(margin)

    def judge(self, evidence: Evidence, rng: Rng) -> tuple[Bools, Floats | None]:
        seed, trials = int(rng.integers(2**62)), range(evidence.trials)
        calls = [trials[first : first + self._batch] for first in trials[:: self._batch]]
        answers = [self._ask(evidence, call, seed) for call in calls]
        # Under a cap, a whole batch is too much to spend twice.
        if self.rechecked and (self._batch == 1 or not self._budget.capped):
            for place in range(seed % _RECHECK, len(calls), _RECHECK):
                if not _same(answers[place], self._ask(evidence, calls[place], seed)):
                    raise UserCodeError(
                        f"{self.code.name} gave two answers to the same call and seed: "
                        "it must keep no state, and take all its randomness from rng"
                    )
        found = np.concatenate(answers)
        return self._cut.judge(found) if self._cut else (found, None)

    def _arguments(self, evidence: Evidence, trials: range, seed: int) -> dict[str, Any]:
        """Each call has a generator of its own, and a seed from which it can be made again."""
        if not self.batched:
            found = evidence.arguments(trials[0], self._names, seed + _OF_ROWS)
        elif isinstance(evidence, CellEvidence) and not self.takes_rows:
            rows = slice(trials.start, trials.stop)
            found = {"claim": evidence.claim[rows].copy(), "counts": evidence.counts[rows].copy()}
        else:
            each = [evidence.arguments(trial, self._names, seed + _OF_ROWS) for trial in trials]
            found = {name: np.stack([one[name] for one in each]) for name in each[0]}
        if "rng" in self._names:
            found["rng"] = np.random.default_rng(seed + trials[0])
        found |= self._promise
        return {name: found[name] for name in self._names}

    def _ask(self, evidence: Evidence, trials: range, seed: int) -> NDArray[Any]:
        """One call, about one trial or about a batch."""
        code, budget = self.code, self._budget
        # The first call may have to load or compile something, so its time does not count.
        timed, start = budget.spent > 0, time.perf_counter()
        budget.charge(len(trials))
        try:
            answer = code.call(code.target, **self._arguments(evidence, trials, seed))
            checked = self._checked(answer, len(trials))
        except UserCodeError as error:
            error.inputs = _stored(self._arguments(evidence, trials, seed), seed + trials[0])
            raise
        budget.seconds += timed * (time.perf_counter() - start)
        return checked

    def _checked(self, answer: Any, trials: int) -> NDArray[Any]:
        name, kinds, shape = self.code.name, "fiu" if self._cut else "b", (trials,) * self.batched
        plain = isinstance(answer, int | float | np.generic | np.ndarray)
        if plain and (array := np.array(answer)).dtype.kind in kinds and array.shape == shape:
            if np.ma.is_masked(answer):
                raise UserCodeError(f"{name} returned a masked value, which is no answer")
            if self._cut and np.isnan(array).any():
                raise UserCodeError(f"{name} returned NaN, which is no score")
            return array.astype(np.float64 if self._cut else np.bool_).ravel()
        one, many = ("a number", "numbers") if self._cut else ("True or False", "booleans")
        wanted = f"an array of {trials} {many}" if self.batched else one
        if plain and array.dtype.kind == "f" and not self._cut:
            wanted += ": a tester that returns a score needs @pacgym.scored"
        shown = " ".join(repr(answer).split())[:60]
        raise UserCodeError(f"{name} returned {shown}, not {wanted}")


def _same(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """A library that adds in threads may round a score otherwise each time."""
    if first.dtype == np.bool_:
        return bool((first == second).all())
    return np.allclose(first, second, rtol=1e-9, atol=0)


def _stored(arguments: dict[str, Any], seed: int) -> dict[str, Any]:
    """The arguments of a call as plain arrays. A DataFrame becomes the bytes of a Parquet file."""
    found: dict[str, Any] = {"seed": seed} if arguments.pop("rng", None) else {}
    arguments.pop("rows", None)  # It has columns that nobody named, which may be private.
    for name, value in arguments.items():
        table = hasattr(value, "to_parquet")
        # Parquet cannot hold a column of mixed types, and that must not hide the check's own error.
        with contextlib.suppress(ValueError, TypeError, NotImplementedError):
            found[name] = np.frombuffer(value.to_parquet(), np.uint8) if table else value
    return found
