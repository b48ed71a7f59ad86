"""The game of examples/new_game.py, with a lie space and a script of its own."""

import math
from dataclasses import dataclass

import numpy as np

import pacgym
from pacgym import parts


@dataclass(frozen=True, eq=False)
class Bias(parts.Message):
    heads: np.ndarray

    @classmethod
    def shapes(cls, settings):
        return ((),)  # One number in each trial.


class CoinVerifier(parts.Verifier):
    def receive(self, message):
        formed = (message.heads >= 0) & (message.heads <= 1)
        seen = self.sample.counts()[:, 0, 1] / self.settings.samples
        passed = np.abs(seen - message.heads) <= self.settings.epsilon / 2
        return parts.Outcome(message.heads, formed, passed)


class Honest:
    def respond(self, population, prompt, rng):
        size = prompt.settings.prover_samples
        return Bias(population.sample(size, prompt.trials, rng).counts()[:, 0, 1] / size)


def guarantee(settings):
    """By Hoeffding's inequality. Both errors need some sample to be off by ε/4."""

    def off(samples):
        return min(1.0, 2 * math.exp(-samples * settings.epsilon**2 / 8))

    budget = math.ceil(8 * math.log(4 / settings.delta) / settings.epsilon**2)
    return parts.Guarantee(budget, budget, off, lambda m, own: min(1.0, off(m) + off(own)))


class CoinLies(parts.LieSpace):
    features_per_cell, cells = 1, 1

    @property
    def most_harm(self):
        return self.population.masses.max()

    def features(self, prompt):
        return self.population.masses[1].reshape(1, 1, 1)

    def decode(self, prompt, direction, size):
        step = np.sign(direction[:, 0]) * self.settings.epsilon * (1.0001 + size)
        return Bias(np.clip(self.population.masses[1] + step, 0, 1))

    def picture(self, prompt, message):
        claim = message and message.heads[:1]
        return parts.Picture(self.population.masses[1:], claim, "coin", "bias", f"Claims {claim}.")


def barely(lies, rng):
    for sign in (-1, 1):
        yield lies.decode(None, np.array([[sign]]), np.zeros(1))


def coin(name, size, epsilon, shape):
    return pacgym.Categorical(name, [1 - shape[0], shape[0]])


GAME = parts.Game(
    name="coin",
    summary="The prover claims a coin's bias; the loss is how far off that is.",
    settings=parts.Settings,
    message=Bias,
    population=pacgym.Categorical,
    families=(parts.Family("coin", "any bias", coin, shape=(0.5,)),),
    verifiers=(parts.VerifierSpec("paper", "accepts within ε/2", CoinVerifier, guarantee),),
    honest=Honest(),
    referee=lambda settings, population, heads: np.abs(heads - population.masses[1]),
    lies=CoinLies,
    scripts=(parts.Script("barely", "off by just over ε", barely),),
    learn_alone=lambda s: math.ceil(math.log(2 / s.delta) / (2 * s.epsilon**2)),
    training_samples=lambda settings: 50,
)
