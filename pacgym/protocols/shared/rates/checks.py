"""The checks: a user's function, and the built-in ones, which are lower bounds on a mean."""

import math
from abc import abstractmethod
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from pacgym.arrays import Array, Floats, Ints, Rng
from pacgym.core.budget import CallBudget
from pacgym.core.checks import Check
from pacgym.core.evidence import Evidence
from pacgym.core.testers import Decision
from pacgym.core.user_tester import UserTester
from pacgym.core.usercode import UserCode
from pacgym.errors import InputError, UserCodeError
from pacgym.options import plain
from pacgym.protocols.shared.rates.protocol import Look, TwoGroups
from pacgym.protocols.shared.rates.settings import RateSettings
from pacgym.theory.line_search import bisect
from pacgym.theory.stopping import Table, Worst

_RESAMPLES = 200
# A bettor risks at most this share of the wealth on one row.
_LARGEST_BET = 0.75


class RateCheck(Check):
    """In `coverage`, the first part of its decision is an interval for each trial."""

    evidence = Look
    scored = False
    draws_coins = False
    table: Table | None = None
    """Its answers on a coin, once they have been asked for."""
    worst: Worst | None = None
    """What follows from those."""


class UserCheck(RateCheck, UserTester):
    def __init__(self, code: UserCode, settings: RateSettings, budget: CallBudget) -> None:
        offered, promise = (Look, TwoGroups)[settings.groups - 1], {"delta": settings.delta}
        UserTester.__init__(self, code, offered, settings.rows, promise, settings.threshold, budget)
        self.settings, self.draws_coins = settings, "rng" in self.keywords
        if "successes" in self.keywords and settings.n != 2:
            raise InputError(f"{code.name} takes successes, which only a coin has: give --n 2")
        if self.scored and not settings.declares:
            raise InputError(f"{code.name} is scored, but this game's checks return (low, high)")

    def judge(self, evidence: Evidence, rng: Rng) -> Decision:
        """With many looks, a function of the counts is not asked again what its table says."""
        assert isinstance(evidence, Look)
        if self.table and self.settings.rounds > 1 and not (self.takes_rows or self.draws_coins):
            first = self.table.states[0].searchsorted(evidence.size)
            return self.table.ends[first + evidence.counts[:, 0, -1]], None
        try:
            return UserTester.judge(self, evidence, rng)
        except UserCodeError as error:
            inputs: Any = error.inputs or {}
            if size := inputs.get("size", len(inputs.get("sample", inputs.get("a", ())))):
                error.args = (f"{error} (at a look of {size:,} row{'s' * (size > 1)})",)
            raise

    def _checked(self, answer: object, trials: int) -> Array:
        if self.settings.declares:
            return super()._checked(answer, trials)
        pair = plain(answer)  # A Series, or an end that is an array of no axes, counts too.
        listed = isinstance(pair, tuple | list | np.ndarray)
        ends = np.array([*map(plain, pair)] if listed else (), object).ravel()
        problem = None
        if len(ends) != 2 or not all(
            isinstance(end, Real) and not isinstance(end, bool) for end in ends
        ):
            problem = "not two numbers, (low, high)"
        elif not ends[0] <= ends[1]:
            problem = (
                "whose low end is above its high end" if ends[0] > ends[1] else "which has NaN"
            )
        if problem:
            raise UserCodeError(
                f"{self.code.name} returned {' '.join(repr(answer).split()):.80}, {problem}"
            )
        return ends[None].astype(np.float64)


class Bound(RateCheck):
    """An interval spends δ/2 on each end. A test declares an effect if its bound is over the level.

    For two groups it is an interval of (a - b + 1) / 2, which must leave out ½.
    """

    def __init__(self, settings: RateSettings) -> None:
        super().__init__(settings)
        self.samples, self.takes_rows = settings.rows, self.takes_rows or settings.groups == 2

    @abstractmethod
    def lower(self, x: Floats, counts: Ints, delta: float, rng: Rng) -> Floats:
        """For each trial, from values in [0, 1] and their (trials, values) counts."""

    def judge(self, look: Look, rng: Rng) -> Decision:
        s, x, counts = self.settings, look.values, look.counts[:, 0]
        if look.rows is not None:  # Each row is then a value of its own.
            rows = x[look.rows[..., : look.size.max()]]
            x = rows[:, 0] if s.groups == 1 else (rows[:, 0] - rows[:, 1] + 1) / 2
            counts = 1 * (np.arange(x.shape[1]) < look.size[:, None])
        if s.one_sided:
            return self.lower(x, counts, s.delta, rng) > s.level, None
        low, high = (self.lower(each, counts, s.delta / 2, rng) for each in (x, 1 - x))
        return (np.fmax(low, high) > 0.5 if s.declares else np.stack([low, 1 - high], 1)), None


def _mean(x: Floats, counts: Ints) -> Floats:
    return (x * counts).sum(axis=1) / counts.sum(axis=1)


def _variance(x: Floats, counts: Ints) -> Floats:
    return _mean((x - _mean(x, counts)[:, None]) ** 2, counts)


class Hoeffding(Bound):
    def lower(self, x: Floats, counts: Ints, delta: float, rng: Rng) -> Floats:
        return _mean(x, counts) - np.sqrt(-math.log(delta) / (2 * counts.sum(axis=1)))


class ClopperPearson(Bound):
    """A value between 0 and 1 is a success with that chance, so the successes are binomial."""

    def lower(self, x: Floats, counts: Ints, delta: float, rng: Rng) -> Floats:
        heads = rng.binomial(counts, x).sum(axis=1)
        return np.where(heads > 0, betaincinv(heads, counts.sum(axis=1) - heads + 1, delta), 0)


class Betting(Bound):
    """It rules out a mean once bets that the rows are higher have multiplied a wealth by 1/δ."""

    takes_rows = True

    def lower(self, x: Floats, counts: Ints, delta: float, rng: Rng) -> Floats:
        members, before = self.settings.without_replacement, np.arange(x.shape[1])
        total = x.cumsum(axis=1) - x
        squares = (x - (total + 0.5) / (before + 1)) ** 2
        variance = (squares.cumsum(axis=1) - squares + 0.25) / (before + 1)
        bets = counts * np.sqrt(-2 * math.log(delta) / (self.samples * variance)).clip(
            max=_LARGEST_BET
        )

        def ruled_out(gap: Floats) -> Array:
            mean = 1 - gap[:, None]
            if members:  # That of the members who are left.
                mean = ((members * mean - total) / (members - before)).clip(0, 1)
            return np.log1p(bets * (x - mean)).sum(axis=1) >= -math.log(delta)

        return 1 - bisect(ruled_out, np.zeros(len(x)), 1, 14)


class Wald(Bound):
    def lower(self, x: Floats, counts: Ints, delta: float, rng: Rng) -> Floats:
        return _mean(x, counts) + ndtri(delta) * np.sqrt(_variance(x, counts) / counts.sum(axis=1))


class Student(Bound):
    def lower(self, x: Floats, counts: Ints, delta: float, rng: Rng) -> Floats:
        freedom = counts.sum(axis=1) - 1
        error = np.sqrt(_variance(x, counts) / freedom.clip(1))
        return np.where(freedom > 0, _mean(x, counts) + stdtrit(freedom, delta) * error, 0)


class Bootstrap(Bound):
    draws_coins = True

    def lower(self, x: Floats, counts: Ints, delta: float, rng: Rng) -> Floats:
        size = counts.sum(axis=1)
        sums = [rng.multinomial(size, counts / size[:, None]) @ x for _ in range(_RESAMPLES)]
        return np.quantile(sums, delta, axis=0) / size


class ZTest(Bound):
    """With the variance of a coin at the level, which is the largest at that mean."""

    def cut(self, delta: float) -> float:
        return -float(ndtri(delta))

    def lower(self, x: Floats, counts: Ints, delta: float, rng: Rng) -> Floats:
        s = self.settings
        variance = s.level * (1 - s.level) / s.groups
        return _mean(x, counts) - self.cut(delta) * np.sqrt(variance / counts.sum(axis=1))
