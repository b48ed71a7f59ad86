"""Train a prover and a verifier against each other in PettingZoo, each by plain REINFORCE."""

import numpy as np

from pacgym.envs import pettingzoo_env

CELLS, SAMPLES, NOISE = 6, 150, 0.3
env = pettingzoo_env("distribution", n=CELLS, samples=SAMPLES, population="uniform")


def episode(prover, verifier):
    """The prover's numbers are its action. The verifier's are a cut, and its sample's share."""
    env.reset()
    env.step(prover)
    claim, seen = np.split(env.observe("verifier"), 2)
    distance = abs(claim - seen).sum() / 2
    env.step(np.append(np.full(CELLS, verifier[1]), verifier[0] / 5 - distance))
    return env.rewards["prover"], env.rewards["verifier"], env.infos["verifier"]["honest"]


def train(rounds=40, batch=200):
    """Each round's share of lies that won, and of honest claims that failed."""
    rng, policies = np.random.default_rng(0), [np.zeros(CELLS + 1), np.array([0.2, -1.0])]
    env.reset(seed=0)
    for _ in range(rounds):
        noises = [rng.normal(0, NOISE, (batch, len(each))) for each in policies]
        tried = (policy + noise for policy, noise in zip(policies, noises, strict=True))
        *rewards, honest = np.array([*map(episode, *tried)]).T
        for policy, noise, reward in zip(policies, noises, rewards, strict=True):
            policy += 5 * (reward - reward.mean()) @ noise / batch
        yield rewards[0][honest == 0].mean(), abs(rewards[1][honest == 1].mean())


if __name__ == "__main__":
    for number, (wins, fails) in enumerate(train(), 1):
        print(f"Round {number}: lies win {wins:.0%}, and the honest prover fails {fails:.0%}.")
