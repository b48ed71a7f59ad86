"""Steps a second of the envs, as other trainers use them. Run: python benchmarks/envs.py

Each pair takes turns in one process and is timed by CPU time, so the ratios hold on a busy machine.
"""

import statistics
import time
from collections.abc import Callable

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecEnv

from pacgym.core.registry import GAMES
from pacgym.envs import sb3_vec_env

ID = "pacgym/Distribution-v0"
TURNS = 9
Play = Callable[[], int]
"""Plays some steps, and says how many."""


def stepping(name: str, steps: int) -> Play:
    """One env from `gym.make`, with its resets, on random actions that are drawn beforehand."""
    env = gym.make(name)
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(steps)]

    def play() -> int:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
        return steps

    return play


def stepping_lanes(env: gym.vector.VectorEnv, steps: int) -> float:
    """The seconds that a step takes. Each has new random actions, so that no lie comes twice."""
    actions = [env.action_space.sample() for _ in range(steps)]
    start = time.process_time()
    for action in actions:
        env.step(action)
    return (time.process_time() - start) / steps


def against_cartpole(lanes: int = 64) -> None:
    """How many times as long a step of each game's vector env takes as one of CartPole's."""
    cartpole = gym.make_vec("CartPole-v1", lanes, "vector_entry_point")
    cartpole.reset(seed=0)
    for game in GAMES.values():
        env = gym.make_vec(game.env_id, lanes, samples="cut")
        env.reset(seed=0)
        env.action_space.seed(0)
        stepping_lanes(env, 6)
        ratios = [stepping_lanes(env, 12) / stepping_lanes(cartpole, 500) for _ in range(TURNS)]
        median, spread = statistics.median(ratios), f"({min(ratios):.0f}–{max(ratios):.0f})"
        print(f"{game.name:32} {median:9.0f} {spread} times CartPole's step, on {lanes} lanes")
    print()


def collecting(env: VecEnv) -> Play:
    """PPO's own rollouts, with its network's moves and its buffer, but with no update."""
    model = PPO("MlpPolicy", env, n_steps=2048 // env.num_envs, seed=0, device="cpu")
    callback = model._setup_learn(10**9)[1]

    def play() -> int:
        model.collect_rollouts(env, callback, model.rollout_buffer, model.n_steps)
        return model.n_steps * env.num_envs

    return play


def race(plays: dict[str, Play]) -> None:
    rates: dict[str, list[float]] = {name: [] for name in plays}
    for play in plays.values():
        play()
    for _ in range(TURNS):
        for name, play in plays.items():
            start = time.process_time()
            rates[name].append(play() / (time.process_time() - start))
    for name, own in rates.items():
        print(f"{name:32} {statistics.median(own):9,.0f} steps a second")
    ratios = [first / second for first, second in zip(*rates.values(), strict=True)]
    print(f"{'ratio':32} {statistics.median(ratios):9.1f} ({min(ratios):.1f}–{max(ratios):.1f})\n")


if __name__ == "__main__":
    against_cartpole()
    race({"CartPole": stepping("CartPole-v1", 20_000), "Distribution, n = 100": stepping(ID, 2000)})
    for lanes in (8, 256):
        native, usual = sb3_vec_env(ID, lanes), make_vec_env(ID, lanes)
        race(
            {
                f"sb3_vec_env, {lanes} lanes": collecting(native),
                f"make_vec_env, {lanes} lanes": collecting(usual),
            }
        )
