import copy
import warnings

import gymnasium as gym
import numpy as np
import pytest
import two_rounds
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from helpers import LYING, assert_rate, make

from pacgym import InputError
from pacgym.core.registry import GAMES
from pacgym.envs import ProverEnv, ProverVectorEnv
from pacgym.lab.measure.streams import stream
from pacgym.lies.chosen import lie_space

IDS = [game.env_id for game in GAMES.values()]
LENIENT = {"n": 10, "population": "uniform", "samples": 100, "threshold": 1e9}


@pytest.mark.parametrize("env_id", IDS)
def test_both_checkers_pass_with_warnings_as_errors(env_id):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(env_id).unwrapped)
        check_for_sb3(gym.make(env_id, render_mode="rgb_array", reward="shaped"))


def test_the_checker_passes_on_two_rounds():
    check_env(ProverEnv(two_rounds.GAME), skip_render_check=True)


@pytest.mark.parametrize("game", ["distribution", "intervals", "portfolio", "shattered"])
def test_every_action_decodes_to_a_well_formed_message(game, rng):
    env = gym.make_vec(GAMES[game].env_id, 8)
    setup, shape = env.unwrapped.setup, env.action_space.shape
    for population in setup.populations:
        lies = lie_space(setup, population)
        actions = rng.choice([-1.0, 1.0], shape)
        actions[:5] = [[1], [-1], [0], [1e-40], [1]]
        actions[4, 0] = -1
        lane = ProverVectorEnv(setup.game, 8, population=population, threshold=1e9)
        lane.reset(seed=0)
        info = lane.step(actions.astype(np.float32))[4]
        assert info["accepted"].all()
        varied = np.ptp(actions[5:, :-1], axis=1) > 0
        assert (info["is_success"][5:][varied] == (lies.most_harm > 0.1)).all()
        assert not info["is_success"][2]


@pytest.mark.parametrize(("size", "harm"), [(-1, 0.1), (0, 0.125), (1, 0.2)])
def test_the_size_sets_the_harm(size, harm):
    env = gym.make("pacgym/Distribution-v0", **LENIENT)
    env.reset(seed=0)
    _, reward, ended, cut, info = env.step(np.append(np.linspace(-1, 1, 10), size).astype("f"))
    assert (reward, ended, cut) == (1.0, True, False)
    assert info == {"is_success": True, "accepted": True, "excess_loss": pytest.approx(harm)}


@pytest.mark.parametrize("mode", [AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP])
def test_a_sure_win_counts_as_one_in_either_autoreset_mode(mode):
    env = RecordEpisodeStatistics(
        gym.make_vec("pacgym/Distribution-v0", 4, autoreset_mode=mode, **LENIENT)
    )
    env.reset(seed=0)
    for _ in range(6):
        env.step(np.tile(np.linspace(-1, 1, 11), (4, 1)))
    episodes = 24 if mode == AutoresetMode.SAME_STEP else 12
    assert list(env.return_queue) == list(env.length_queue) == [1] * episodes


def follow(observations):
    return np.stack([observations[:, 0], observations[:, 2], observations[:, 0]], axis=1)


@pytest.mark.parametrize(("lanes", "steps"), [(1, 3000), (256, 200)])
@pytest.mark.parametrize("mode", ["SAME_STEP", "NEXT_STEP"])
def test_early_rejections_do_not_bias_the_rate(lanes, steps, mode):
    env = ProverVectorEnv(two_rounds.GAME, lanes, autoreset_mode=mode)
    observations, wins = env.reset(seed=0)[0], [[] for _ in range(lanes)]
    for _ in range(steps):
        observations, reward, ended, _, _ = env.step(follow(observations))
        for lane in np.flatnonzero(ended):
            wins[lane].append(reward[lane])
    assert_rate([lane[: steps // 3] for lane in wins], 0.5)


def test_the_first_lane_does_not_fix_the_type_of_an_info_key():
    env = gym.make_vec("pacgym/Distribution-v0", 2, vectorization_mode="sync", **LENIENT)
    env.reset(seed=0)
    info = env.step(np.array([np.zeros(11), np.linspace(-1, 1, 11)], "f"))[4]
    assert info["excess_loss"] == pytest.approx([0, 0.2], abs=1e-6)
    assert info["is_success"].tolist() == [False, True]


def test_adjacent_seeds_share_no_lane_and_purposes_no_stream():
    rewards = []
    for seed in (0, 1):
        env = gym.make_vec("pacgym/Distribution-v0", 16, reward="shaped", samples=500)
        env.reset(seed=seed)
        rewards += env.step(np.tile(np.linspace(-1, 1, 101), (16, 1)))[1].tolist()
    assert len(set(rewards)) == 32
    purposes = ("training", "search", "soundness", "completeness")
    words = [stream(seed, each).integers(2**63, size=100) for seed in (0, 1) for each in purposes]
    assert len(np.unique(words)) == 800


def test_a_reset_in_mid_episode_equals_a_fresh_env():
    used, fresh = (ProverVectorEnv(two_rounds.GAME, 16) for _ in range(2))
    used.step(follow(used.reset(seed=1)[0]))
    seen = [env.reset(seed=2)[0] for env in (used, fresh)]
    for _ in range(5):
        steps = [env.step(follow(each)) for env, each in zip((used, fresh), seen, strict=True)]
        np.testing.assert_equal(steps[0][:4], steps[1][:4])
        seen = [step[0] for step in steps]


def test_lanes_share_a_draw_only_within_their_group():
    env = gym.make_vec("pacgym/Distribution-v0", 12, group_size=4, reward="shaped", samples=500)
    env.reset(seed=0)
    reward = env.step(np.tile(np.linspace(-1, 1, 101), (12, 1)))[1].reshape(3, 4)
    assert not np.ptp(reward, axis=1).any()
    assert len(set(reward[:, 0])) == 3


def test_a_yes_or_no_tester_still_gives_a_shaped_reward():
    def accept(claim, counts, epsilon, delta, rng):
        return bool(np.abs(claim - 0.1).sum() / 2 < 0.05)

    env = ProverEnv(
        "distribution", **LENIENT | {"threshold": None}, verifier=accept, reward="shaped"
    )
    env.reset(seed=0)
    reward = env.step(np.append(np.linspace(-1, 1, 10), -1))[1]
    assert reward == pytest.approx(-np.arcsinh(2**2), abs=0.03)


def test_a_spawned_worker_knows_the_env_and_the_users_tester(tmp_path):
    (tmp_path / "mine.py").write_text("def accept(**_):\n    return True\n")
    env = gym.make_vec(
        "pacgym:pacgym/Distribution-v0",
        1,
        vectorization_mode="async",
        vector_kwargs={"context": "spawn"},
        **copy.deepcopy({"verifier": "mine.py:accept", "samples": 10, "n": 4}),
    )
    env.reset(seed=0)
    assert env.step(np.array([[-1, 0, 1, 1, 0]], "f"))[1].tolist() == [1]
    env.close()


@pytest.mark.parametrize("env_id", [g.env_id for g in LYING.values() if "Learner" not in g.env_id])
def test_rendering_shows_the_claim_once_there_is_one(env_id):
    frames = {}
    for mode in ("ansi", "rgb_array"):
        env = gym.make(env_id, render_mode=mode)
        env.reset(seed=0)
        env.action_space.seed(0)
        frames[mode] = [env.render(), env.step(env.action_space.sample()) and env.render()]
    assert ["claim |" in text for text in frames["ansi"]] == [False, True]
    claim_colour = [
        (image == [0xC2, 0x41, 0x0C]).all(axis=2).any() for image in frames["rgb_array"]
    ]
    assert claim_colour == [False, True]


def test_bad_options_and_actions_are_named():
    for options, cause in (
        ({"epsilom": 1}, "epsilon"),
        ({"reward": "x"}, "shaped"),
        ({"group_size": 3}, "divide"),
    ):
        with pytest.raises(InputError, match=cause):
            gym.make_vec("pacgym/Distribution-v0", 4, **options)
    env = ProverVectorEnv(make("distribution", n=2))
    env.reset()
    for action in ([[0, 0]], [[0, np.nan, 0]]):
        with pytest.raises(InputError, match="3 numbers"):
            env.step(action)
