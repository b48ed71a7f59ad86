"""The measurement in which every command ends: two counts, and a verdict on each."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pacgym.agents.search.candidates import Candidate
from pacgym.arrays import Rng
from pacgym.core.fixed_test import why_no_test
from pacgym.core.game import WorstCase
from pacgym.core.match import ROUNDING
from pacgym.core.setup import Setup
from pacgym.core.user_prover import UserProver
from pacgym.lab.measure import reasons
from pacgym.lab.measure.honest import play_honest
from pacgym.lab.measure.reasons import SearchSummary
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tails import lying_tail
from pacgym.lab.measure.tally import (
    OUT_OF_CALLS,
    USUAL_TRIALS,
    Tally,
    accepted_multiples,
    default_trials,
    picture,
    scaled,
    too_few,
)
from pacgym.lab.measure.warnings import NEAR_MISS, warnings_about
from pacgym.lab.options import TailOptions, TrialOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Report, Soundness
from pacgym.populations.base import Population
from pacgym.theory.annealing import LEAST_CALLS
from pacgym.theory.confidence import Verdict, clopper_pearson

_INTERRUPTED = "The command was interrupted before it had measured this error."
_USUAL_ANNEALING = 300_000
_NO_SEARCH = SearchSummary()
_SURE = 1 - 1e-6


def _decided(found: Soundness, verdict: Verdict) -> Soundness:
    """By something other than the count."""
    return replace(found, verdict=verdict, reason=None, trials_needed=None)


def _by_worst_case(found: Soundness, worst: WorstCase, delta: float) -> Soundness | None:
    """The verdict of a bound. A 99% interval passes a true bound now and then, so it takes more."""
    if worst.bound is None or worst.least <= delta + ROUNDING < worst.bound:
        return None
    if clopper_pearson(found.count, found.trials, _SURE)[0] > worst.bound:
        unsure = replace(found, verdict="inconclusive", reason="The bound and the count disagree.")
        return found if found.verdict == "violated" else unsure
    return _decided(found, "violated" if worst.least > delta + ROUNDING else "held")


class Meter:
    """Measures both errors of one verifier. What it has counted stays if it is stopped."""

    def __init__(self, setup: Setup, options: TrialOptions, bars: Progress, part: int = 1) -> None:
        """A first look takes one `part` of the effort, which is enough to show a large error."""
        self.setup, self.options, self.bars, self.interrupted = setup, options, bars, False
        self.seed = options.seed
        """That of the counts."""
        self._worst: WorstCase | None = None
        tail = isinstance(options, TailOptions) and options.tail
        usual = default_trials(setup)
        if tail:  # It is there to spare a long count.
            usual = max(200, scaled(setup, USUAL_TRIALS, tail))

        def tally(given: int | None) -> Tally:
            trials = given or usual
            work = tail * max(1, trials / USUAL_TRIALS) / part
            return Tally(min(trials, max(400, trials // part)), work)

        self.lying, self.honest = tally(options.trials), tally(options.honest_trials)
        self.honest.planned *= setup.judges_completeness
        self._may_end_early = not (options.trials or tail)
        if setup.user_code and not (options.honest_trials or tail):
            self.honest.until_held = "failed"
        self.annealing = 0
        """The calls that annealing may make."""
        if tail and not why_no_test(setup):
            calls = scaled(setup, round(_USUAL_ANNEALING * self.lying.tail_work))
            self.annealing = max(10 * LEAST_CALLS, calls)
        # The experiments on a verifier that ignores its sample take 60 trials, as do those on one
        # that reveals it. A witness's picture plays every attempt, twice.
        self.reserve = (60 * min(2, setup.plain.rounds) + 2 * setup.settings.attempts) * (
            0 if setup.game.rate else setup.plain.rounds
        )
        """The calls that are kept back for judging."""

    def measure(
        self,
        lie: Candidate,
        search: SearchSummary = _NO_SEARCH,
        populations: Sequence[Population] = (),
    ) -> Report:
        """Count a frozen prover and the honest one, and judge both errors."""
        with self.until_stopped():
            self.count_lie(lie)
            self.count_honest(populations or self.setup.populations)
        return self.report(lie, search)

    def why_never_held(self) -> str | None:
        """Why no error could be `held` on the planned trials, unless a tail may do that."""
        if self.setup.game.rate and not self.honest.planned:
            return None  # A bound may decide, and if none does, the result says so.
        planned = min(self.lying.planned, self.honest.planned)
        why = too_few(self.setup, planned, "--trials and --honest-trials")
        if not (why and self.lying.tail_work):
            return why
        return (no_test := why_no_test(self.setup)) and f"No tail method applies: {no_test}. {why}"

    def announce(self) -> None:
        """One who gave no trials does not expect this, and is told even if progress is hidden."""
        if why := self.why_never_held():
            self.bars.note(why, always=not (self.options.trials or self.options.honest_trials))

    @contextlib.contextmanager
    def until_stopped(self, reserve: bool = True) -> Iterator[None]:
        """A block that Ctrl-C ends quietly, as does the cap on calls."""
        budget = self.setup.budget
        try:
            with budget.allowed(budget.left - reserve * self.reserve):
                yield
        except KeyboardInterrupt:
            self.interrupted = True

    def count_honest(self, populations: Sequence[Population]) -> None:
        if self.setup.judges_completeness:
            play_honest(self.setup, populations, self.honest, self.seed, self.bars)

    def worst_case(self) -> WorstCase:
        """What the game computes of the soundness error, if it is one that does."""
        stated = self.setup.game.rate
        if stated and not self.interrupted:
            with self.until_stopped():
                self._worst = stated.worst_case(self.setup)
        return self._worst or WorstCase(0, self.setup.soundness_bound)

    def count_lie(self, lie: Candidate) -> None:
        lying, seed = self.lying, self.seed
        if self._may_end_early and (self.setup.user_code or isinstance(lie.prover, UserProver)):
            lying.until_held = "won"
        with self.bars.stage("counting the lie", lying.planned, self.setup):
            lying.count(lie, stream(seed, "soundness"))
        if lying.tail_work:
            # A tester gets one call in 16 twice, at random, so a few more than that are kept.
            calls = int(min(self.annealing, 0.92 * self.setup.budget.left))
            rng = stream(seed, "soundness tail")
            with self.bars.stage("measuring its tail", calls, self.setup):
                lying.tail = lying_tail(lie.target, lie.prover, lying.tail_work, calls, rng)

    def report(self, lie: Candidate | None, search: SearchSummary) -> Report:
        setup = self.setup
        soundness = self._soundness(lie, search)
        completeness = self.honest.completeness(setup) if setup.judges_completeness else None
        unused = "--honest-trials did nothing: completeness is judged only with --epsilon."
        notes = [unused] * bool(self.options.honest_trials and not completeness)
        if completeness and self.interrupted and completeness.reason == OUT_OF_CALLS:
            completeness = replace(completeness, reason=_INTERRUPTED)
        return Report(
            game=setup.game.name,
            settings=setup.record(),
            seed=self.options.seed,
            soundness=soundness,
            completeness=completeness,
            attacks=[self.lying.attack_rate] if self.lying.candidate else [],
            warnings=[*notes, *warnings_about(setup, soundness, completeness, self.honest)],
            interrupted=self.interrupted,
            calls=setup.calls,
            refusals=setup.budget.refusals,
            first_refusal=setup.budget.first_refusal,
        )

    def _soundness(self, lie: Candidate | None, search: SearchSummary) -> Soundness:
        """It is `held` only if the verifier was really tried."""
        setup, lying, script, worst = self.setup, self.lying, search.script, self.worst_case()
        sized = lying.trials and not setup.game.rate
        found = Soundness(
            **lying.judged(lying.won, setup, "--trials"),
            proven_bound=worst.bound,
            attack=lie.attack if lie else None,
            excess_loss=lying.excess / max(lying.formed, 1) if sized else None,
            acceptance=lying.accepted / lying.trials if lying.trials else None,
        )
        if lie and lying.trials:
            with self.until_stopped(reserve=False):
                found = replace(
                    found, lie=picture(lie, stream(self.options.seed, "description")).words
                )
        if setup.game.rate and (decided := _by_worst_case(found, worst, setup.settings.delta)):
            return decided
        if found.verdict == "violated":
            return found
        if script and script.low > setup.settings.delta:
            return replace(_decided(found, "violated"), broken_by=script.name)
        reason = found.reason
        rng = stream(self.options.seed, "exposure")
        if lie and not self.interrupted:
            found = replace(found, improving=reasons.improving(lie, search))
            with self.until_stopped():
                found = self._with_nearness(found, lie, rng)
        if lie and not self.interrupted and found.verdict == "held":
            reason = OUT_OF_CALLS
            with self.until_stopped(reserve=False):
                reason = reasons.why_not_held(lie, lying, search, rng)
        reason = _INTERRUPTED if self.interrupted else reason
        return replace(found, verdict="inconclusive", reason=reason) if reason else found

    def _with_nearness(self, found: Soundness, lie: Candidate, rng: Rng) -> Soundness:
        draws = min(100, self.lying.planned // 40 + 1)
        if (multiples := accepted_multiples(lie, draws, rng)) is None:
            return found
        return replace(
            found,
            nearest=None if found.count else float(np.median(multiples)),
            near_miss=bool(np.quantile(multiples, 1 - self.setup.settings.delta) >= NEAR_MISS),
        )
