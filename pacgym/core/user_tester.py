"""A user's identity tester, and the guards around it."""

import inspect
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.testers import IdentityTester
from pacgym.core.usercode import OutOfCallsError, UserCode
from pacgym.errors import UserCodeError
from pacgym.populations.coins import WatchedRng, for_each_trial
from pacgym.theory.identity import IdentityTest

F = TypeVar("F", bound=Callable[..., object])

# One call in this many is made twice, to catch a tester with state or randomness of its own.
_RECHECK = 16
# The most trials of a batch that are asked about again, each by itself.
_ALONE = 48


def batched(function: F) -> F:
    """Mark a tester that takes (trials, cells) arrays and returns a boolean for each row."""
    function.pacgym_batched = True  # type: ignore[attr-defined]
    return function


class _Coins:
    """Gives each call the stream of a seed of its own, so that any call can be made again."""

    def __init__(self, seed: int) -> None:
        self.seed, self.used = seed, False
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


class UserTester(IdentityTester):
    """`accept(claim, counts, epsilon, delta, rng)`, called by keyword on arrays of its own."""

    capped = False

    def __init__(self, test: IdentityTest, samples: int, code: UserCode) -> None:
        super().__init__(test, samples)
        self.code, self.batched = code, getattr(code.target, "pacgym_batched", False)
        try:
            inspect.signature(code.target).bind(claim=0, counts=0, epsilon=0, delta=0, rng=0)
        except TypeError as error:
            raise UserCodeError(
                f"{code.name} must take the keywords claim, counts, epsilon, delta and rng: {error}"
            ) from None

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> tuple[Bools, None]:
        counts = counts[:, 0]
        claim = np.broadcast_to(claim, counts.shape)
        seed = int(for_each_trial(rng, len(counts)).integers(2**62))
        counted = isinstance(rng, WatchedRng) and len(counts) > 1
        # Under a cap, no calls are spent on a batch that may have to be asked about again.
        if self.batched and not (counted and self.capped):
            coins = _Coins(seed)
            answers = self._ask(claim, counts, coins)
            if not counted:
                if seed % _RECHECK == 0 and not self.capped:
                    self._compare(self._ask(claim, counts, _Coins(seed)), answers)
                return answers, None
            # A batch may share a coin or a statistic. Trials that are counted then go one by one.
            some = slice(None, None, max(_RECHECK, len(counts) // _ALONE))
            if (
                not coins.used
                and (self._each(claim[some], counts[some], seed) == answers[some]).all()
            ):
                return answers, None
        answers = self._each(claim, counts, seed)
        again = (len(counts) + seed % _RECHECK) // _RECHECK
        self._compare(self._each(claim[:again], counts[:again], seed), answers[:again])
        return answers, None

    def _compare(self, first: Bools, second: Bools) -> None:
        if (first != second).any():
            raise UserCodeError(
                f"{self.code.name} gave two answers to the same call and seed: "
                "it must keep no state, and take all its randomness from rng"
            )

    def _each(self, claim: Floats, counts: Ints, seed: int) -> Bools:
        coins = _Coins(seed)
        if self.batched:
            claim, counts = claim[:, None], counts[:, None]
        answers = [self._ask(*row, coins) for row in zip(claim, counts, strict=True)]
        return np.array(answers, dtype=np.bool_).ravel()

    def _ask(self, claim: Floats, counts: Ints, coins: _Coins) -> Bools:
        """One call, about one trial or about a batch."""
        limits = {"epsilon": self.test.distance, "delta": self.test.failure}
        code, trials = self.code, len(counts) if self.batched else 1
        if code.calls + trials > code.most_calls:
            raise OutOfCallsError
        # The first call may have to load or compile something, so its time does not count.
        timed, start = code.calls > 0, time.perf_counter()
        code.calls += trials
        try:
            answer = code.call(
                code.target, claim=claim.copy(), counts=counts.copy(), rng=coins.rng, **limits
            )
            answer = self._checked(answer, len(counts))
        except UserCodeError as error:
            error.inputs = {"claim": claim, "counts": counts, "seed": coins.seed, **limits}
            raise
        code.seconds += timed * (time.perf_counter() - start)
        coins.move_on()
        return answer

    def _checked(self, answer: Any, trials: int) -> Bools:
        if self.batched and isinstance(answer, np.ndarray):
            if answer.dtype == np.bool_ and answer.shape == (trials,):
                return answer.copy()
        elif not self.batched and isinstance(answer, bool | np.bool_):
            return np.asarray(answer)
        wanted = f"an array of {trials} booleans" if self.batched else "True or False"
        shown = " ".join(repr(answer).split())[:60]
        raise UserCodeError(f"{self.code.name} returned {shown}, not {wanted}")
