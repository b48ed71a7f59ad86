"""The counts that are reported: a frozen prover on fresh, independent trials."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacgym import limits
from pacgym.agents.attacks.base import Candidate
from pacgym.agents.search.rarity import has_exact_tail
from pacgym.agents.search.space import honest_message
from pacgym.agents.search.target import Spend, Target, trial_cost
from pacgym.arrays import Floats, Rng
from pacgym.core.lie_spaces import lie_space
from pacgym.core.lies import Picture
from pacgym.core.match import Result
from pacgym.core.noise import harm_noise
from pacgym.core.roles import Prover
from pacgym.core.setup import Setup
from pacgym.lab.measure.tails import honest_tail, lying_tail
from pacgym.lab.options import TailOptions, TrialOptions
from pacgym.lab.results import AttackRate, Completeness, Soundness, Tail, rate_fields
from pacgym.theory.annealing import LEAST_CALLS
from pacgym.theory.confidence import CONFIDENCE, Verdict, clopper_pearson, trials_needed, verdict

USUAL_TRIALS = 20_000
USUAL_SEARCH = 800_000
NEAR_MISS = 0.95
"""A lie that is accepted at this share of its size, as often as δ, has nearly won."""
INTERRUPTED = "The command was interrupted before it had measured this error."
OUT_OF_CALLS = "The calls ran out before this error was measured: raise --max-calls."


def first_look(trials: int) -> int:
    """Enough of these trials to show a large error."""
    return min(trials, max(400, trials // 20))


def default_trials(setup: Setup) -> int:
    """20,000 at δ = 0.05, more for a smaller δ, and fewer in a game whose trials are very slow."""
    delta, cost = setup.settings.delta, trial_cost(setup)
    usual = USUAL_TRIALS * math.sqrt(0.05 / min(delta, 0.05)) * min(1, 40 / cost)
    return min(10**7, math.ceil(max(usual, 10 / delta)))


def scaled(setup: Setup, effort: int) -> int:
    """A default effort, cut where trials are slow so that the time stays about the same."""
    cells = lie_space(setup, setup.populations[0]).cells
    return max(10, int(effort / setup.single.trial_cost * min(1, max(0.01, 400 / cells))))


def per_block(setup: Setup, trials: int, tail: bool) -> int:
    """A tiny δ makes trials of many blocks, which tell no more about a tail than a few would."""
    blocks = setup.tester.blocks if tail and setup.tester else 1
    return max(10, trials * 5 // max(5, blocks))


@dataclass(frozen=True)
class TailEffort:
    """What `--tail` may spend on one error."""

    work: float
    """Of the exact method, as a multiple of the usual."""
    calls: int
    """Of the tester, in annealing."""
    trials: int
    """The plain trials that are enough beside an exact tail."""


@dataclass
class Tally:
    """Counts that grow as trials are played, and stay if they are interrupted."""

    planned: int
    population: str | None = None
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
    tail_effort: TailEffort | None = None
    """If a tail is asked for."""
    tail: Tail | None = None

    def first_look(self) -> "Tally":
        """An empty count that is enough to show a large error."""
        if effort := self.tail_effort:
            calls = max(10 * LEAST_CALLS, effort.calls // 20)
            effort = TailEffort(effort.work / 20, calls, first_look(effort.trials))
        return Tally(first_look(self.planned), tail_effort=effort)

    def add(self, result: Result) -> None:
        self.harmful += int(result.harmful.sum())
        self.formed += int(result.formed.sum())
        if self.harms is not None:
            self.harms.append(result.excess[result.accepted])
        # One assignment, so that Ctrl-C cannot fall between the counts.
        self.trials, self.won, self.failed, self.accepted, self.excess = (
            self.trials + len(result.won),
            self.won + int(result.won.sum()),
            self.failed + int(result.failed.sum()),
            self.accepted + int(result.accepted.sum()),
            self.excess + float(result.excess.sum()),
        )

    def play(self, target: Target, prover: Prover, rng: Rng, spend: Spend) -> "Tally":
        self.population = target.population.name
        if self.tail_effort and has_exact_tail(Candidate("", target, prover)):
            self.planned = min(self.planned, self.tail_effort.trials)
        for result in target.spending(spend).fresh(prover, self.planned, rng):
            self.add(result)
        return self

    def measure_wins(self, lie: Candidate, rng: Rng, spend: Spend) -> None:
        """The tail of soundness, if it is asked for."""
        if effort := self.tail_effort:
            target = lie.target.spending(spend)
            self.tail = lying_tail(target, lie.prover, effort.work, effort.calls, rng)

    def measure_failures(self, target: Target, rng: Rng) -> None:
        """The tail of completeness, if it is asked for."""
        if self.tail_effort:
            self.tail = honest_tail(target, self.tail_effort.work, rng)

    def _judged(self, count: int, setup: Setup, flag: str) -> dict[str, Any]:
        """The interval is exact only for a number of trials fixed beforehand.

        A tail decides too, unless the count says otherwise.
        """
        delta, tail, whole = setup.settings.delta, self.tail, self.trials >= self.planned
        found: Verdict = verdict(count, self.trials, delta) if whole else "inconclusive"
        reason = needed = None
        if tail and found != "violated" and self._tail_disagrees(count, found):
            found, reason = "inconclusive", "The tail and the count disagree."
        elif tail and found == "inconclusive":
            found = tail.verdict
        if found == "inconclusive" and not reason:
            needed = trials_needed(count / self.trials, delta, limits.TRIALS) if whole else None
            reason = self._too_few(setup, flag, needed) if whole else OUT_OF_CALLS
        judged = {"verdict": found, "reason": reason, "trials_needed": needed, "tail": tail}
        return rate_fields(count, self.trials, self.population) | judged

    def _tail_disagrees(self, count: int, counted: Verdict) -> bool:
        assert self.tail is not None
        if self.tail.verdict == "held":
            # Two 99% intervals of one rate are apart now and then, but hardly by a factor of 2.
            high = 0.0 if self.tail.log10_high is None else 10**self.tail.log10_high
            return counted != "held" and 2 * high < clopper_pearson(count, self.trials)[0]
        return (self.tail.verdict, counted) == ("violated", "held")

    def _too_few(self, setup: Setup, flag: str, needed: int | None) -> str:
        delta, least = setup.settings.delta, least_trials(setup.settings.delta)
        flags = "--max-calls or " * setup.budget.capped + flag
        if self.tail and self.tail.method == "exact":
            return f"The tail is too near δ to tell: raise {flag} past {USUAL_TRIALS}."
        if least > limits.TRIALS:
            return (
                f"At δ = {delta:g} an error cannot be held without an exact tail, from --tail: a "
                f"count would take {least:,} trials, and the limit is {limits.TRIALS:,}."
            )
        if self.trials < least:
            return (
                f"Too few trials for δ = {delta:g}: an error cannot hold on fewer than {least:,}, "
                f"so raise {flags}."
            )
        if needed is None:
            return f"The rate is too near δ to tell within the limit of {limits.TRIALS:,} trials."
        return f"Too few trials to tell the rate from δ: raise {flags} to about {needed:,}."

    def completeness(self, setup: Setup) -> Completeness:
        return Completeness(
            **self._judged(self.failed, setup, "--honest-trials"),
            proven_bound=setup.completeness_bound,
        )

    def soundness(self, setup: Setup, candidate: Candidate | None) -> Soundness:
        """By the count alone. `conclusion.judge` has the last word."""
        measured = Soundness(
            **self._judged(self.won, setup, "--trials"),
            proven_bound=setup.soundness_bound,
            attack=candidate.attack if candidate else None,
        )
        if not self.trials:
            return measured
        excess, acceptance = self.excess / max(self.formed, 1), self.accepted / self.trials
        return replace(measured, excess_loss=excess, acceptance=acceptance)

    def described(
        self, measured: Soundness, candidate: Candidate, rng: Rng, *, nearest: bool = True
    ) -> Soundness:
        """With the lie in words and how near it came, from a few more trials."""
        measured = replace(measured, lie=picture(candidate, rng).words)
        if not nearest or measured.verdict == "violated":
            return measured
        if (multiples := _multiples(candidate, min(100, self.planned // 40 + 1), rng)) is None:
            return measured
        rare = np.quantile(multiples, 1 - candidate.target.setup.settings.delta)
        return replace(
            measured,
            nearest=None if self.won else float(np.median(multiples)),
            near_miss=bool(rare >= NEAR_MISS),
        )

    @property
    def badness(self) -> float:
        """For the honest prover: the share of its trials that failed."""
        return self.failed / self.trials

    def wins(self, name: str) -> AttackRate:
        return AttackRate(name=name, **rate_fields(self.won, self.trials, self.population))


def tallies(setup: Setup, options: TrialOptions) -> tuple[Tally, Tally]:
    """Empty counts for the attack and for the honest prover."""
    default, asked = default_trials(setup), (options.trials, options.honest_trials)
    if not (isinstance(options, TailOptions) and options.tail):
        return Tally(asked[0] or default), Tally(asked[1] or default)
    few = max(200, per_block(setup, scaled(setup, USUAL_TRIALS), True))
    if default < least_trials(setup.settings.delta):  # The count can decide nothing.
        default = few

    def tally(given: int | None) -> Tally:
        work = max(1, (given or 0) / USUAL_TRIALS)
        calls = max(10 * LEAST_CALLS, scaled(setup, round(300_000 * work)))
        return Tally(given or default, tail_effort=TailEffort(work, calls, given or few))

    return tally(asked[0]), tally(asked[1])


def picture(candidate: Candidate, rng: Rng) -> Picture:
    """The prover's message in one trial: of several, the one that is furthest from the truth."""
    target = candidate.target
    # This needs no answer of the tester's, unless the answers steer later attempts.
    if target.setup.rounds == 1 or (target.setup.costly and target.setup.settings.attempts == 1):
        target = Target(target.setup.trusting(), target.population)
    if target.setup.plain is target.setup and target.setup.rounds > 1 and target.space.searchable:
        rounds = target.space.recorded(candidate.prover)
        lies = [np.abs(sent - honest_message(target.lies, prompt)).sum() for prompt, sent in rounds]
        prompt, sent = rounds[int(np.argmax(np.nan_to_num(lies, nan=np.inf)))]
        return target.lies.picture(prompt, target.space.box.message(sent))
    result = next(target.fresh(candidate.prover, 1, rng))
    return candidate.target.lies.picture(result.prompt, result.message)


def _multiples(candidate: Candidate, draws: int, rng: Rng) -> Floats | None:
    """The largest multiple of a harmful lie that each fresh draw accepts, if it can be scaled."""
    target, prover = candidate.target, candidate.prover
    if target.setup.plain is not target.setup or harm_noise(target.setup):
        return None
    if not (target.space.searchable and target.space.moves.continuous):
        return None
    x = target.space.point(prover)
    if not target.space.formed(x)[0] or target.space.harm(x)[0] <= target.setup.settings.epsilon:
        return None
    return target.reach(x, target.draw(min(draws, target.chunk), rng), rng, 10)


def least_trials(delta: float) -> int:
    """With fewer, an error cannot hold even if it never occurs."""
    return math.ceil(math.log((1 - CONFIDENCE) / 2) / math.log1p(-delta))
