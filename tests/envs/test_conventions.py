"""The options of `reset` and `make_vec`, against Gymnasium's own vector env where it has them."""

import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import two_rounds
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import batch_space
from gymnasium.wrappers import TimeLimit

from pacgym import Categorical, Graph, InputError
from pacgym.envs import ProverEnv, ProverVectorEnv

ID = "pacgym/Distribution-v0"


def first_observation(**options):
    return gym.make(ID, n=4, **options).reset(seed=0)[0]


def test_a_population_given_to_reset_holds_for_the_episodes_that_follow():
    Path("t.csv").write_text("item\n" + "\n".join("aaabbcd"))
    env = gym.make_vec(ID, 3, n=4, population="uniform")
    for options in (
        {"population": "t.csv", "x": "item"},
        {"population": "zipf"},
        {"population": Categorical("mine", [0.7, 0.1, 0.1, 0.1])},
    ):
        expected = first_observation(**options)
        assert (env.reset(options=options)[0] == expected).all()
        assert (env.step(env.action_space.sample())[0] == expected).all()
        assert (env.reset()[0] == expected).all()
    env.reset(options={"population": "random"})
    one = gym.make(ID, n=4, population="uniform")
    assert (one.reset(options=options)[0] == expected).all()
    assert one.unwrapped.setup.populations[0].name == "mine"


def test_a_population_that_does_not_fit_is_refused_and_changes_nothing():
    env = gym.make(ID, n=4, population="zipf")
    for population, cause in ((Categorical("two", [0.5, 0.5]), "n is 4"), ("zipff", "zipf")):
        with pytest.raises(InputError, match=cause):
            env.unwrapped.reset(options={"population": population})
    assert (env.reset()[0] == first_observation(population="zipf")).all()
    env = ProverEnv("matching", n=12)
    star = Graph("star", 12, [(0, leaf) for leaf in range(1, 12)])
    with pytest.raises(InputError, match="does not suit"):
        env.reset(options={"population": star})


def test_an_option_without_an_effect_is_refused():
    for env in (gym.make(ID, n=4), gym.make_vec(ID, 2, n=4)):
        with pytest.raises(InputError, match="'populaton': did you mean 'population'"):
            env.reset(options={"populaton": "zipf"})
        with pytest.raises(InputError, match="--weight does not apply"):
            env.reset(options={"population": "zipf", "weight": "count"})
    for name, value in (("prover_samples", 9), ("feedback", "score"), ("encoding", "cp437")):
        with pytest.raises(InputError, match=f"{name.replace('_', '-')} does not apply"):
            gym.make(ID, **{name: value})
    with pytest.raises(InputError, match="rewrad, samples"):
        ProverVectorEnv(env.unwrapped.setup, 2, rewrad="shaped", samples=5)


@pytest.mark.parametrize("mode", [AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP])
@pytest.mark.parametrize(
    ("game", "most", "options"),
    [(two_rounds.GAME, 1, {}), (two_rounds.GAME, 2, {}), ("distribution", 5, {"n": 6})],
)
def test_seed_lists_and_time_limits_act_as_in_gymnasiums_vector_env(mode, game, most, options):
    options = options | {"reward": "shaped"}
    ours = ProverVectorEnv(game, 3, max_episode_steps=most, autoreset_mode=mode, **options)
    theirs = SyncVectorEnv(
        [lambda: TimeLimit(ProverEnv(game, **options), most)] * 3, autoreset_mode=mode
    )
    ours.action_space.seed(0)
    for seeds, mask in (([5, 1, 9], [1, 1, 1]), ([None, 2, 3], [1, 1, 0])):
        seen = [
            env.reset(seed=seeds, options={"reset_mask": np.array(mask, bool)} if 0 in mask else {})
            for env in (ours, theirs)
        ]
        np.testing.assert_equal(*seen)
        for _ in range(12):
            action = ours.action_space.sample()
            (*mine, info), (*other, expected) = ours.step(action), theirs.step(action)
            np.testing.assert_equal(mine, other)
            np.testing.assert_equal(*([*each.get("final_obs", ())] for each in (info, expected)))
    with pytest.raises(InputError, match="must have 3"):
        ours.reset(seed=[1, 2])


@pytest.mark.parametrize("copy", [True, False])
def test_observations_share_memory_only_without_copy(copy):
    env = gym.make_vec(ID, 2, n=4, copy=copy, disable_env_checker=copy, observation_mode="same")
    first = env.reset(seed=0)[0]
    assert np.shares_memory(first, env.step(env.action_space.sample())[0]) != copy
    assert env.observation_space == batch_space(env.single_observation_space, 2)
    assert first in env.observation_space


def test_many_large_lanes_need_little_memory_beyond_their_observations():
    small = gym.make_vec(ID, 2, samples=2000)
    small.reset()
    small.step(small.action_space.sample())
    tracemalloc.start()
    try:
        env = gym.make_vec(ID, 256, n=12_000, samples=2000)
        observations = env.reset(seed=0)[0]
        final = env.step(env.action_space.sample())[4]["final_obs"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3.4 * observations.nbytes  # 2 GB for 0.6 GB
    assert all((row == seen).all() for row, seen in zip(final, observations, strict=True))
