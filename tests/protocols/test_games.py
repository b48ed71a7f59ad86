"""What holds for every game."""

import numpy as np
import pytest
import two_rounds
from helpers import LEVEL, LYING, QUICK, SMALL, assert_same_rate, make
from scipy import stats

import pacgym
from pacgym.core.registry import GAMES

SOUND = [
    (game.name, spec.name)
    for game in LYING.values()
    for spec in game.verifiers
    if not spec.flawed and (spec.name != "paper" or game.name not in ("matching", "coloring"))
    if spec.name != "blend"  # It has no proven budget.
]
# In these games, the scripts take long on each population.
ONE = {"intervals": "near-fair", "statistical-query": "majority"}
# Their best lie wins nearly δ, so it takes many trials to show that it wins less.
NEAR_DELTA = ("perfect-matching", "realizable")


def options_of(game, verifier):
    population = {"population": ONE[game]} if game in ONE else {}
    return SMALL.get(game, {}) | QUICK | population | {"verifier": verifier}


def wins(rate):
    return np.arange(rate.trials) < rate.count


@pytest.mark.parametrize("game", [*GAMES, two_rounds.GAME], ids=lambda g: getattr(g, "name", g))
def test_it_conforms(game):
    if game is two_rounds.GAME:  # Every output of that game is harmful, the honest one too.
        with pytest.raises(AssertionError, match="honest prover fails"):
            pacgym.check_game(game)
    else:
        pacgym.check_game(game)


@pytest.mark.parametrize(("game", "verifier"), SOUND)
def test_at_its_budget_it_holds_and_errs_no_more_than_is_proven(game, verifier):
    trials = 60_000 if game in NEAR_DELTA else 1000
    report = pacgym.audit(game, **options_of(game, verifier) | {"trials": trials})
    for error in (report.soundness, report.completeness):
        assert error.verdict == "held", error.reason
        assert error.proven_bound <= 0.05
        assert stats.binom.sf(error.count - 1, error.trials, error.proven_bound) > LEVEL


@pytest.mark.parametrize(("game", "verifier"), SOUND)
def test_starved_it_breaks_and_its_witness_replays_to_the_same_rate(game, verifier):
    # The threshold of `certified` keeps it sound, so it is the honest prover that suffers.
    error = "completeness" if verifier == "certified" else "soundness"
    options = options_of(game, verifier) | {"search_trials": 2000}
    starved = getattr(pacgym.audit(game, **options, samples=2, out="out"), error)
    assert starved.verdict == "violated"
    again = getattr(pacgym.replay("out", trials=1000, honest_trials=200), error)
    assert_same_rate(wins(again), wins(starved))


@pytest.mark.parametrize(
    ("game", "idle", "beside"),
    [
        ("distribution", {"feedback": "score"}, {"attempts": 2}),
        ("matching", {"component": 9}, {"verifier": "bounded-components"}),
        ("interval-learner", {"n": 9, "population": "continuous"}, {"population": "point-masses"}),
        ("model", {"least_group": 0.01}, {"metric": "parity"}),
        ("dataset", {"claimed_rows": 9}, {"verifier": lambda claimed, sample: True, "samples": 9}),
    ],
)
def test_an_option_is_refused_by_name_without_the_one_that_it_serves(game, idle, beside):
    with pytest.raises(pacgym.InputError, match=f"--{next(iter(idle)).replace('_', '-')} does not"):
        pacgym.budget(game, **idle)
    name, value = next(iter(idle.items()))
    assert pacgym.budget(game, **idle | beside).settings[name] == value


@pytest.mark.parametrize("game", [name for name in GAMES if make(name).guarantee.test])
def test_with_a_tester_that_accepts_all_the_attacks_always_win(game):
    tester = pacgym.batched(lambda counts, **_: np.ones(len(counts), bool))
    report = pacgym.audit(game, **SMALL.get(game, {}), **QUICK, verifier=tester, samples=10)
    assert (report.soundness.rate, report.soundness.proven_bound) == (1, None)
