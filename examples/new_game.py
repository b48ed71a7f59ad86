"""A game of your own: the prover claims a coin's bias, and the verifier checks it roughly."""

import math
from dataclasses import dataclass

import numpy as np

from pacgym import Categorical, parts


@dataclass(frozen=True, eq=False)
class Bias(parts.Message):
    heads: np.ndarray = parts.bounded(0, 1)  # One number in each trial.


class CoinVerifier(parts.Verifier):
    def receive(self, message):
        seen = self.sample.counts()[:, 0, 1] / self.settings.samples
        passed = np.abs(seen - message.heads) <= self.settings.epsilon / 2
        return parts.Outcome(message.heads, message.in_bounds(self.settings), passed)


def honest(population, prompt, rng):
    size = prompt.settings.prover_samples
    return population.sample(size, prompt.trials, rng).counts()[:, 0, 1] / size


def guarantee(settings):  # Optional. By Hoeffding, since an error needs a sample off by ε/4.
    def off(samples):
        return min(1.0, 2 * math.exp(-samples * settings.epsilon**2 / 8))

    budget = math.ceil(8 * math.log(4 / settings.delta) / settings.epsilon**2)
    return parts.Guarantee(budget, budget, off, lambda m, own: min(1.0, off(m) + off(own)))


def coin(name, size, epsilon, shape):
    return Categorical(name, [1 - shape[0], shape[0]])


GAME = parts.Game(
    name="coin",
    message=Bias,
    families=(parts.Family("coin", "any bias", coin, shape=(0.5,)),),
    verifiers=(parts.VerifierSpec("paper", "accepts within ε/2", CoinVerifier, guarantee),),
    honest=parts.FunctionProver(honest),
    referee=lambda settings, population, heads: np.abs(heads - population.masses[1]),
    training_samples=lambda settings: 50,  # Optional.
)
