"""The search under a threat model. It starts from the best lies of a single attempt."""

from collections.abc import Sequence
from dataclasses import replace

from pacgym.agents.attacks.base import Attack, Candidate
from pacgym.agents.attacks.per_trial import resized
from pacgym.agents.search.populations import PopulationPool
from pacgym.agents.search.suite import Suite
from pacgym.agents.search.target import Spend, Target
from pacgym.arrays import Rng
from pacgym.core.lies import ScalableLies
from pacgym.core.noise import harm_noise
from pacgym.core.setup import Setup

_LEADERS, _RESIZING = 3, 0.4


class ThreatenedSuite(Suite):
    """Runs the attacks that know nothing of attempts just as it would without them.

    Their best lies then meet the other attacks, and a lie that is sent again wins at least as
    often as when it is sent once.
    """

    def run(self, *, stop_at_sure_win: bool) -> None:
        setup, rng = self.setup, self._rng
        first = [attack for attack in self.attacks if not attack.any_threat]
        if first:
            lifted = self._alone(first, stop_at_sure_win)
            homes = {each.target.population: each.target for each in lifted}
            self._targets = [Target(setup, each, self._spending) for each in homes] or self._targets
            place = {target.population: target for target in self._targets}
            self.ranking = [each.entered(place[each.target.population]) for each in lifted]
            newcomers, self.ranking = self.ranking[4:], self.ranking[:4]
            self._trials = max(1, self._trials // self._dearer)
            self._rerank(newcomers, 0.05)
        else:
            self._trials = max(1, self._trials // self._dearer)
        asked, self.attacks = self.attacks, [a for a in self.attacks if a.any_threat]
        self._pool = PopulationPool(replace(setup, families=()), rng) if first else self._pool
        try:
            super().run(stop_at_sure_win=stop_at_sure_win)
        finally:
            self.attacks = asked

    @property
    def _dearer(self) -> int:
        """How many times as many trials the first part takes as the second."""
        return self.setup.settings.attempts

    def _alone(self, attacks: Sequence[Attack], stop_at_sure_win: bool) -> list[Candidate]:
        """The leaders, and then the best of each attack, with one attempt."""
        single = self.setup.single
        suite = Suite(single, self._pool, attacks, self._trials, self._rng, self._spending)
        try:
            suite.run(stop_at_sure_win=stop_at_sure_win)
        finally:  # So that a search that is cut short has a result.
            self.needed = suite.needed
            self.ranking = [
                c.entered(Target(self.setup, c.target.population)) for c in suite.ranking[:1]
            ]
        found = list({id(c): c for c in suite.ranking[:_LEADERS] + suite.champions}.values())
        lies = single.game.lies
        unsure = single.settings.attacker_samples or harm_noise(single)
        if unsure and lies and issubclass(lies, ScalableLies):
            found = resized(found[: 2 * _LEADERS], self._share(_RESIZING), self._rng) + found
        return found


def search_cost(setup: Setup) -> float:
    """The trials of one attempt that a search plays, for each trial that it is given."""
    return 1 if setup.plain is setup else 2 + _RESIZING


def suite_for(
    setup: Setup,
    pool: PopulationPool,
    attacks: Sequence[Attack],
    trials: int,
    rng: Rng,
    spend: Spend,
) -> Suite:
    kind = Suite if setup.plain is setup else ThreatenedSuite
    return kind(setup, pool, attacks, trials, rng, spend)
