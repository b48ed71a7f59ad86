"""A user's game, with a script whose prover is stored as the way that it was made."""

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


class Off:
    def __init__(self, by):
        self.by = by

    def respond(self, population, prompt, rng):
        return Bias(np.full(prompt.trials, population.masses[1] + self.by))


def offsets(lies, rng):
    yield from (Off(by + rng.random() / 100) for by in (0.3, 0.101, 0.2))


def coin(name, size, epsilon, shape):
    return Categorical(name, [1 - shape[0], shape[0]])


GAME = parts.Game(
    name="coin",
    message=Bias,
    families=(parts.Family("coin", "any bias", coin, shape=(0.5,)),),
    verifiers=(parts.VerifierSpec("paper", "accepts within ε/2", CoinVerifier),),
    honest=parts.FunctionProver(honest),
    referee=lambda settings, population, heads: np.abs(heads - population.masses[1]),
    scripts=(parts.Script("off", "adds a number to the bias", offsets),),
)
