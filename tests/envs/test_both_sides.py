"""The env in which the verifier is an agent too."""

import copy
import runpy
from dataclasses import replace

import numpy as np
import pytest
import two_rounds
from helpers import ROOT, SMALL, assert_rate
from pettingzoo import test as official
from scipy import stats

import pacgym
from pacgym import parts
from pacgym.core.game import BUILT_IN_GAMES
from pacgym.envs import pettingzoo_env

FOUR = {"n": 4, "samples": 50, "population": "uniform"}
LIE = np.array([1, 1, -1, -1, -1.0])
COIN, LABELS = (f"{ROOT}/examples/{name}.py:GAME" for name in ("new_game", "checked_labels"))
SERVED = [*(name for name in BUILT_IN_GAMES if name != "interval-learner"), COIN, LABELS]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("game", "action"), [("distribution", "raw"), ("distribution", "lie"), ("portfolio", "lie")]
)
def test_pettingzoos_own_tests_pass(game, action):
    official.api_test(pettingzoo_env(game, n=5, samples=50, action=action))
    official.seed_test(lambda: pettingzoo_env(game, n=5, samples=50, action=action))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("game", SERVED, ids=lambda game: game.split("/")[-1])
def test_every_game_with_a_message_passes_them(game):
    options = SMALL.get(game, {}) | {"samples": 200}
    official.api_test(pettingzoo_env(game, **options), num_cycles=10)
    official.seed_test(lambda: pettingzoo_env(game, **options), num_cycles=10)


def trials(env, prover, verifier, count):
    """The verifier's reward in each episode, where both agents are functions of what they see."""
    env.reset(seed=0)
    for _ in range(count):
        env.reset()
        while not env.terminations["verifier"]:
            env.step(prover(env.observe("prover")))
            env.step([verifier(env.observe("verifier"))])
        yield env.rewards["verifier"]


@pytest.mark.parametrize("honest", [0, 1])
def test_a_rule_on_the_coin_errs_as_often_as_the_binomial_says(honest):
    env = pettingzoo_env(COIN, samples=20, prover_samples=10**6, honest=honest)
    # It accepts within 0.17, where the game's own verifier would within 0.05.
    errors = trials(env, lambda _: [1, -1], lambda seen: 0.17 - abs(seen[0] - seen[2]), 250)
    heads = stats.binom.pmf(np.arange(21), 20, 0.5)
    assert_rate(-np.array([*errors]), 1 - heads[7:14].sum() if honest else heads[9:16].sum())


@pytest.mark.parametrize("game", ["realizable", "perfect-matching", "statistical-query", "model"])
def test_a_verifier_that_accepts_all_lets_through_lies_that_the_games_own_rejects(game):
    env = pettingzoo_env(game, honest=0, **SMALL.get(game, {}))
    env.action_space("prover").seed(0)
    assert min(trials(env, lambda _: env.action_space("prover").sample(), lambda _: 1, 30)) == -1


def test_the_counts_are_in_the_provers_own_cells():
    env = pettingzoo_env(
        "intervals", d=1, epsilon=0.3, samples=10**9, prover_samples=10**9, honest=1
    )
    env.reset(seed=0)
    env.step(env.action_space("prover").sample())
    _, _, table, seen = np.split(env.observe("verifier"), [39, 78, 158])
    assert seen == pytest.approx(table, abs=1e-4)


def test_the_verifier_sees_its_own_questions_and_may_reject_in_any_round():
    env = pettingzoo_env(two_rounds.GAME, honest=0)

    def follows(seen):
        return [seen[0], seen[2], 0]

    def checks(seen):
        claim, _, (shown, _) = np.split(seen, 3)
        return claim[int(shown)] - 0.5

    # The game's own code ends half of the trials after the first round.
    assert_rate(-np.array([*trials(env, follows, checks, 200)]), 1 / 2)
    assert_rate(-np.array([*trials(env, lambda _: [1, 0, 0], checks, 200)]), 1 / 8)
    assert not any(trials(env, follows, lambda seen: seen[-1] - 0.25, 20))


def test_a_malformed_message_is_never_accepted():
    game = replace(parts.find(COIN), honest=parts.FunctionProver(lambda *_: np.nan))
    env = pettingzoo_env(game, samples=20, honest=1)
    assert {*trials(env, lambda _: [0, 0], lambda _: 1, 3)} == {-1}


def test_a_copy_in_the_middle_of_an_episode_goes_on_alike():
    env = pettingzoo_env(LABELS, honest=1)
    env.reset(seed=0)
    other, action = copy.deepcopy(env), env.action_space("prover").sample()
    for each in (env, other):
        each.step(action)
    assert np.array_equal(env.observe("verifier"), other.observe("verifier"))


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
        ("interval-learner", {}, "sends nothing"),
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
