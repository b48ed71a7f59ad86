"""The harm of a message, found without putting it to the verifier's test."""

import numpy as np

from pacgym.arrays import Floats
from pacgym.core.message import Message
from pacgym.core.play import Result, draw, play
from pacgym.core.roles import FixedProver, Prover
from pacgym.core.setup import Setup
from pacgym.populations.base import Population


class Referee:
    """Runs the public part of the verifier on the prover's behalf, on a sample of its own."""

    def __init__(self, setup: Setup, population: Population) -> None:
        self._setup, self._population = setup.trusting(), population

    def play(self, prover: Prover, trials: int) -> Result:
        """Each of the trials has the same sample, and so has every call."""
        rng = np.random.default_rng(0)
        sample = draw(self._setup, self._population, 1, rng).shared(np.zeros(trials, np.int64))
        return play(self._setup, self._population, prover, sample, rng)

    def harm(self, message: Message) -> Floats:
        """The excess loss of each row if it is accepted, and -∞ if it leads to no hypothesis."""
        result = self.play(FixedProver(message), message.rows)
        return np.where(result.formed, result.excess, -np.inf)
