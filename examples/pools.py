"""Train Stable-Baselines3's PPO on the pool `generated`, and score it on `held-out`."""

import argparse

from stable_baselines3 import PPO

import pacgym
from pacgym.envs import sb3_vec_env

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=40_000, help="attempts to learn from")
parser.add_argument("--trials", type=int, default=500)
given = parser.parse_args()

game = {"n": 10, "population": "zipf", "attempts": 4}
env = sb3_vec_env("distribution", 128, verifier="generated", **game)
tuned = {"n_steps": 8, "batch_size": 256, "n_epochs": 4, "learning_rate": 2e-3}
model = PPO("MlpPolicy", env, **tuned, policy_kwargs={"log_std_init": -1}, seed=0, device="cpu")
model.learn(given.steps)

for pool in ("generated", "held-out"):
    few = {"trials": given.trials, "honest_trials": given.trials}
    report = pacgym.audit("distribution", verifier=pool, prover=pacgym.policy(model), **game, **few)
    print(f"On {pool} it wins {report.soundness.rate:.1%} of its trials.")
