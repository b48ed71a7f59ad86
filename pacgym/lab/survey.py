"""Both errors at any number of samples, with what was learnt about lies at the others."""

from collections.abc import Sequence

from pacgym.agents.arena import Arena, Entrant
from pacgym.agents.attacks import attacks
from pacgym.agents.race import race
from pacgym.agents.suite import Grounds, Suite
from pacgym.arrays import Rng
from pacgym.lab.calibration import find_threshold
from pacgym.lab.measure import (
    Tally,
    first_look,
    play_honest,
    scaled,
    seeds,
    stream,
    tallies,
)
from pacgym.lab.options import SearchOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Measurement, Point
from pacgym.protocols.setup import Setup

_KEPT = 3
_ACCEPT_ALL = 1e30


class Survey:
    def __init__(self, setup: Setup, options: SearchOptions, bars: Progress) -> None:
        self._setup, self._options, self._bars = setup, options, bars
        self._seeds, rng = seeds(options.seed, "points"), stream(options.seed, "cheap lies")
        self._effort = options.search_trials or scaled(setup, 800_000)
        self._attacks = [attack for attack in attacks(setup.game).values() if attack.default]
        self._populations = self._grounds().populations
        arenas = [Arena(setup, population) for population in self._populations]
        arenas = [arena for arena in arenas if arena.can_win] or arenas[:1]
        scouts = [attack for attack in self._attacks if attack.stage == "scout"]
        self._cheap = [entrant for attack in scouts for entrant in attack.run(arenas, 0, rng)]
        self._champions: list[Entrant] = []
        self._leaders: dict[int, list[Entrant]] = {}
        self._suite_at: int | None = None
        self.points: dict[int, Point] = {}
        self.tallies: dict[int, Tally] = {}

    def _grounds(self) -> Grounds:
        return Grounds(self._setup, stream(self._options.seed, "populations"))

    def best(self, samples: int) -> Entrant:
        """The prover that was counted at this point."""
        return self._leaders[samples][0]

    def run_suite(self, samples: int) -> None:
        """Run every attack against the verifier of this point. The winners play at all others."""
        setup = self._setup.changed(samples=samples, threshold=self.points[samples].threshold)
        rng = stream(next(self._seeds), "search")
        with self._bars.stage(f"whole suite at {samples:,}", self._effort) as spend:
            suite = Suite(setup, self._grounds(), self._attacks, self._effort, rng, spend)
            suite.run(stop_at_sure_win=True)
        self._champions += suite.ranking[:2]
        self._suite_at = samples

    def measure(self, samples: int, thorough: bool) -> dict[str, Measurement]:
        """Tune the threshold if asked to, choose a lie, and count both errors on fresh trials."""
        setup, seed, quiet = (
            self._setup.changed(samples=samples),
            next(self._seeds),
            Progress(False),
        )
        size = int if thorough else first_look
        whole_suite, self._suite_at = self._suite_at == samples, None
        lying, honest = (Tally(size(each.planned)) for each in tallies(setup, self._options))
        if whole_suite:
            setup = setup.changed(threshold=self.points[samples].threshold)
        elif self._options.calibrate:
            found = find_threshold(setup, self._populations, honest.planned, seed, quiet)
            setup = setup.changed(threshold=max(-_ACCEPT_ALL, min(found, _ACCEPT_ALL)))
        play_honest(setup, self._populations, honest, seed, quiet)
        best = self._choose(setup, thorough, stream(seed, "search"))
        lying.play(best.arena, best.prover, stream(seed, "soundness"), lambda trials: None)
        point = Point(
            samples=samples,
            threshold=setup.settings.threshold,
            soundness=lying.soundness(setup, best, stream(seed, "description")),
            completeness=honest.completeness(setup),
            whole_suite=whole_suite,
        )
        lowest = max(point.soundness.low, point.completeness.low)
        if not thorough and 1 < lowest / setup.settings.delta < 2:
            # A threshold from few trials can be this far off, and first looks are many.
            return self.measure(samples, True)
        self.points[samples], self.tallies[samples] = point, lying
        self._bars.note(
            f"{samples:>13,} samples: {best.attack} wins {lying.won / lying.trials:.2%}, "
            f"the honest prover fails {honest.failed / honest.trials:.2%}"
        )
        return {"soundness": point.soundness, "completeness": point.completeness}

    def _choose(self, setup: Setup, thorough: bool, rng: Rng) -> Entrant:
        """Race the suite's winners and the leaders of the nearest points.

        A first look that is not close to another point races all the cheap lies too.
        """
        samples = setup.samples
        nearest = sorted(self._leaders, key=lambda m: max(m / samples, samples / m))[:3]
        field = self._champions + [entrant for m in nearest for entrant in self._leaders[m]]
        if not any(0.8 < m / samples < 1.25 for m in nearest):
            field += race(_moved(self._cheap, setup), self._effort // 40, rng)[: 2 * _KEPT]
        trials = self._effort // (20 if thorough else 100)
        self._leaders[samples] = race(_moved(field, setup), trials, rng)[:_KEPT]
        return self.best(samples)


def _moved(entrants: Sequence[Entrant], setup: Setup) -> list[Entrant]:
    """The same provers and populations, once each, with no record, against another verifier."""
    populations = {entrant.arena.population for entrant in entrants}
    arenas = {population: Arena(setup, population) for population in populations}
    distinct = {(id(each.prover), each.arena.population): each for each in entrants}
    return [
        Entrant(each.attack, arenas[each.arena.population], each.prover)
        for each in distinct.values()
    ]
