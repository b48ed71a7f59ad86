"""What holds for every game."""

import runpy
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import two_rounds
from helpers import QUICK, ROOT, SMALL, make

import pacgym
from pacgym.core.registry import GAMES
from pacgym.core.roles import Outcome

SOUND = [
    (game.name, spec.name)
    for game in GAMES.values()
    for spec in game.verifiers
    if not spec.flawed and (spec.name != "paper" or game.name not in ("matching", "coloring"))
]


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
    if game != "intervals":  # tests/test_audit.py has that one.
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


class TestYourGame:
    @pytest.fixture
    def example(self):
        return runpy.run_path(str(ROOT / "examples" / "new_game.py"))

    def test_the_example_is_short_and_has_its_exact_rate(self, example):
        assert len((ROOT / "examples" / "new_game.py").read_text().splitlines()) < 100
        pacgym.check_game(example["GAME"])
        # A claim just over 0.6 passes on 28 to 32 heads of 50.
        report = pacgym.audit(example["GAME"], samples=50, population="coin")
        assert report.soundness.rate == pytest.approx(0.2235, abs=0.015)

    def test_a_registered_game_has_a_name_and_an_env(self, example):
        game = example["GAME"]
        try:
            pacgym.register(game)
            assert gym.make("pacgym/Coin-v0").action_space.shape == (2,)
            assert pacgym.budget("coin").verifier_samples == 3506
            with pytest.raises(pacgym.InputError, match="already"):
                pacgym.register(replace(game))
        finally:
            del GAMES["coin"], gym.registry["pacgym/Coin-v0"]

    def test_the_check_names_what_is_wrong(self, example):
        game = example["GAME"]

        class Credulous(example["CoinVerifier"]):
            def receive(self, message):
                return Outcome(message.heads, np.ones(1, bool), np.ones(1, bool))

        class Loud(example["CoinLies"]):
            def features(self, prompt):
                return np.full((1, 1, 1), 7.0)

        for changes, cause in (
            ({"verifiers": (replace(game.verifiers[0], verifier=Credulous),)}, "nan is accepted"),
            ({"lies": Loud}, "feature is outside"),
            ({"referee": lambda *_: np.zeros(1)}, "any harm"),
        ):
            with pytest.raises(AssertionError, match=cause):
                pacgym.check_game(replace(game, **changes))
