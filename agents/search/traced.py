"""The first trials of a search, which give a user's yes-or-no check a margin."""

from dataclasses import replace
from functools import partial

import numpy as np

from pacgym.agents.search.target import Target
from pacgym.arrays import Rng
from pacgym.core.roles import Prover
from pacgym.core.setup import Setup
from pacgym.core.slack import TracedTester
from pacgym.core.testers import Test
from pacgym.core.user_tester import UserTester
from pacgym.threats.play import draw, play

# A check's conditions are learnt from so many honest trials, and lies in up to so many entries.
_HONEST, _MOST_MOVED = 6, 64
LEAST_TRIALS = 20 * _HONEST
"""A shorter search has none to spare for that."""


def learn_conditions(setup: Setup, trials: float, rng: Rng) -> None:
    """Learn from a few trials which of a yes-or-no check's comparisons are conditions."""
    tester, population = setup.tester, setup.populations[0]

    def played(prover: Prover, count: int, traced: Test) -> None:
        sample = draw(setup, population, count, rng)
        play(replace(setup, tester=traced), population, prover, sample, rng)

    def play_lies(traced: Test) -> None:
        """Each moves one entry, a little or very little."""
        target = Target(setup, population)
        count = int(min(target.chunk, trials / 500, _MOST_MOVED))
        if count and target.one_message and (space := target.space).scalable:
            truth = space.truth
            moved = np.unique(np.linspace(0, len(truth) - 1, 1 + count).round())[:, None]
            steps = (moved == np.arange(len(truth))) * space.goal * space.box.span(truth)
            for share in (0.25, 0.025):
                played(space.prover(space.repaired(truth + share * steps)), len(steps), traced)

    if isinstance(tester, UserTester) and not (tester.scored or tester.traced or setup.game.rate):
        honest = partial(played, setup.game.honest, _HONEST)
        tester.traced = TracedTester.of(tester, honest, play_lies)
