"""A frozen prover's fresh, independent trials, and what their count shows by itself."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from pacgym import limits
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.target import Target, trial_cost
from pacgym.arrays import Floats, Json, Rng
from pacgym.core.lies import Picture
from pacgym.core.match import Result
from pacgym.core.message import Message
from pacgym.core.roles import Prompt
from pacgym.core.setup import Setup
from pacgym.lab.results import AttackRate, Completeness, Tail
from pacgym.lies.chosen import lie_space
from pacgym.lies.noise import harm_noise
from pacgym.theory.confidence import CONFIDENCE, against, clopper_pearson, trials_needed
from pacgym.theory.numerics import least

USUAL_TRIALS = 20_000
USUAL_SEARCH = 800_000
# The most early looks of a count, and the chance that the upper limit at one of them is too low.
_LOOKS, _EARLY = 8, 1e-4
OUT_OF_CALLS = "The calls ran out before this error was measured: raise --max-calls."


def least_trials(delta: float) -> int:
    """With fewer, an error cannot hold even if it never occurs."""
    return math.ceil(math.log((1 - CONFIDENCE) / 2) / math.log1p(-delta))


def default_trials(setup: Setup) -> int:
    """20,000 at δ = 0.05, more for a smaller δ, and fewer in a game whose trials are very slow."""
    delta = setup.settings.delta
    usual = USUAL_TRIALS * math.sqrt(0.05 / min(delta, 0.05)) * min(1, 40 / trial_cost(setup))
    return min(10**7, math.ceil(max(usual, 10 / delta)))


def scaled(setup: Setup, effort: int, tail: bool = False) -> int:
    """A default effort, cut where trials are slow so that the time stays about the same.

    A tiny δ makes trials of many blocks, which tell no more about a `tail` than five would.
    """
    cells = lie_space(setup, setup.populations[0]).cells
    blocks = setup.tester.blocks if tail and setup.tester else 1
    cost = setup.single.trial_cost * np.clip(cells / 400, 1, 100) * max(1, blocks / 5)
    return max(10, int(effort / cost))


def too_few(setup: Setup, trials: int, flags: str) -> str | None:
    """Why so many trials could not show `held`, whatever their count."""
    delta = setup.settings.delta
    if (fewest := least_trials(delta)) > limits.TRIALS:
        return (
            f"At δ = {delta:g} an error cannot be held without an exact tail, from --tail: a "
            f"count would take {fewest:,} trials, and the limit is {limits.TRIALS:,}."
        )
    if trials >= fewest:
        return None
    return (
        f"Too few trials for δ = {delta:g}: a verdict of held takes at least {fewest:,} trials, "
        f"so raise {flags}{', or see --tail' * (fewest > USUAL_TRIALS)}."
    )


def contradicts(tail: Tail, low: float, high: float) -> bool:
    """Two 99% intervals of one rate are apart now and then, but hardly ever by a factor of 2."""
    lowest, highest = (0.0 if x is None else 10**x for x in (tail.log10_low, tail.log10_high))
    return lowest > 2 * high or (tail.method == "exact" and 2 * highest < low)


@dataclass
class Tally:
    """Counts that grow as trials are played, and stay if they are interrupted."""

    planned: int
    tail_work: float = 0.0
    """If a tail is asked for, the effort of the exact method, as a multiple of the usual."""
    until_held: Literal["won", "failed"] | None = None
    """The count ends at the first of a few planned looks at which this error is `held`."""
    candidate: Candidate | None = None
    trials: int = 0
    won: int = 0
    failed: int = 0
    accepted: int = 0
    harmful: int = 0
    formed: int = 0
    excess: float = 0.0
    harms: list[Floats] | None = None
    """If it is a list, it gets the harm of each accepted trial."""
    screened: int | None = None
    """If the population was chosen among several, the fewest trials that any of them had."""
    tail: Tail | None = None

    def count(self, candidate: Candidate, rng: Rng, *, counted: bool = True) -> Self:
        """Trials that are not `counted` are quicker in users' code, but give no interval."""
        self.candidate = candidate
        for end in (*self._looks, self.planned):
            self._add(
                candidate.target.fresh(candidate.prover, end - self.trials, rng, counted=counted)
            )
            if self._ended_early:
                break
        return self

    def _add(self, results: Iterable[Result]) -> None:
        for result in results:
            # One assignment, so that Ctrl-C cannot fall between the counts that give verdicts.
            self.trials, self.won, self.failed = (
                self.trials + len(result.won),
                self.won + int(result.won.sum()),
                self.failed + int(result.failed.sum()),
            )
            self.accepted += int(result.accepted.sum())
            self.harmful += int(result.harmful.sum())
            self.formed += int(result.formed.sum())
            self.excess += float(result.excess.sum())
            if self.harms is not None:
                self.harms.append(result.excess[result.accepted])

    @property
    def _delta(self) -> float:
        assert self.candidate
        return self.candidate.target.setup.settings.delta

    @property
    def _looks(self) -> list[int]:
        """A half of the planned trials, a quarter, and so on, while so few could show `held`."""
        if not (self.until_held and self.candidate):
            return []
        fewest = math.log(_EARLY) / math.log1p(-self._delta)
        return [
            size for halved in range(_LOOKS, 0, -1) if (size := self.planned >> halved) >= fewest
        ]

    @property
    def _ended_early(self) -> bool:
        looking = self.trials in self._looks
        return looking and self.interval(getattr(self, str(self.until_held)))[1] <= self._delta

    def interval(self, count: int) -> tuple[float, float]:
        """Each early look takes a little of the upper limit's chance of error, and has no lower."""
        looks, trials = self._looks, self.trials
        if trials in looks:
            return 0.0, clopper_pearson(count, trials, 1 - 2 * _EARLY)[1]
        high = clopper_pearson(count, trials, CONFIDENCE + 2 * _EARLY * len(looks))[1]
        return clopper_pearson(count, trials)[0], high

    def rate(self, count: int) -> Json:
        """The fields of a `Rate`."""
        low, high = self.interval(count)
        return {
            "count": count,
            "trials": self.trials,
            "rate": count / self.trials if self.trials else None,
            "low": low,
            "high": high,
            "population": self.candidate and self.candidate.target.population.name,
        }

    @property
    def attack_rate(self) -> AttackRate:
        assert self.candidate
        return AttackRate(name=self.candidate.attack, **self.rate(self.won))

    def judged(self, count: int, setup: Setup, flag: str) -> Json:
        """The fields of a `Measurement`. A tail decides too, unless the count contradicts it."""
        delta = setup.settings.delta
        tail = self.tail
        rate = self.rate(count)
        # The interval is exact only at an end that was planned beforehand.
        whole = self.trials >= self.planned or self._ended_early
        found = against(rate["low"], rate["high"], delta) if whole else "inconclusive"
        reason = needed = None
        if tail and found != "violated":
            opposed = (found, tail.verdict) == ("held", "violated")
            if opposed or contradicts(tail, rate["low"], rate["high"]):
                found, reason = "inconclusive", "The tail and the count disagree."
            elif found != "held":
                found = tail.verdict
        if found == "inconclusive" and not reason:
            needed = trials_needed(rate["rate"], delta, limits.TRIALS) if whole else None
            reason = self._undecided(setup, flag, needed) if whole else OUT_OF_CALLS
        return rate | {"verdict": found, "reason": reason, "trials_needed": needed, "tail": tail}

    def _undecided(self, setup: Setup, flag: str, needed: int | None) -> str:
        if self.tail and self.tail.method == "exact":
            return f"The tail is too near δ to tell: raise {flag} past {USUAL_TRIALS}."
        flags = "--max-calls or " * setup.budget.capped + flag
        return too_few(setup, self.trials, flags) or (
            f"It takes about {needed:,} trials to tell the rate from δ: raise {flags}."
            if needed
            else f"The rate that was counted is too near δ to tell: raise {flags}."
        )

    def completeness(self, setup: Setup) -> Completeness:
        judged = self.judged(self.failed, setup, "--honest-trials")
        return Completeness(**judged, proven_bound=setup.completeness_bound)

    @property
    def accepted_harms(self) -> Floats:
        return np.concatenate(self.harms or [np.zeros(0)])

    def confirmed_harm(self, delta: float, confidence: float = CONFIDENCE) -> float | None:
        """The largest h for which the count shows "accepted with harm at least h" to be over δ.

        That is an order statistic of `harms`, so it is a confidence bound for a quantile, and
        choosing it after the count costs no confidence.
        """
        trials = self.trials
        harms = np.sort(self.accepted_harms)
        enough = least(lambda k: k > trials or clopper_pearson(k, trials, confidence)[0] > delta)
        return float(harms[-enough]) if len(harms) >= enough else None


def picture(candidate: Candidate, rng: Rng) -> Picture:
    """The prover's message in one trial: of several, the one that is furthest from the truth."""
    target = candidate.target
    setup = candidate.target.setup
    lies = candidate.target.lies
    if setup.plain is setup and setup.rounds > 1 and target.space.searchable:

        def distance(round: tuple[Prompt, Message]) -> float:
            gap = np.abs(round[1].flat() - lies.true_message(round[0]).flat()).sum()
            return float(np.nan_to_num(gap, nan=np.inf))

        return lies.picture(*max(target.space.recorded(candidate.prover), key=distance))
    # This needs no answer of the tester's, unless the answers steer later attempts.
    if setup.settings.attempts == 1:
        target = Target(setup.trusting(), target.population)
    result = next(target.fresh(candidate.prover, 1, rng))
    return lies.picture(result.prompt, result.message)


def accepted_multiples(candidate: Candidate, draws: int, rng: Rng) -> Floats | None:
    """The largest multiple of a harmful lie that each fresh draw accepts, if it can be scaled."""
    target = candidate.target
    setup = candidate.target.setup
    if setup.plain is not setup or harm_noise(setup) or not target.space.scalable:
        return None
    x = target.space.points([candidate.prover])
    if not len(x) or target.space.harm(x)[0] <= setup.settings.epsilon:
        return None
    return target.reach(x, target.draw(min(draws, target.chunk), rng), rng, 10)
