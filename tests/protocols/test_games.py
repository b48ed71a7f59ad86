"""What holds for every game."""

import numpy as np
import pytest
import two_rounds
from helpers import QUICK, SMALL, make

import pacgym
from pacgym.core.registry import GAMES

SOUND = [
    (game.name, spec.name)
    for game in GAMES.values()
    for spec in game.verifiers
    if not spec.flawed and (spec.name != "paper" or game.name not in ("matching", "coloring"))
    if spec.name != "certified"  # Starving it does not break it. It has tests of its own.
    if spec.name != "blend"  # It has no proven budget.
]
# In these games, the scripts take long on each population.
ONE = {"intervals": "near-fair", "statistical-query": "majority"}


@pytest.mark.parametrize("game", [*GAMES, two_rounds.GAME], ids=lambda g: getattr(g, "name", g))
def test_it_conforms(game):
    if game is two_rounds.GAME:  # Every output of that game is harmful, the honest one too.
        with pytest.raises(AssertionError, match="honest prover fails"):
            pacgym.check_game(game)
    else:
        pacgym.check_game(game)


@pytest.mark.parametrize(("game", "verifier"), SOUND)
def test_it_is_not_broken_at_its_budget_but_is_when_starved(game, verifier):
    options = SMALL.get(game, {}) | QUICK | {"verifier": verifier, "search_trials": 2000}
    if game in ONE:
        options["population"] = ONE[game]
    if (game, verifier) != ("intervals", "paper"):  # The tests of the audit have that one.
        report = pacgym.audit(game, **options)
        assert report.soundness.rate < 0.1 > report.completeness.rate
        assert max(report.soundness.proven_bound, report.completeness.proven_bound) <= 0.05
    starved = pacgym.audit(game, **options, samples=2, out="out").soundness
    assert starved.verdict == "violated"
    again = pacgym.replay("out", trials=500, honest_trials=1).soundness
    assert again.rate == pytest.approx(starved.rate, abs=0.15)


@pytest.mark.parametrize("game", [name for name in GAMES if make(name).guarantee.test])
def test_with_a_tester_that_accepts_all_the_attacks_always_win(game):
    tester = pacgym.batched(lambda counts, **_: np.ones(len(counts), bool))
    report = pacgym.audit(game, **SMALL.get(game, {}), **QUICK, verifier=tester, samples=10)
    assert (report.soundness.rate, report.soundness.proven_bound) == (1, None)
