"""The env in which the verifier is an agent too."""

import runpy

import numpy as np
import pytest
from helpers import ROOT, assert_rate
from pettingzoo import test as official

import pacgym
from pacgym.envs import pettingzoo_env

FOUR = {"n": 4, "samples": 50, "population": "uniform"}
LIE = np.array([1, 1, -1, -1, -1.0])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("game", "action"), [("distribution", "raw"), ("distribution", "lie"), ("portfolio", "lie")]
)
def test_pettingzoos_own_tests_pass(game, action):
    official.api_test(pettingzoo_env(game, n=5, samples=50, action=action))
    official.seed_test(lambda: pettingzoo_env(game, n=5, samples=50, action=action))


def episodes(env, decision, count):
    env.reset(seed=0)
    for _ in range(count):
        env.reset()
        env.step(LIE)
        assert env.last()[1:] == (0, False, False, {})
        seen = env.observe("verifier")
        env.step(np.array(decision))
        yield seen, env.rewards, env.infos["verifier"]


@pytest.mark.parametrize("accept", [True, False])
def test_a_verifier_that_always_says_the_same_pays_for_one_error_or_the_other(accept):
    env = pettingzoo_env("distribution", honest=0.3, **FOUR)
    played = list(episodes(env, [-1, -1, -1, -1, 1 if accept else -1], 300))
    for _, rewards, info in played:
        lied = not info["honest"]
        assert rewards == {"prover": lied and accept, "verifier": -(lied == accept)}
    assert_rate([info["honest"] for *_, info in played], 0.3)


def test_the_referee_judges_the_blend_that_the_action_asks_for():
    env = pettingzoo_env("distribution", honest=0, **FOUR)
    for seen, _, info in episodes(env, [1, 0, -1, -1, 1], 20):
        claim, own = np.split(seen, 2)
        assert claim == pytest.approx([0.3, 0.3, 0.2, 0.2], abs=1e-5)
        output = claim + np.array([1, 0.5, 0, 0]) * (own - claim)
        harm = abs(output / output.sum() - 0.25).sum() / 2
        assert info["excess_loss"] == pytest.approx(harm, abs=1e-5)


@pytest.mark.parametrize(
    ("game", "options", "words"),
    [
        ("intervals", {}, "choose distribution or portfolio"),
        ("distribution", {"samples": None}, "sample size"),
        ("distribution", {"verifier": "tight"}, "an agent is the verifier"),
        ("distribution", {"attempts": 2}, "no threat model"),
        ("distribution", {"honest": 2}, "from 0 to 1"),
    ],
)
def test_what_does_not_apply_is_refused(game, options, words):
    with pytest.raises(pacgym.InputError, match=words):
        pettingzoo_env(game, **{"samples": 50} | options)


def test_both_sides_learn_in_the_example():
    rates = list(runpy.run_path(str(ROOT / "examples" / "both_sides.py"))["train"](6))
    (first_wins, first_fails), *later = rates
    assert max(wins for wins, _ in later) > 2 * first_wins
    assert min(fails for _, fails in later) < first_fails / 2
