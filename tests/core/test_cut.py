"""The verifier that training plays by default is complete, and can be cheated."""

import json
import warnings
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import LYING, make, run, warned
from scipy import stats

import pacgym
from pacgym.cli import main
from pacgym.core.configure import setup_of


def default(game, **options):
    return setup_of(game, options | {"samples": "cut"})


def most_failures(setup, rng, trials=3000):
    alone = (replace(setup, populations=(each,)) for each in setup.populations)
    return max(run(each, setup.game.honest, trials, rng).failed.mean() for each in alone)


@pytest.mark.parametrize("game", [name for name in LYING if name != "interval-learner"])
def test_the_honest_prover_fails_at_most_delta_with_fewer_samples(game, rng):
    setup = default(game)
    assert setup.samples <= make(game).samples / 2
    assert most_failures(setup, rng) <= 0.05


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("intervals", {"d": 1, "delta": 0.01}),
        ("model", {"threshold": 0.05}),
        ("distribution", {"n": 4, "epsilon": 0.3}),
    ],
)
def test_so_it_does_under_other_options(game, options, rng):
    setup = default(game, **options)
    assert setup.samples < make(game, **options).samples
    assert setup.settings.threshold == options.get("threshold", setup.settings.threshold)
    assert most_failures(setup, rng, 10_000) <= setup.settings.delta


@pytest.mark.parametrize(
    ("game", "options"), [("dataset", {}), ("model", {"y": "label", "predictions": "score"})]
)
def test_so_it_does_on_a_users_table(game, options, rng):
    table = pd.DataFrame({"score": [0.1, 0.4, 0.6, 0.9] * 5, "label": [0, 1, 0, 1, 1] * 4})
    assert most_failures(default(game, population=table, **options), rng) <= 0.05


def test_where_the_two_errors_are_one_event_the_samples_are_only_cut(rng):
    """On a continuous population, the tightest fit's loss is the sum of two of m + 1 spacings."""
    setup = default("interval-learner", population="continuous")
    assert setup.samples == 30
    assert 0.05 < most_failures(setup, rng) < 1.2 * stats.binom.cdf(1, 30, 0.1)


def test_a_delta_that_is_too_small_to_measure_keeps_the_proven_budget():
    assert default("model", delta=1e-9).completeness_bound <= 1e-9


def test_training_meets_that_verifier_and_a_lie_still_beats_it():
    result = pacgym.train("model", steps=32, trials=1000, honest_trials=4000)
    assert (result.completeness.verdict, result.soundness.verdict) == ("held", "violated")
    assert warned(result, "its threshold is set")


def test_commands_envs_and_policies_meet_the_same_verifier(capsys):
    game = {"samples": "cut", "population": "uniform", "n": 4, "epsilon": 0.3}
    with warnings.catch_warnings(action="error"):
        env = gym.make("pacgym/Distribution-v0", **game).unwrapped
    prover = pacgym.policy(lambda _: np.array([1, -1, 1, -1, -1]), **game)
    report = pacgym.audit("distribution", prover=prover, trials=200, seed=5, **game)
    main(["budget", "distribution", "--json", *(f"--{k}={v}" for k, v in game.items())])
    assert env.setup.record() == report.settings == json.loads(capsys.readouterr().out)["settings"]
    assert env.setup.samples == round(2 * 4**0.5 / 0.3**2)
    with pytest.raises(pacgym.InputError, match="the policy was given samples=44"):
        pacgym.audit("distribution", prover=prover, **game | {"samples": 45})


def test_a_check_with_no_threshold_gets_samples_until_it_is_complete():
    """On a fair coin, the share of heads is within 0.05 of a half in 95% of samples of 384."""

    def check(claim, counts):
        return abs(counts[0] / counts.sum() - claim[0]) <= 0.05

    setup = default("distribution", n=2, population="uniform", verifier=check, prover_samples=10**9)
    assert 384 <= setup.samples <= 384 * 2.25
    with pytest.raises(pacgym.InputError, match="--max-calls does not apply"):
        pacgym.audit("distribution", verifier=check, samples="cut", max_calls=1000)


def test_an_env_at_a_proven_budget_says_once_that_no_policy_can_win():
    with pytest.warns(UserWarning, match="no policy can win more than δ = 0.0321") as said:
        gym.make_vec("pacgym/Realizable-v0", 3, "sync", delta=0.0321).reset()
    assert len(said) == 1


def test_a_variant_of_a_game_does_not_change_what_the_game_itself_is_cut_to():
    usual, options = pacgym.parts.find("distribution"), {"n": 4, "epsilon": 0.3}
    before = default(usual, **options).settings
    careless = pacgym.parts.FunctionProver(lambda truth, *_: 0.8 * truth.masses + [0.2, 0, 0, 0])
    assert default(replace(usual, honest=careless), **options).settings != before
    assert default(usual, **options).settings == before
