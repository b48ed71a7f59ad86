"""A user's tester or check, and the guards around it."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pacgym import limits
from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.checks import CellEvidence, Check, Cut, Evidence
from pacgym.core.usercode import OutOfCallsError, UserCode
from pacgym.errors import InputError, UserCodeError
from pacgym.populations.coins import WatchedRng, for_each_trial

F = TypeVar("F", bound=Callable[..., object])

# One call in this many is made twice, to catch a tester with state or randomness of its own.
_RECHECK = 16
# The most trials of a batch that are asked about again, each by itself.
_ALONE = 48
# The most rows that a batched tester gets in one call, unless one trial has more.
_BATCH_ROWS = 2**22


def batched(function: F) -> F:
    """Mark a tester that takes (trials, cells) arrays and returns an answer for each row."""
    function.pacgym_batched = True  # type: ignore[attr-defined]
    return function


class _Coins:
    """Gives each call the stream of a seed of its own, so that any call can be made again."""

    def __init__(self, seed: int) -> None:
        self.seed, self.used = seed, False
        # numpy takes the seed [s, 0, 0] for s, so the rows' seeds are kept apart from the calls'.
        self.of_rows = seed + 2**62 + 2**61
        self._start()

    def _start(self) -> None:
        self.rng = np.random.default_rng(self.seed)
        self._fresh = self._position()

    def _position(self) -> object:
        bits = self.rng.bit_generator
        return bits.state, getattr(bits.seed_seq, "n_children_spawned", 0)

    def move_on(self) -> None:
        # A new generator costs more than most testers do, so one that is untouched serves again.
        if self._position() != self._fresh:
            self.seed, self.used = self.seed + 1, True
            self._start()


class UserTester(Check):
    """A function that is called with the keywords that it names, on arguments of its own."""

    def __init__(
        self,
        code: UserCode,
        offered: type[Evidence],
        samples: int,
        promise: dict[str, float],
        threshold: float | None,
    ) -> None:
        """`promise` holds its `epsilon` and `delta`."""
        self.code, self.samples, self._promise = code, samples, promise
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

    @property
    def capped(self) -> bool:
        return self.code.capped

    def takes(self, keyword: str) -> bool:
        return keyword in self._names

    def statistic_of(self, margin: Floats) -> Floats:
        assert self._cut
        return self._cut.passing(margin)

    def judge(self, evidence: Evidence, rng: Rng) -> tuple[Bools, Floats | None]:
        trials = np.arange(evidence.trials)
        seed = int(for_each_trial(rng, len(trials)).integers(2**62))
        answers = self._answers(evidence, trials, seed, isinstance(rng, WatchedRng))
        return self._cut.judge(answers) if self._cut else (answers, None)

    def _answers(self, evidence: Evidence, trials: Ints, seed: int, watched: bool) -> NDArray[Any]:
        counted = watched and len(trials) > 1
        # Under a cap, no calls are spent on a batch that may have to be asked about again.
        if self.batched and not (counted and self.capped):
            size = max(1, _BATCH_ROWS // self.samples) if self.takes_rows else len(trials)
            coins = _Coins(seed)
            answers = self._in_calls(evidence, trials, size, coins)
            if not counted:
                if seed % _RECHECK == 0 and not self.capped:
                    self._compare(self._in_calls(evidence, trials, size, _Coins(seed)), answers)
                return answers
            # A batch may share a coin or a statistic. Trials that are counted then go one by one.
            some = trials[:: max(_RECHECK, len(trials) // _ALONE)]
            if not coins.used and _same(
                self._in_calls(evidence, some, 1, _Coins(seed)), answers[some]
            ):
                return answers
        answers = self._in_calls(evidence, trials, 1, _Coins(seed))
        if again := (len(trials) + seed % _RECHECK) // _RECHECK:
            repeated = self._in_calls(evidence, trials[:again], 1, _Coins(seed))
            self._compare(repeated, answers[:again])
        return answers

    def _compare(self, first: NDArray[Any], second: NDArray[Any]) -> None:
        if not _same(first, second):
            raise UserCodeError(
                f"{self.code.name} gave two answers to the same call and seed: "
                "it must keep no state, and take all its randomness from rng"
            )

    def _in_calls(self, evidence: Evidence, trials: Ints, size: int, coins: _Coins) -> NDArray[Any]:
        starts = range(0, len(trials), size)
        return np.concatenate([self._ask(evidence, trials[s : s + size], coins) for s in starts])

    def _arguments(self, evidence: Evidence, trials: Ints, coins: _Coins) -> dict[str, Any]:
        if not self.batched:
            found = evidence.arguments(int(trials[0]), self._names, coins.of_rows)
        elif isinstance(evidence, CellEvidence) and not self.takes_rows:
            found = {"claim": evidence.claim[trials], "counts": evidence.counts[trials]}
        else:
            each = [evidence.arguments(trial, self._names, coins.of_rows) for trial in trials]
            found = {name: np.stack([one[name] for one in each]) for name in each[0]}
        found |= self._promise | {"rng": coins.rng}
        return {name: found[name] for name in self._names}

    def _ask(self, evidence: Evidence, trials: Ints, coins: _Coins) -> NDArray[Any]:
        """One call, about one trial or about a batch."""
        code = self.code
        if code.calls + len(trials) > code.most_calls:
            raise OutOfCallsError
        # The first call may have to load or compile something, so its time does not count.
        timed, start = code.calls > 0, time.perf_counter()
        code.calls += len(trials)
        try:
            answer = code.call(code.target, **self._arguments(evidence, trials, coins))
            answer = self._checked(answer, len(trials))
        except UserCodeError as error:
            error.inputs = _stored(self._arguments(evidence, trials, coins), coins.seed)
            raise
        code.seconds += timed * (time.perf_counter() - start)
        coins.move_on()
        return answer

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
    """A score may be rounded otherwise in a batch."""
    if first.dtype == np.bool_:
        return bool((first == second).all())
    return np.allclose(first, second, rtol=1e-9, atol=0)


def _stored(arguments: dict[str, Any], seed: int) -> dict[str, Any]:
    """The arguments of a call as plain arrays. A DataFrame becomes an array of records."""
    found = {"seed": seed} if arguments.pop("rng", None) else {}
    for name, value in arguments.items():
        if hasattr(value, "columns"):
            columns = {column: np.array(value[column].tolist()) for column in value.columns}
            value = np.empty(len(value), [(column, c.dtype) for column, c in columns.items()])
            for column, entries in columns.items():
                value[column] = entries
        found[name] = value
    return found
