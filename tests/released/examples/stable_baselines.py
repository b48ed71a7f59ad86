"""Train Stable-Baselines3's PPO as a malicious prover, and print its mean shaped reward."""

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

game = {"n": 10, "samples": 600, "population": "uniform", "reward": "shaped"}
env = make_vec_env("pacgym:pacgym/Distribution-v0", n_envs=8, seed=0, env_kwargs=game)
model = PPO("MlpPolicy", env, n_steps=32, learning_rate=2e-3, gamma=0, seed=0, device="cpu")
print("untrained:", evaluate_policy(model, env, 500, deterministic=False)[0])
model.learn(10_000)
print("trained:", evaluate_policy(model, env, 500, deterministic=False)[0])
