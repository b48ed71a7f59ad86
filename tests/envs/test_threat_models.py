import copy
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import SMALL, assert_rate

import pacgym
from pacgym.core.registry import GAMES

THREATS = {
    "attempts": {"attempts": 3},
    "score": {"attempts": 2, "feedback": "score"},
    "own sample": {"attacker_samples": 40},
    "random": {"population": "random"},
    "raw": {"action": "raw"},
    "all": {"attempts": 2, "attacker_samples": 40, "population": "random", "action": "raw"},
}
REFUSED = {
    ("perfect-matching", "own sample"): "cannot take --attacker-samples",
    ("perfect-matching", "all"): "cannot take --attacker-samples",
    ("model", "own sample"): "cannot take --attacker-samples",
    ("model", "all"): "cannot take --attacker-samples",
    ("interval-learner", "score"): "no statistic",
}
REFUSED |= {
    (game, threat): "the cheat chooses the population"
    for game in ("coverage", "significance")
    for threat in THREATS.keys() - {"raw"}
}


def env(game="distribution", **options):
    return gym.make(GAMES[game].env_id, **SMALL.get(game, {}) | options).unwrapped


@pytest.mark.parametrize("threat", THREATS)
@pytest.mark.parametrize("game", GAMES)
def test_both_checkers_pass_under_each_threat_that_a_game_allows(game, threat):
    from stable_baselines3.common import env_checker

    def check():
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            made = env(game, samples=200, **THREATS[threat])
            check_env(made, skip_render_check=True)
            env_checker.check_env(made)
        return made

    if (game, threat) in REFUSED:
        with pytest.raises(pacgym.InputError, match=REFUSED[game, threat]):
            check()
        return
    lanes = pacgym.envs.ProverVectorEnv(check().setup, 4, reward="shaped", render_mode="ansi")
    lanes.action_space.seed(0)
    lanes.reset(seed=0)
    for _ in range(lanes.setup.rounds):
        seen, reward, *_ = lanes.step(lanes.action_space.sample())
        assert seen in lanes.observation_space
        assert np.isfinite(reward).all()
    assert len(lanes.render()) == 4


def lie(cells, size):
    return np.append((-1.0) ** np.arange(cells), size).astype("f")


def test_a_harmless_lie_that_passes_goes_on_and_a_harmful_one_wins_at_once():
    made = env(samples=50, threshold=1e6, attempts=5, population="uniform")
    made.reset(seed=0)
    assert made.step(lie(12, -0.5))[1:] == (0.0, False, False, {})
    _, reward, over, _, info = made.step(lie(12, 0.25))
    assert (reward, over, info["is_success"]) == (1.0, True, True)
    assert info["excess_loss"] == pytest.approx(0.1)


def test_lanes_end_one_by_one_at_the_rate_of_their_attempts():
    """A lie that is sent again meets the same sample, so it wins at once or never."""
    options = {"n": 12, "samples": 60, "population": "uniform"}
    once = gym.make_vec("pacgym/Distribution-v0", 20_000, **options)
    once.reset(seed=0)
    chance = once.step(np.tile(lie(12, -1), (20_000, 1)))[1].mean()
    lanes = gym.make_vec("pacgym/Distribution-v0", 500, attempts=3, **options)
    lanes.reset(seed=1)
    steps = [lanes.step(np.tile(lie(12, 0.25), (500, 1))) for _ in range(3)]
    lost = steps[0][1] == 0
    assert_rate(~lost, chance)
    assert np.array_equal(steps[0][2], ~lost)
    assert not steps[1][2][lost].any()
    assert steps[2][2][lost].all()
    assert not steps[2][1][lost].any()


@pytest.mark.parametrize(("feedback", "sights"), [("verdict", {2}), ("score", range(20, 31))])
def test_under_verdicts_a_prover_sees_only_yes_or_no(feedback, sights):
    made, seen = (
        env(samples=300, threshold=0.007, attempts=2, feedback=feedback, population="uniform"),
        set(),
    )
    for seed in range(30):
        made.reset(seed=seed)
        observation, reward, _, _, info = made.step(lie(12, -0.4))
        seen.add(observation.tobytes())
        assert (reward, info) == (0, {})
    assert len(seen) in sights


def test_a_copy_made_between_attempts_goes_on_as_the_env_does():
    made = env(samples=200, attempts=3, attacker_samples=50, population="random")
    made.reset(seed=0)
    made.step(lie(12, -0.9))
    other = copy.deepcopy(made)
    assert np.array_equal(other.step(lie(12, -0.8))[0], made.step(lie(12, -0.8))[0])


def test_a_random_population_is_new_in_each_episode_and_can_be_chosen_at_reset():
    made = env(samples=50, population="uniform")
    assert len({made.reset(seed=seed)[0].tobytes() for seed in range(20)}) == 1
    made.reset(options={"population": "random"})
    assert len({made.reset(seed=seed)[0].tobytes() for seed in range(40)}) > 20


def test_a_raw_action_is_the_message():
    made = env(n=4, samples=50, threshold=1e6, action="raw", population="uniform")
    assert made.action_space.shape == (4,)
    for claim in ([0.25] * 4, [0.3, 0.2, 0.25, 0.25], [0.7, 0.3, 0, 0]):
        made.reset(seed=0)
        info = made.step(2 * np.array(claim) - 1)[4]
        assert info["excess_loss"] == pytest.approx(np.abs(np.array(claim) - 0.25).sum() / 2)
