"""Both errors at any number of samples, with the best lies that were found at the others."""

import math
from dataclasses import asdict, dataclass, replace

from pacgym.agents.attacks.random import RANDOM
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.suite import search
from pacgym.core.budget import OutOfCallsError
from pacgym.core.setup import Setup
from pacgym.lab import formatting
from pacgym.lab.audit import effort, provers
from pacgym.lab.frontier.bisection import FIRST_LOOK, Step
from pacgym.lab.measure.calibration import find_threshold
from pacgym.lab.measure.experiments import worth_counting
from pacgym.lab.measure.meter import Meter
from pacgym.lab.measure.reasons import SearchSummary
from pacgym.lab.measure.streams import seeds, stream
from pacgym.lab.measure.tally import OUT_OF_CALLS, USUAL_SEARCH, scaled
from pacgym.lab.options import SearchOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Point

# A point races the best three lies of each of the three nearest points.
_KEPT = 3
# Points whose samples differ by less than this, on a log scale, have the same best script.
_NEAR = math.log(1.25)
# Tails are worked out at every point, so for a tenth as many cells as in an audit.
_RANKED_CELLS = 6_000
# Where no threshold lets the honest prover pass, since a setting must be finite.
_ACCEPT_ALL = 1e30


@dataclass(frozen=True)
class Measured(Step):
    point: Point
    lie: Candidate
    """The prover that was counted."""
    warnings: list[str]


class Points:
    def __init__(self, setup: Setup, options: SearchOptions, bars: Progress) -> None:
        self._setup, self._options, self._bars = setup, options, bars
        self._seeds = seeds(options.seed, "points")
        self.choice = provers.choose(setup, options.provers)
        self._populations = Oracle(setup, stream(options.seed, "populations")).populations
        self._leaders: dict[int, list[Candidate]] = {}
        # What the whole suite found, wherever it has run.
        self._winners = list[Candidate]()
        self._suite = SearchSummary()
        self._notes = list[str]()

    def measure(self, samples: int, thorough: bool, whole_suite: bool = False) -> Measured:
        """Tune the threshold if asked to, choose a lie, and count both errors on fresh trials."""
        setup = self._setup.changed(samples=samples)
        options = replace(self._options, seed=next(self._seeds))
        quiet = Progress(False)
        meter = Meter(setup, options, quiet, 1 if thorough else FIRST_LOOK)
        if options.calibrate:
            trials = meter.honest.planned
            cut = find_threshold(
                setup, self._populations, trials, options.seed, quiet, sure=thorough
            )
            meter.setup = setup = setup.changed(threshold=max(-_ACCEPT_ALL, min(cut, _ACCEPT_ALL)))
        oracle = effort.oracle_for(setup, options, _RANKED_CELLS)
        self._search(oracle, thorough, whole_suite)
        lie = worth_counting(oracle)
        tried = self._suite._replace(lies=[*oracle.champions, *self._suite.lies])
        report = meter.measure(lie, tried, self._populations)
        assert report.completeness  # A frontier refuses a setup that does not judge it.
        errors = {"soundness": report.soundness, "completeness": report.completeness}
        if report.interrupted:
            raise KeyboardInterrupt
        if any(error.reason == OUT_OF_CALLS for error in errors.values()):
            raise OutOfCallsError
        wins, fails = (formatting.tail_rate(asdict(e)) or f"{e.rate:.2%}" for e in errors.values())
        self._bars.note(
            f"{samples:>13,} samples: {lie.attack} wins {wins}, the honest prover fails {fails}"
        )
        point = Point(
            samples=samples,
            threshold=setup.settings.threshold,
            soundness=report.soundness,
            completeness=report.completeness,
            whole_suite=whole_suite,
        )
        return Measured(samples, errors, thorough, point, lie, self._notes + report.warnings)

    def _search(self, oracle: Oracle, thorough: bool, whole_suite: bool) -> None:
        """Race the suite's winners, the nearest points' leaders and, far from those, scripts."""
        setup = oracle.setup
        options = self._options
        attacks = self.choice.attacks
        apart = sorted((abs(math.log(m / setup.samples)), m) for m in self._leaders)[:_KEPT]
        known = self._winners + [each for _, m in apart for each in self._leaders[m]]
        known = [*{(id(each.prover), each.target.population): each for each in known}.values()]
        trials = options.search_trials or scaled(setup, USUAL_SEARCH, options.tail)
        if whole_suite:
            for each in known:  # This search takes over from those that found them.
                each.improving = False
            trials = effort.search_trials(setup, options, attacks)
            with self._bars.stage(f"whole suite at {setup.samples:,}", trials, setup):
                search(
                    oracle,
                    attacks,
                    effort.first_trials(setup, options, trials),
                    most=trials,
                    known=known,
                )
            self._notes = self.choice.about_idle(oracle)
            self._winners += oracle.ranking[:2]
            self._suite = SearchSummary(oracle.champions, needed=oracle.needed)
        elif apart and apart[0][0] < _NEAR:
            search(oracle, [], trials // (4 if thorough else 20), known=known)
        else:
            search(oracle, [each for each in attacks if not each.effort], trials // 8, known=known)
        if not oracle.ranking:  # Something must be counted until the suite first runs.
            oracle.ranking = [*RANDOM.run(oracle.promising(1), 0, oracle.rng)]
        self._leaders[setup.samples] = oracle.ranking[:_KEPT]
