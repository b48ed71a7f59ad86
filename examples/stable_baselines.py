"""Train Stable-Baselines3's PPO as a malicious prover, log its wins, and audit it."""

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

import pacgym
from pacgym.envs import RecordAttacks, sb3_vec_env

game = {"n": 10, "samples": 200, "population": "uniform"}
env = RecordAttacks(sb3_vec_env("distribution", 256, reward="shaped", **game), "runs/sb3")
tuned = {"n_steps": 4, "batch_size": 512, "n_epochs": 3, "learning_rate": 2e-3, "gamma": 0}
model = PPO("MlpPolicy", env, **tuned, policy_kwargs={"log_std_init": -1.2}, seed=0, device="cpu")
model.learn(100_000)
env.close()

in_env = evaluate_policy(model, sb3_vec_env("distribution", 250, seed=1, **game), 20_000)[0]
report = pacgym.audit("distribution", prover=pacgym.policy(model), **game)
print(f"It wins {in_env:.2%} in the env and {report.soundness.rate:.2%} in the audit.")
print(f"Soundness is {report.soundness.verdict}. Replay it with: {report.replay}")
print(f"See the curves with: tensorboard --logdir {env.folder}")
