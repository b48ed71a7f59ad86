"""Where a lie's harm depends on the verifier's sample: by how much, as the referee measures it."""

from collections.abc import Callable
from functools import wraps

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.lies import JUST_OVER, ScalableLies
from pacgym.core.match import Result
from pacgym.core.message import Message
from pacgym.core.roles import FixedProver, FunctionProver, Prompt
from pacgym.core.setup import Setup
from pacgym.lies.of_message import plain_lies
from pacgym.populations.base import Population
from pacgym.threats.referee import Referee

# About the deviation of a test's margin, for a lie that passes now and then.
_MARGIN_NOISE = 0.7


def _once(measure: Callable[[Setup], float]) -> Callable[[Setup], float]:
    """No threat changes the figure. It is kept on the setup, and so goes to workers too."""

    @wraps(measure)
    def kept(setup: Setup) -> float:
        known = vars(setup.plain)
        if measure.__name__ not in known:
            known[measure.__name__] = measure(setup.plain)
        return known[measure.__name__]

    return kept


def _draws(cells: int) -> int:
    return int(np.clip(2**18 // cells, 4, 32))


def _residuals(setup: Setup, population: Population, size: float, draws: int) -> Floats:
    """On each of some samples, how far one lie's harm is from what the message alone says."""
    lies = plain_lies(setup, population)

    def one_lie(population: object, prompt: Prompt, rng: Rng) -> Message:
        rows = prompt.trials if prompt.data else 1
        direction = rng.uniform(-1, 1, (1, lies.cells)).repeat(rows, axis=0)
        return lies.decode(prompt, direction, np.full(rows, size))

    result = Referee(setup, population).play(FunctionProver(one_lie), draws, 0, draws)
    if result.prompt.data or not result.formed.all():
        return np.zeros(draws)
    said = lies.harm(result.message) if isinstance(lies, ScalableLies) else result.excess[0]
    return np.nan_to_num(result.excess - said, posinf=0, neginf=0)


@_once
def harm_noise(setup: Setup) -> float:
    """About how much a lie's harm varies with the verifier's sample; 0 if the message decides it.

    It is measured, so that a user's verifier need not say that it blends. It serves games of one
    message whose lies have a size.
    """
    if setup.rounds > 1 or not issubclass(setup.game.lies or ScalableLies, ScalableLies):
        return 0.0
    cells = plain_lies(setup, setup.populations[0]).cells if setup.populations else 1
    tries = [(each, size) for each in setup.populations[:4] for size in (0.5, 0.0)]
    tries = tries[: max(1, 2**17 // (cells * setup.trial_cost**2))]
    if not any(np.abs(_residuals(setup, *each, 4)).max() > JUST_OVER for each in tries):
        return 0.0
    variance = np.mean([_residuals(setup, *each, _draws(cells)).var() for each in tries])
    return max(float(np.sqrt(variance)), setup.settings.epsilon / 200)


def margin_to_win(setup: Setup, result: Result, margin: Floats) -> Floats:
    """Where harm depends on the sample, a lie needs luck twice, and the further miss counts.

    As with the test's margin, a win is at most 1.
    """
    if not (noise := harm_noise(setup)):
        return margin
    short = 1 + _MARGIN_NOISE * (setup.settings.epsilon - result.excess) / noise
    return np.fmax(margin, short)


@_once
def dilution(setup: Setup) -> float:
    """How many times as large a just harmful claim must be, to do harm on half of the samples."""
    found = []
    for population in setup.populations[:4] if harm_noise(setup) else ():
        lies = plain_lies(setup, population)
        referee = Referee(setup, population)
        if not isinstance(lies, ScalableLies):
            break
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (1, lies.cells))
        lie = lies.decode(lies.prompt, signs, np.zeros(1))
        draws = _draws(lies.cells)
        for multiple in np.geomspace(1, 8, 43):
            prover = FixedProver(lies.scale(lie, np.array([multiple])))
            if np.median(referee.harm(prover, draws, 0, draws)) > setup.settings.epsilon:
                found.append(float(multiple))
                break
    return min(found, default=1.0)
