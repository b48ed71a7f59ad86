"""Both errors at any number of samples, with what was learnt about lies at the others."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from pacgym.agents.attacks.base import Candidate
from pacgym.agents.attacks.random import RANDOM
from pacgym.agents.search.populations import PopulationPool
from pacgym.agents.search.race import race_within
from pacgym.agents.search.rarity import Rarity
from pacgym.agents.search.target import Target
from pacgym.agents.search.threatened import suite_for
from pacgym.arrays import Rng
from pacgym.core.setup import Setup
from pacgym.lab import formatting
from pacgym.lab.audit import provers
from pacgym.lab.audit.effort import default_search, within
from pacgym.lab.measure.calibration import find_threshold
from pacgym.lab.measure.conclusion import judge
from pacgym.lab.measure.exposure import worth_counting
from pacgym.lab.measure.honest import play_honest
from pacgym.lab.measure.reasons import Search
from pacgym.lab.measure.streams import seeds, stream
from pacgym.lab.measure.tally import USUAL_SEARCH, Tally, per_block, scaled, tallies
from pacgym.lab.options import SearchOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Measurement, Point

_KEPT = 3
_RANKED_CELLS = 6_000
_ACCEPT_ALL = 1e30


class PointMeasurer:
    def __init__(self, setup: Setup, options: SearchOptions, bars: Progress) -> None:
        self._setup, self._options, self._bars = setup, options, bars
        self._seeds, rng = seeds(options.seed, "points"), stream(options.seed, "cheap lies")
        self._effort = options.search_trials or scaled(setup, USUAL_SEARCH)
        self._attacks = provers.choose(setup, options.provers, None)
        self._suite_effort = options.search_trials or default_search(setup, self._attacks)
        self._lighter = options.tail and not options.search_trials
        self._populations = self._pool().populations
        targets = [Target(setup.single, population) for population in self._populations]
        targets = [target for target in targets if target.can_win] or targets[:1]
        scouts = [attack for attack in self._attacks if attack.stage == "scout"]
        self._cheap = [candidate for attack in scouts for candidate in attack.run(targets, 0, rng)]
        if not self._cheap:  # Something must be counted until the suite first runs.
            self._cheap = list(RANDOM.run(targets, 0, rng))
        self._champions: list[Candidate] = []
        self._leaders: dict[int, list[Candidate]] = {}
        self._suite_at: int | None = None
        self._search = Search(list({each.attack: each for each in self._cheap}.values()))
        self.notes: list[str] = []
        self.points: dict[int, Point] = {}
        self.honest: dict[int, Tally] = {}
        self.best: dict[int, Candidate] = {}
        """The prover that was counted at each point."""

    def _pool(self) -> PopulationPool:
        return PopulationPool(self._setup, stream(self._options.seed, "populations"))

    @property
    def calls(self) -> int | None:
        return self._setup.calls

    def run_suite(self, samples: int) -> None:
        """Run every attack against the verifier of this point. The winners play at all others."""
        setup = self._setup.changed(samples=samples, threshold=self.points[samples].threshold)
        rng = stream(next(self._seeds), "search")
        trials = per_block(setup, self._suite_effort, self._lighter)
        with self._bars.stage(f"whole suite at {samples:,}", trials) as spend:
            suite = suite_for(setup, self._pool(), self._attacks, trials, rng, spend)
            suite.rarity = Rarity() if self._options.tail else None
            with within(setup, trials):
                suite.run(stop_at_sure_win=True)
        self.notes = provers.about_idle(suite, self._options.provers)
        self._champions += suite.ranking[:2]
        self._suite_at, self._search = samples, Search(suite.champions, needed=suite.needed)

    def measure(self, samples: int, thorough: bool) -> dict[str, Measurement]:
        """Tune the threshold if asked to, choose a lie, and count both errors on fresh trials."""
        setup = self._setup.changed(samples=samples)
        seed, quiet = next(self._seeds), Progress(False)
        whole_suite, self._suite_at = self._suite_at == samples, None
        lying, honest = (t if thorough else t.first_look() for t in tallies(setup, self._options))
        if whole_suite:
            setup = setup.changed(threshold=self.points[samples].threshold)
        elif self._options.calibrate:
            found = find_threshold(
                setup, self._populations, honest.planned, seed, quiet, sure=thorough
            )
            setup = setup.changed(threshold=max(-_ACCEPT_ALL, min(found, _ACCEPT_ALL)))
        play_honest(setup, self._populations, honest, seed, quiet)
        best = self._choose(setup, thorough, stream(seed, "search"))
        lying.play(best.target, best.prover, stream(seed, "soundness"), lambda trials: None)
        lying.measure_wins(best, stream(seed, "soundness tail"), lambda trials: None)
        search = replace(self._search, lies=_moved(self._search.lies, setup))
        soundness = judge(setup, seed, best, lying, search, stopped=False)
        point = Point(
            samples=samples,
            threshold=setup.settings.threshold,
            soundness=lying.described(soundness, best, stream(seed, "description")),
            completeness=honest.completeness(setup),
            whole_suite=whole_suite,
        )
        lowest = max(map(_lower_limit, (point.soundness, point.completeness)))
        if not thorough and 1 < lowest / setup.settings.delta < 2:
            # A threshold from few trials can be this far off, and first looks are many.
            return self.measure(samples, True)
        self.points[samples], self.honest[samples] = point, honest
        self.best[samples] = best
        self._bars.note(
            f"{samples:>13,} samples: {best.attack} wins {_shown(point.soundness)}, "
            f"the honest prover fails {_shown(point.completeness)}"
        )
        return {"soundness": point.soundness, "completeness": point.completeness}

    def _choose(self, setup: Setup, thorough: bool, rng: Rng) -> Candidate:
        """Race the suite's winners and the leaders of the nearest points.

        A first look that is not close to another point races all the cheap lies too.
        """
        samples = setup.samples
        effort = per_block(setup, self._effort, self._lighter) // setup.settings.attempts
        first = min(len(self._cheap), effort // 8)

        def ranked(field: Sequence[Candidate], trials: int) -> list[Candidate]:
            found = race_within(_moved(field, setup), trials, max(trials, first), rng)
            return Rarity(_RANKED_CELLS).ranked(found) if self._options.tail else found

        nearest = sorted(self._leaders, key=lambda m: max(m / samples, samples / m))[:3]
        field = self._champions + [candidate for m in nearest for candidate in self._leaders[m]]
        if not any(0.8 < m / samples < 1.25 for m in nearest):
            field += ranked(self._cheap, effort // 40)[: 2 * _KEPT]
        trials = effort // (20 if thorough else 100)
        ranking = ranked(field, trials)
        self._leaders[samples] = ranking[:_KEPT]
        return worth_counting(ranking)


def _lower_limit(error: Measurement) -> float:
    by_tail = error.tail.log10_low if error.tail else None
    return error.low if by_tail is None else max(error.low, 10**by_tail)


def _shown(error: Measurement) -> str:
    return formatting.tail_rate(asdict(error)) or f"{error.rate:.2%}"


def _moved(candidates: Sequence[Candidate], setup: Setup) -> list[Candidate]:
    """The same provers and populations, once each, with no record, against another verifier."""
    populations = {candidate.target.population for candidate in candidates}
    targets = {population: Target(setup, population) for population in populations}
    distinct = {(id(each.prover), each.target.population): each for each in candidates}
    return [each.entered(targets[each.target.population]) for each in distinct.values()]
