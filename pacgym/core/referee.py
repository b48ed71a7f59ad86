"""The harm of a message, found without putting it to the verifier's test."""

from dataclasses import dataclass

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.lies import JUST_OVER, LieSpace, ScalableLies
from pacgym.core.message import Message
from pacgym.core.play import Result, draw, play
from pacgym.core.roles import FixedProver, Prompt, Prover
from pacgym.core.setup import Setup
from pacgym.populations.base import Population

# About the deviation of a test's margin, for a lie that passes now and then.
_MARGIN_NOISE = 0.7


class Referee:
    """Runs the public part of the verifier on the prover's behalf, on a sample of its own."""

    def __init__(self, setup: Setup, population: Population) -> None:
        self._setup, self._population = setup.trusting(), population

    def play(self, prover: Prover, trials: int, seed: int = 0, draws: int = 1) -> Result:
        """The trials take turns on so many samples, which the seed fixes."""
        rng = np.random.default_rng(seed)
        sample = draw(self._setup, self._population, draws, rng).shared(np.arange(trials) % draws)
        return play(self._setup, self._population, prover, sample, rng)

    def harm(self, prover: Prover, trials: int, seed: int = 0, draws: int = 1) -> Floats:
        """The excess loss of each trial if it is accepted, and -∞ if it leads to no hypothesis."""
        result = self.play(prover, trials, seed, draws)
        return np.where(result.formed & ~np.isnan(result.excess), result.excess, -np.inf)


@dataclass(frozen=True)
class _OneLie:
    """Tells the same arbitrary lie in every trial."""

    lies: LieSpace
    size: float

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        rows = prompt.trials if prompt.data else 1
        direction = rng.uniform(-1, 1, (1, self.lies.cells)).repeat(rows, axis=0)
        return self.lies.decode(prompt, direction, np.full(rows, self.size))


def _draws(cells: int) -> int:
    return int(np.clip(2**18 // cells, 4, 32))


def _surprises(setup: Setup, population: Population, size: float, draws: int) -> Floats:
    """On each of some samples, how far one lie's harm is from what the message alone says."""
    lies = setup.lies(population)
    result = Referee(setup, population).play(_OneLie(lies, size), draws, 0, draws)
    if result.prompt.data or not result.formed.all():
        return np.zeros(draws)
    said = lies.harm(result.message) if isinstance(lies, ScalableLies) else result.excess[0]
    return np.nan_to_num(result.excess - said, posinf=0, neginf=0)


def harm_noise(setup: Setup) -> float:
    """About how much a lie's harm varies with the verifier's sample; 0 if the message decides it.

    It is measured, so that a user's verifier need not say that it blends. It serves games of one
    message whose lies have a size.
    """
    if setup.rounds > 1 or not issubclass(setup.game.lies or ScalableLies, ScalableLies):
        return 0.0
    cells = setup.lies(setup.populations[0]).cells if setup.populations else 1
    tries = [(each, size) for each in setup.populations[:4] for size in (0.5, 0.0)]
    tries = tries[: max(1, 2**17 // (cells * setup.trial_cost**2))]
    if not any(np.abs(_surprises(setup, *each, 4)).max() > JUST_OVER for each in tries):
        return 0.0
    variance = np.mean([_surprises(setup, *each, _draws(cells)).var() for each in tries])
    return max(float(np.sqrt(variance)), setup.settings.epsilon / 200)


def margin_to_win(setup: Setup, result: Result, margin: Floats) -> Floats:
    """Where harm depends on the sample, a lie needs luck twice, and the further miss counts.

    As with the test's margin, a win is at most 1.
    """
    if not (noise := setup.harm_noise):
        return margin
    short = 1 + _MARGIN_NOISE * (setup.settings.epsilon - result.excess) / noise
    return np.fmax(margin, short)


def dilution(setup: Setup) -> float:
    """How many times as large a just harmful claim must be, to do harm on half of the samples."""
    found = []
    for population in setup.populations[:4] if setup.harm_noise else ():
        lies, referee = setup.lies(population), Referee(setup, population)
        if not isinstance(lies, ScalableLies):
            break
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (1, lies.cells))
        lie, draws = lies.decode(lies.prompt, signs, np.zeros(1)), _draws(lies.cells)
        for multiple in np.geomspace(1, 8, 43):
            prover = FixedProver(lies.scale(lie, np.array([multiple])))
            if np.median(referee.harm(prover, draws, 0, draws)) > setup.settings.epsilon:
                found.append(float(multiple))
                break
    return min(found, default=1.0)
