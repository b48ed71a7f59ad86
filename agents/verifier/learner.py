"""Trains the network against a pool of cases, which go on climbing as it learns.

It lowers the win rate of the best lies, while the honest prover fails at most `aim` of the time.
"""

import math
from collections.abc import Callable

import numpy as np
import torch

from pacgym.agents.ppo.learner import one_thread
from pacgym.agents.verifier.cases import Cases
from pacgym.agents.verifier.relaxed import Relaxed
from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.setup import Setup

# The cases in a batch: the best lies, others that may have found a new gap, and honest ones.
_LIES, _OTHERS, _HONEST = 8, 4, 5
_ENTRIES = 180_000
# Where no case presses on it, the network falls back to the plain blend.
_DECAY = 0.1


def _worst(cases: Cases, among: Ints, count: int, rng: Rng) -> Ints:
    """A draw that favours the cases of most error, or of which little is known."""
    error = cases.error[among]
    draws = cases.draws[among]
    top = max(float(np.quantile(error, 0.9)), 1e-3)
    upper = error + np.sqrt(top / (draws + 1e-3))
    return among[np.argsort(-upper / (0.1 * top) - rng.gumbel(size=len(among)))[:count]]


@one_thread()
def learn(
    setup: Setup,
    cases: Cases,
    steps: int,
    rate: float,
    aim: float,
    rng: Rng,
    advance: Callable[[int], None],
) -> dict[str, Floats]:
    """The layers after so many steps from those of the setup's verifier."""
    relaxed = Relaxed(setup, cases, rng)
    layers = relaxed.rule.layers
    groups = [
        {"params": layer.requires_grad_(), "weight_decay": _DECAY * ("hidden" not in name)}
        for name, layer in layers.items()
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99))
    draws = max(24, _ENTRIES // ((_LIES + _OTHERS + _HONEST) * relaxed.rule.cells))
    lies, honest = np.flatnonzero(~cases.honest), np.flatnonzero(cases.honest)
    # How far the honest prover's failures are over the aim, as a share of it, and their price.
    over = log_price = 0.0
    history = []
    for step in range(steps):
        told, true = _worst(cases, lies, _LIES, rng), _worst(cases, honest, _HONEST, rng)
        wins = max(cases.error[told].mean(), aim / 10)
        others = np.setdiff1d(lies[cases.free[lies, 1]], told)
        rows = np.r_[told, rng.permutation(others)[:_OTHERS], true]
        split = -len(true)
        log_rates, counted = relaxed.play(rows, draws)
        rates = log_rates.exp()
        price = math.exp(log_price + 2 * min(over, 1))
        loss = rates[:split].mean() / wins + price * rates[split:].mean() / aim
        optimiser.zero_grad()
        (loss / (1 + price)).backward()
        torch.nn.utils.clip_grad_norm_(layers.values(), 10.0)
        for group in optimiser.param_groups:
            group["lr"] = rate * min((step + 1) / 10, 1 - 0.8 * step / steps)
        optimiser.step()
        relaxed.climb(0.6)
        cases.draws *= 0.995
        cases.record(rows, counted, draws, 1 - min(0.1, draws * aim / 80))
        over += 0.05 * (counted[split:].mean() / aim - 1 - over)
        log_price = np.clip(log_price + 0.02 * min(over, 1), -3, 3)
        history.append({name: layer.tolist() for name, layer in layers.items()})
        advance(1)
    # The mean of the last steps has less of their noise, and of their circling.
    late = history[int(0.7 * steps) :]
    return {name: np.mean([each[name] for each in late], axis=0) for name in layers}
