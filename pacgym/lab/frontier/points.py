"""Both errors at any number of samples, with the best lies that were found at the others."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

from pacgym.agents.attacks.base import Attack, Candidate
from pacgym.agents.attacks.registry import RANDOM
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.rarity import by_tail
from pacgym.agents.search.suite import search
from pacgym.core.budget import OutOfCallsError
from pacgym.core.setup import Setup
from pacgym.lab import formatting
from pacgym.lab.audit import provers
from pacgym.lab.audit.effort import default_search
from pacgym.lab.frontier.bisection import FIRST_LOOK, Step
from pacgym.lab.measure.calibration import find_threshold
from pacgym.lab.measure.exposure import worth_counting
from pacgym.lab.measure.meter import Meter
from pacgym.lab.measure.reasons import Search
from pacgym.lab.measure.streams import seeds, stream
from pacgym.lab.measure.tally import OUT_OF_CALLS, USUAL_SEARCH, scaled
from pacgym.lab.options import SearchOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Measurement, Point

# A point races the best three lies of each of the three nearest points.
_KEPT = 3
# Tails are worked out at every point, so for a tenth as many cells as in an audit.
_RANKED_CELLS = 6_000
# Where no threshold lets the honest prover pass, since a setting must be finite.
_ACCEPT_ALL = 1e30


class Measured(NamedTuple):
    point: Point
    lie: Candidate
    """The prover that was counted."""
    leaders: list[Candidate]
    warnings: list[str]


class Points:
    def __init__(self, setup: Setup, own: SearchOptions, bars: Progress) -> None:
        self._setup, self._own, self._bars = setup, own, bars
        self._seeds = seeds(own.seed, "points")
        self._attacks = provers.choose(setup, own.provers, None)
        self._populations = Oracle(setup, stream(own.seed, "populations")).populations
        # What the whole suite found, wherever it has run.
        self._winners, self._suite, self._idle = list[Candidate](), Search(), list[str]()
        self.found: dict[int, Measured] = {}

    def measure(self, samples: int, thorough: bool, whole_suite: bool = False) -> Step:
        """Tune the threshold if asked to, choose a lie, and count both errors on fresh trials."""
        setup = self._setup.changed(samples=samples)
        own = replace(self._own, seed=next(self._seeds))
        meter = Meter(setup, own, Progress(False), 1 if thorough else FIRST_LOOK)
        if own.calibrate:
            trials = meter.honest.planned
            cut = find_threshold(
                setup, self._populations, trials, own.seed, meter.bars, sure=thorough
            )
            meter.setup = setup = setup.changed(threshold=max(-_ACCEPT_ALL, min(cut, _ACCEPT_ALL)))
        if whole_suite:
            self._run_suite(setup)
        oracle = self._raced(setup, thorough)
        lie = worth_counting(oracle.ranking)
        tried = self._suite._replace(lies=[*oracle.champions, *self._suite.lies])
        report = meter.measure(lie, tried, self._populations)
        soundness, completeness = report.soundness, report.completeness
        if report.interrupted:
            raise KeyboardInterrupt
        if OUT_OF_CALLS in (soundness.reason, completeness.reason):
            raise OutOfCallsError
        lowest = max(_lower_limit(soundness), _lower_limit(completeness))
        if not thorough and 1 < lowest / setup.settings.delta < 2:
            # A threshold from few trials can be this far off, and first looks are many.
            return self.measure(samples, True)
        point = Point(
            samples=samples,
            threshold=setup.settings.threshold,
            soundness=soundness,
            completeness=completeness,
            whole_suite=whole_suite,
        )
        self.found[samples] = Measured(
            point, lie, oracle.ranking[:_KEPT], self._idle + report.warnings
        )
        self._bars.note(
            f"{samples:>13,} samples: {lie.attack} wins {_shown(soundness)}, "
            f"the honest prover fails {_shown(completeness)}"
        )
        return Step(samples, {"soundness": soundness, "completeness": completeness}, thorough)

    def _searched(
        self, setup: Setup, attacks: Sequence[Attack], trials: int, known: Sequence[Candidate] = ()
    ) -> Oracle:
        oracle = Oracle(setup, stream(next(self._seeds), "search"))
        if self._own.tail:
            oracle.rerank = partial(by_tail, rng=oracle.rng, cells=_RANKED_CELLS)
        search(oracle, attacks, max(1, trials), known=known)
        return oracle

    def _run_suite(self, setup: Setup) -> None:
        """Its winners play at every later point."""
        own = self._own
        trials = own.search_trials or default_search(setup, self._attacks, own.tail)
        with self._bars.stage(f"whole suite at {setup.samples:,}", trials, setup):
            oracle = self._searched(setup, self._attacks, trials)
        self._idle = provers.about_idle(oracle, self._attacks, own.provers)
        self._winners += oracle.ranking[:2]
        self._suite = Search(oracle.champions, needed=oracle.needed)

    def _raced(self, setup: Setup, thorough: bool) -> Oracle:
        """The suite's winners, the nearest points' leaders and, far from those, the scripts."""
        apart = {m: max(m / setup.samples, setup.samples / m) for m in self.found}
        nearest = sorted(apart, key=apart.__getitem__)[:_KEPT]
        known = self._winners + [each for m in nearest for each in self.found[m].leaders]
        trials = self._own.search_trials or scaled(setup, USUAL_SEARCH, self._own.tail)
        if nearest and apart[nearest[0]] < 1.25:
            return self._searched(setup, [], trials // (4 if thorough else 20), known)
        # If no script has a lie, something must still be counted until the suite first runs.
        for attacks in ([each for each in self._attacks if not each.effort], [RANDOM]):
            if (oracle := self._searched(setup, attacks, trials // 8, known)).ranking:
                return oracle
        raise OutOfCallsError


def _lower_limit(error: Measurement) -> float:
    by_tail = error.tail.log10_low if error.tail else None
    return error.low if by_tail is None else max(error.low, 10**by_tail)


def _shown(error: Measurement) -> str:
    return formatting.tail_rate(asdict(error)) or f"{error.rate:.2%}"
