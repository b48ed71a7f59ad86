"""The harm of a message, found without putting it to the verifier's test."""

import numpy as np

from pacgym.arrays import Floats
from pacgym.core.match import Result
from pacgym.core.roles import Prover
from pacgym.core.setup import Setup
from pacgym.populations.base import Population
from pacgym.threats.play import draw, play


class Referee:
    """Runs the public part of the verifier on the prover's behalf, on a sample of its own."""

    def __init__(self, setup: Setup, population: Population) -> None:
        self._setup = setup.trusting()
        self._population = population

    def play(self, prover: Prover, trials: int, seed: int = 0, draws: int = 1) -> Result:
        """The trials take turns on so many samples, which the seed fixes."""
        rng = np.random.default_rng(seed)
        sample = draw(self._setup, self._population, draws, rng).shared(np.arange(trials) % draws)
        return play(self._setup, self._population, prover, sample, rng)

    def harm(self, prover: Prover, trials: int, seed: int = 0, draws: int = 1) -> Floats:
        """The excess loss of each trial if it is accepted, and -∞ if it leads to no hypothesis."""
        result = self.play(prover, trials, seed, draws)
        return np.where(result.formed, result.excess, -np.inf)
