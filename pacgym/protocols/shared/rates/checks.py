"""The checks: a user's function, and the built-in ones, which are lower bounds on a mean."""

import math
from abc import abstractmethod
from numbers import Real
from typing import cast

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
    table: Table | None = None
    """Its answers on a coin, once they have been asked for."""
    worst: Worst | None = None
    """What follows from those."""


class UserCheck(RateCheck, UserTester):
    def __init__(self, code: UserCode, settings: RateSettings, budget: CallBudget) -> None:
        offered = (Look, TwoGroups)[settings.groups - 1]
        promise = {"delta": settings.delta}
        UserTester.__init__(self, code, offered, settings.rows, promise, settings.threshold, budget)
        self.settings = settings
        self.draws_coins = "rng" in self.keywords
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
        return UserTester.judge(self, evidence, rng)

    def _ask(self, evidence: Evidence, trials: range, seed: int) -> Array:
        try:
            return super()._ask(evidence, trials, seed)
        except UserCodeError as error:
            size = cast(Look, evidence).size[trials[0]]
            error.args = (f"{error} (at a look of {size:,} row{'s' * int(size > 1)})",)
            raise

    def _checked(self, answer: object, trials: int) -> Array:
        if self.settings.declares:
            return super()._checked(answer, trials)
        pair = plain(answer)  # A Series, or an end that is an array of no axes, counts too.
        listed = isinstance(pair, tuple | list | np.ndarray)
        ends = np.array([*map(plain, pair)] if listed else (), object).ravel()
        if len(ends) != 2 or not all(type(e) is not bool and isinstance(e, Real) for e in ends):
            problem = "not two numbers, (low, high)"
        elif ends[0] <= ends[1]:
            return ends[None].astype(np.float64)
        else:
            problem = (
                "whose low end is above its high end" if ends[0] > ends[1] else "which has NaN"
            )
        shown = " ".join(repr(answer).split())
        raise UserCodeError(f"{self.code.name} returned {shown:.80}, {problem}")


class Observed:
    """Each trial's rows, as values `x` in [0, 1] and their (trials, values) counts."""

    def __init__(self, x: Floats, counts: Ints) -> None:
        self.x = x
        self.counts = counts
        self.size = counts.sum(axis=1)
        self.mean: Floats = np.vecdot(x, counts) / self.size
        self.variance: Floats = np.vecdot((x - self.mean[:, None]) ** 2, counts) / self.size


class Bound(RateCheck):
    """An interval spends δ/2 on each end. A test declares an effect if its bound is over the level.

    For two groups it is an interval of (a - b + 1) / 2, which must leave out ½.
    """

    def __init__(self, settings: RateSettings) -> None:
        super().__init__(settings)
        self.samples = settings.rows
        self.takes_rows = self.takes_rows or settings.groups == 2

    @abstractmethod
    def lower(self, rows: Observed, delta: float, rng: Rng) -> Floats:
        """For each trial, a number that is over the mean with chance at most `delta`."""

    def judge(self, look: Look, rng: Rng) -> Decision:
        s = self.settings
        x = look.values
        counts = look.counts[:, 0]
        if look.rows is not None:  # Each row is then a value of its own.
            rows = x[look.rows[..., : look.size.max()]]
            x = rows[:, 0] if s.groups == 1 else (rows[:, 0] - rows[:, 1] + 1) / 2
            counts = 1 * (np.arange(x.shape[1]) < look.size[:, None])
        if s.one_sided:
            return self.lower(Observed(x, counts), s.delta, rng) > s.level, None
        low, high = (self.lower(Observed(each, counts), s.delta / 2, rng) for each in (x, 1 - x))
        return (np.fmax(low, high) > 0.5 if s.declares else np.stack([low, 1 - high], 1)), None


class Hoeffding(Bound):
    def lower(self, rows: Observed, delta: float, rng: Rng) -> Floats:
        return rows.mean - np.sqrt(-math.log(delta) / (2 * rows.size))


class ClopperPearson(Bound):
    """A value between 0 and 1 is a success with that chance, so the successes are binomial."""

    def lower(self, rows: Observed, delta: float, rng: Rng) -> Floats:
        heads = rng.binomial(rows.counts, rows.x).sum(axis=1)
        return np.where(heads > 0, betaincinv(heads, rows.size - heads + 1, delta), 0)


class Betting(Bound):
    """It rules out a mean once bets that the rows are higher have multiplied a wealth by 1/δ."""

    takes_rows = True

    def lower(self, rows: Observed, delta: float, rng: Rng) -> Floats:
        x = rows.x
        members = self.settings.without_replacement
        goal = -math.log(delta)
        before = np.arange(x.shape[1])
        total = x.cumsum(axis=1) - x
        squares = (x - (total + 0.5) / (before + 1)) ** 2
        variance = (squares.cumsum(axis=1) - squares + 0.25) / (before + 1)
        bets = rows.counts * np.sqrt(2 * goal / (self.samples * variance)).clip(max=_LARGEST_BET)

        def ruled_out(gap: Floats) -> Array:
            mean = 1 - gap[:, None]
            if members:  # That of the members who are left.
                mean = ((members * mean - total) / (members - before)).clip(0, 1)
            return np.log1p(bets * (x - mean)).sum(axis=1) >= goal

        return 1 - bisect(ruled_out, np.zeros(len(x)), 1, 14)


class Wald(Bound):
    def lower(self, rows: Observed, delta: float, rng: Rng) -> Floats:
        return rows.mean + ndtri(delta) * np.sqrt(rows.variance / rows.size)


class Student(Bound):
    def lower(self, rows: Observed, delta: float, rng: Rng) -> Floats:
        freedom = rows.size - 1
        error = np.sqrt(rows.variance / freedom.clip(1))
        return np.where(freedom > 0, rows.mean + stdtrit(freedom, delta) * error, 0)


class Bootstrap(Bound):
    draws_coins = True

    def lower(self, rows: Observed, delta: float, rng: Rng) -> Floats:
        shares = rows.counts / rows.size[:, None]
        sums = [rng.multinomial(rows.size, shares) @ rows.x for _ in range(_RESAMPLES)]
        return np.quantile(sums, delta, axis=0) / rows.size


class ZTest(Bound):
    """With the variance of a coin at the level, which is the largest at that mean."""

    def cut(self, delta: float) -> float:
        return -float(ndtri(delta))

    def lower(self, rows: Observed, delta: float, rng: Rng) -> Floats:
        s = self.settings
        variance = s.level * (1 - s.level) / s.groups
        return rows.mean - self.cut(delta) * np.sqrt(variance / rows.size)
