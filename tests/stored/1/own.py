"""The users' code that the stored samples name."""

import numpy as np

import pacgym


def network(observations, actions):
    from torch import nn

    return nn.Linear(observations, actions)


def _act(observation):
    return np.append(np.sign(observation[:6] - observation[:6].mean()), 0)


policy = pacgym.policy(_act)


def similar(claimed, sample):
    return abs((claimed["town"] == "Ayr").mean() - (sample["town"] == "Ayr").mean()) < 0.08


def accurate(y_true, y_score, level, rows):
    wrong = (y_score >= 0.5) != y_true
    return wrong[(rows["town"] != "Ayr").to_numpy()].sum() <= (level + 0.03) * len(rows) * 0.6
