"""The stages of one audit: the honest prover, the search, the counts, and what is saved."""

from dataclasses import asdict, replace

from pacgym.agents.attacks.base import Candidate
from pacgym.agents.search.populations import PopulationPool
from pacgym.agents.search.rarity import Rarity
from pacgym.agents.search.suite import Suite, score
from pacgym.agents.search.target import Target
from pacgym.agents.search.threatened import suite_for
from pacgym.core.setup import Setup
from pacgym.lab.audit import effort, provers
from pacgym.lab.audit.largest import Confirmed, confirm_largest, confirmed
from pacgym.lab.measure.calibration import calibrate
from pacgym.lab.measure.conclusion import conclude, with_witness
from pacgym.lab.measure.exposure import worth_counting
from pacgym.lab.measure.honest import play_honest
from pacgym.lab.measure.reasons import Search
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import tallies
from pacgym.lab.options import AuditOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import AttackRate, Rate, Report, rate_fields
from pacgym.lab.storage import store, witness
from pacgym.lab.storage.output import Output, saving


class Audit:
    """Each stage leaves its results here, so that Ctrl-C loses none that is finished."""

    def __init__(self, setup: Setup, own: AuditOptions, bars: Progress) -> None:
        self._attacks = provers.choose(setup, own.provers, own.claim)
        # One fixed message is about a known population: varying that would prove nothing.
        self._setup = setup if own.claim is None else replace(setup, families=())
        self._own, self._bars = own, bars
        self._pool = PopulationPool(self._setup, stream(own.seed, "populations"))
        self._named = provers.named(setup, self._attacks, own.provers)
        self._effort = effort.plan(
            setup, own, self._attacks, len(self._pool.populations), len(self._named)
        )
        self._lying, self._honest = tallies(setup, own)
        self._lying.harms = [] if own.largest_harm else None
        self._suite: Suite | None = None
        self._largest: Confirmed | None = None
        self._notes: list[str] = []

    def run(self, output: Output) -> Report:
        setup, cap = self._setup, self._own.max_calls
        effort.begin(setup, self._effort, self._lying, self._honest, cap, self._bars)
        interrupted = False
        try:
            with effort.sparing(setup):  # A count that is cut short says so.
                self._measure()
        except KeyboardInterrupt:
            interrupted = True
        report = self._report(interrupted)
        with saving(report):
            return self._saved(report, output)

    def _measure(self) -> None:
        own, bars, seed, populations = self._own, self._bars, self._own.seed, self._pool.populations
        if own.calibrate:
            given = self._effort.honest_trials if own.max_calls else own.honest_trials
            self._setup = calibrate(self._setup, populations, given, seed, bars)
        setup, trials = self._setup, self._effort.search_trials
        play_honest(setup, populations, self._honest, seed, bars)
        with bars.stage("searching for an attack", trials) as spend:
            self._suite = suite = suite_for(
                setup, self._pool, self._attacks, trials, stream(seed, "search"), spend
            )
            suite.rarity = Rarity() if own.tail else None
            with effort.within(setup, trials):
                suite.run(stop_at_sure_win=not own.provers)
        self._notes += provers.about_idle(suite, own.provers)
        if len(self._named) > 1:
            self._count_named(suite)
        tail_calls = self._effort.tail_calls
        if suite.rarity:
            calls, rng = effort.affordable(setup, tail_calls // 4), stream(seed, "rarity")
            suite.ranking, spent = suite.rarity.annealed(suite.ranking, calls, rng)
            tail_calls -= spent
        best = worth_counting(suite.ranking)
        suite.ranking.sort(key=lambda each: each is not best)
        self._lying.planned = effort.affordable(setup, self._lying.planned)
        with bars.stage("confirming the best", self._lying.planned) as spend:
            self._lying.play(best.target, best.prover, stream(seed, "soundness"), spend)
        self._measure_tail(best, tail_calls)
        if own.largest_harm:
            if self._lying.wins(best.attack).low > setup.settings.delta:
                self._largest = confirmed(best, self._lying, seed)
            for found in confirm_largest(
                setup, suite.ranking, self._attacks, self._effort, seed, bars
            ):
                if not self._largest or found.harm.excess_loss > self._largest.harm.excess_loss:
                    self._largest = found
            if self._largest is None:
                self._notes.append("No message was confirmed to be accepted more often than δ.")

    def _measure_tail(self, best: Candidate, most_calls: int) -> None:
        if (planned := self._lying.tail_effort) is None:
            return
        # The calls that a tester gets twice are a random number, so a few are kept in hand.
        calls = int(0.98 * effort.affordable(self._setup, min(most_calls, planned.calls)))
        self._lying.tail_effort = replace(planned, calls=calls)
        with self._bars.stage("measuring its tail", calls) as spend:
            self._lying.measure_wins(best, stream(self._own.seed, "soundness tail"), spend)

    def _count_named(self, suite: Suite) -> None:
        """Each named prover gets the full trials. The one that wins most is then counted afresh."""
        named = [each for each in suite.champions if each.attack in self._named]
        with self._bars.stage("counting each prover", len(named) * self._effort.trials) as spend:
            for each in named:
                rng = stream(self._own.seed, f"prover {each.attack}")
                counted = score(each.entered(each.target.spending(spend)), self._effort.trials, rng)
                suite.scores = [s for s in suite.scores if s.candidate.attack != each.attack]
                suite.scores.append(replace(counted, candidate=each))
        suite.scores.sort(key=lambda each: -each.wins / each.trials)
        first = suite.scores[0]
        if first.wins and {first.candidate.attack, suite.ranking[0].attack} <= {*self._named}:
            suite.ranking.insert(0, first.candidate)

    def _report(self, interrupted: bool) -> Report:
        setup, own, suite = self._setup, self._own, self._suite
        shown = [
            AttackRate(
                name=s.candidate.attack,
                **rate_fields(s.wins, s.trials, s.candidate.target.population.name),
            )
            for s in (suite.scores if suite else ())
        ]
        rates = [*shown, self._largest.wins] if self._largest else shown
        search = Search(suite.champions, rates, self._named, suite.needed) if suite else Search()
        best = suite.best if suite else None
        report = conclude(setup, own.seed, best, self._lying, self._honest, interrupted, search)
        # A prover that was named alone, or that no trials were left to compare, has its one count.
        counted = [each for each in report.attacks if each.name in self._named or not shown]
        if len(self._named) <= 1 and counted and self._lying.trials:
            shown = counted + [each for each in shown if each.name != counted[0].name]
        return replace(
            report,
            attacks=shown,
            calibrated=(own.calibrate or own.calibration is not None) and not setup.proven,
            warnings=self._notes + report.warnings,
            largest_harm=self._largest.harm if self._largest else None,
        )

    def _saved(self, report: Report, output: Output) -> Report:
        best, seed = self._suite.best if self._suite else None, self._own.seed
        broken = best is not None and (report.interrupted or report.soundness.verdict == "violated")
        incomplete = report.completeness.verdict == "violated"
        if not (broken or incomplete or self._largest or self._own.out is not None):
            return report
        folder = output.folder

        def kept(name: str, candidate: Candidate, rate: Rate) -> str:
            witness.save(folder, candidate, rate, seed, name)
            return str(folder / name)

        report = replace(report, folder=str(folder))
        if best and broken:
            report = with_witness(report, folder, best, report.soundness)
        elif best:
            path = kept(witness.BEST_LIE, best, report.soundness)
            report = replace(report, soundness=replace(report.soundness, best_lie=path))
        if incomplete:
            population = next(
                p for p in self._pool.populations if p.name == self._honest.population
            )
            honest = Candidate("honest", Target(self._setup, population), self._setup.game.honest)
            path = kept(witness.COMPLETENESS, honest, report.completeness)
            report = replace(report, completeness=replace(report.completeness, witness=path))
        if self._largest:
            path = kept(witness.LARGEST_HARM, self._largest.lie, self._largest.wins)
            report = replace(report, largest_harm=replace(self._largest.harm, witness=path))
        # Drawing a lie of several messages has played a trial.
        holding = witness.files_with_rows(folder)
        report = replace(report, calls=self._setup.calls, files_with_rows=holding)
        store.write_json(folder / "result.json", asdict(report))
        return report
