"""What other trainers use: `RecordAttacks` and `sb3_vec_env`."""

import csv
import re
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import two_rounds
from helpers import ROOT, assert_rate, assert_same_rate
from scipy import stats
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import pacgym
from pacgym import InputError, parts
from pacgym.envs import ProverVectorEnv, RecordAttacks, sb3_vec_env

ID = "pacgym/Distribution-v0"
GAME = {"n": 4, "population": "uniform", "samples": 60}
LIE = np.array([1, -1, 1, -1, -1], "f")


def rows(folder):
    return list(csv.DictReader(Path(folder, "metrics.csv").read_text().splitlines()))


def made_by_sb3():
    from stable_baselines3.common.env_util import make_vec_env

    return make_vec_env(ID, 4, env_kwargs=GAME)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make(ID, **GAME),
        lambda: gym.make_vec(ID, 4, **GAME),
        lambda: gym.make_vec(ID, 4, autoreset_mode="NEXT_STEP", **GAME),
        lambda: gym.make_vec(ID, 4, vectorization_mode="sync", **GAME),
        lambda: sb3_vec_env(ID, 4, **GAME),
        made_by_sb3,
    ],
)
def test_the_log_has_the_wins_that_the_rewards_show(make):
    env, rewards = RecordAttacks(make(), "log", every=100, frozen=True), []
    assert isinstance(env, RecordAttacks)
    env.reset()
    while len(rewards) < 240:
        if isinstance(env, gym.Env):
            rewards.append(env.step(LIE)[1])
            env.reset()
        else:
            _, reward, ended, *_ = env.step(np.tile(LIE, (4, 1)))
            rewards += reward[ended].tolist()
    env.close()
    env.close()
    bound = pacgym.budget("distribution", n=4, samples=60).soundness_bound
    assert [row["step"] for row in rows("log")] == ["100", "200", "240"]
    for row, part in zip(rows("log"), np.split(np.array(rewards), [100, 200]), strict=True):
        interval = stats.binomtest(int(part.sum()), len(part)).proportion_ci(0.99)
        expected = [len(part), part.sum(), part.mean(), *interval, part.mean(), 0.1, 0.05, bound]
        assert [*map(float, row.values())][1:] == pytest.approx(expected)
    events = EventAccumulator("log").Reload()
    for tag in ("attack/win_rate", "attack/high", "attack/delta", "attack/proven_bound"):
        drawn = [each.value for each in events.Scalars(tag)]
        assert drawn == pytest.approx([float(row[tag]) for row in rows("log")])


def test_there_is_no_interval_for_a_learner_or_shared_samples_and_no_bound_without_a_proof():
    grouped = gym.make_vec(ID, 4, group_size=2, threshold=1.0, **GAME)
    for env in (grouped, sb3_vec_env("distribution", 4, group_size=2)):
        with pytest.raises(InputError, match="not independent"):
            RecordAttacks(env, "log", frozen=True)
    env = RecordAttacks(grouped, "log", every=4)
    env.reset()
    env.step(np.tile(LIE, (4, 1)))
    (row,) = rows("log")
    assert row["wins"] == "4"
    assert row["attack/low"] == row["attack/high"] == row["attack/proven_bound"] == ""


@pacgym.batched
def one_coin(counts, rng):
    return np.full(len(counts), rng.random() < 0.5)


class OneCoin(parts.DistributionVerifier):
    def receive(self, message):
        return replace(super().receive(message), passed=np.array([self.rng.random() < 0.5]))


@pytest.mark.parametrize("make", [ProverVectorEnv, sb3_vec_env])
@pytest.mark.parametrize("verifier", [one_coin, OneCoin])
def test_a_coin_that_users_code_draws_once_a_call_decides_one_frozen_lane(make, verifier):
    env, lies = make("distribution", 200, verifier=verifier, **GAME), np.tile(LIE, (200, 1))
    env.seed(0) if make is sb3_vec_env else env.reset(seed=0)
    env.reset()
    env = RecordAttacks(env, "log", every=200, frozen=True)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(lies)
    env.reset()
    for _ in range(2):
        env.step(lies)
    assert len(rows("log")) == 2
    for row in rows("log"):
        assert_rate(np.arange(200) < int(row["wins"]), 0.5)


def test_episodes_that_end_early_do_not_crowd_the_first_row():
    env = RecordAttacks(ProverVectorEnv(two_rounds.GAME, 1000), "log", every=1000, frozen=True)
    seen = env.reset(seed=0)[0]
    for _ in range(2):
        seen = env.step(seen[:, [0, 2, 0]])[0]
    env.close()
    first, rest = rows("log")
    assert_rate(np.arange(1000) < int(first["wins"]), 0.5)
    assert (rest["wins"], rest["attack/high"]) == ("0", "")


def test_a_log_is_never_overwritten_and_only_envs_of_pacgym_are_taken():
    RecordAttacks(gym.make(ID), "log")
    with pytest.warns(UserWarning, match="holds a log already"):
        assert RecordAttacks(gym.make(ID), "log").folder == Path("log", "2")
    for env, folder, cause in (
        (gym.make("CartPole-v1"), "other", "env of pacgym"),
        (ID, "other", "not a str"),
        (gym.make(ID), "log/metrics.csv", "cannot write"),
    ):
        with pytest.raises(InputError, match=cause):
            RecordAttacks(env, folder)


def test_logging_imports_no_torch():
    code = (
        "import sys, gymnasium, pacgym.envs\n"
        f"pacgym.envs.RecordAttacks(gymnasium.make({ID!r}), 'log')\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("most", [1, 2])
def test_sb3_is_given_the_steps_of_the_vector_env(most):
    theirs = sb3_vec_env(two_rounds.GAME, 8, seed=3, max_episode_steps=most)
    ours = ProverVectorEnv(two_rounds.GAME, 8, max_episode_steps=most)
    seen = ours.reset(seed=3)[0]
    np.testing.assert_equal(theirs.reset(), seen)
    lengths = np.zeros(8)
    for _ in range(6):
        lengths += 1
        actions = seen[:, [0, 2, 0]]
        seen, reward, ended, cut, info = ours.step(actions)
        *step, infos = theirs.step(actions)
        np.testing.assert_equal(step, [seen, reward, ended | cut])
        for lane, own in enumerate(infos):
            assert own["TimeLimit.truncated"] == (cut & ~ended)[lane]
            assert own.get("is_success") == (bool(reward[lane]) if ended[lane] else None)
            if (ended | cut)[lane]:
                np.testing.assert_equal(own["terminal_observation"], info["final_obs"][lane])
                assert (own["episode"]["r"], own["episode"]["l"]) == (reward[lane], lengths[lane])
                lengths[lane] = 0


def test_sb3_sets_the_population_of_all_lanes_or_none():
    env = sb3_vec_env("distribution", 2, **GAME)
    env.set_options({"population": "zipf"})
    assert (env.reset() == gym.make(ID, n=4, population="zipf").reset()[0]).all()
    env.set_options([{"population": "zipf"}, {}])
    with pytest.raises(InputError, match="same options"):
        env.reset()


def test_the_stable_baselines_example_breaks_the_verifier_as_often_as_in_the_env(capsys):
    path = ROOT / "examples" / "stable_baselines.py"
    runpy.run_path(str(path))
    out = capsys.readouterr().out
    assert len(path.read_text().splitlines()) <= 25
    assert "Soundness is violated" in out
    assert_same_rate(*(np.arange(20_000) < 200 * float(r) for r in re.findall(r"([\d.]+)%", out)))
    first, *_, last, _ = (int(row["wins"]) for row in rows("runs/sb3"))
    assert last > 2 * first


def test_the_log_drops_the_bound_once_the_env_has_had_a_verifier_without_one():
    env = RecordAttacks(gym.make(ID, **GAME), "log", every=2)
    for verifier in ("paper", "paper", "coarse", "paper"):
        env.reset(options={"verifier": verifier})
        env.step(LIE)
    assert [row["attack/proven_bound"] != "" for row in rows("log")] == [True, False]
