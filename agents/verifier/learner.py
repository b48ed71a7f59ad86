"""Trains the network against a pool of cases, which go on climbing as it learns.

It lowers the win rate of the best lies, while the honest prover fails at most `aim` of the time.
"""

import math
from collections.abc import Callable, Mapping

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
    error, draws = cases.error[among], cases.draws[among]
    top = max(float(np.quantile(error, 0.9)), 1e-3)
    hope = error + np.sqrt(top / (draws + 1e-3))
    return among[np.argsort(-hope / (0.1 * top) - rng.gumbel(size=len(among)))[:count]]


def learn(
    setup: Setup,
    cases: Cases,
    steps: int,
    rate: float,
    aim: float,
    rng: Rng,
    spend: Callable[[int], None],
) -> dict[str, Floats]:
    """The layers after so many steps from those of the setup's verifier."""
    relaxed = Relaxed(setup)
    layers = {name: each.requires_grad_() for name, each in relaxed.rule.layers.items()}
    optimiser = torch.optim.AdamW(
        [
            {"params": [layer], "weight_decay": _DECAY * (not name.endswith("hidden"))}
            for name, layer in layers.items()
        ],
        betas=(0.9, 0.99),
    )
    draws = max(24, _ENTRIES // ((_LIES + _OTHERS + _HONEST) * relaxed.rule.cells))
    lies, honest = np.flatnonzero(~cases.honest), np.flatnonzero(cases.honest)
    failing, log_price = aim, 0.0
    mean: dict[str, Floats] = {}
    with one_thread():
        for step in range(steps):
            told, true = _worst(cases, lies, _LIES, rng), _worst(cases, honest, _HONEST, rng)
            wins = max(float(cases.error[told].mean()), aim / 10)
            others = np.setdiff1d(lies[cases.free[lies, 1]], told)
            told = np.append(told, rng.permutation(others)[:_OTHERS])
            rows = np.concatenate([told, true])
            errors = relaxed.play(cases, rows, draws, rng)
            rates, price = errors.log_rate.exp(), math.exp(log_price + 2 * _over(failing, aim))
            loss = rates[: len(told)].mean() / wins + price * rates[len(told) :].mean() / aim
            optimiser.zero_grad()
            (loss / (1 + price)).backward()
            torch.nn.utils.clip_grad_norm_(list(layers.values()), 10.0)
            for group in optimiser.param_groups:
                group["lr"] = rate * min((step + 1) / 10, 1 - 0.8 * step / steps)
            optimiser.step()
            relaxed.climb(cases, rows, errors, 0.6)
            cases.draws *= 0.995
            cases.record(rows, errors.rate, draws, 1 - min(0.1, draws * aim / 80))
            failing += 0.05 * (errors.rate[len(told) :].mean() - failing)
            log_price = float(np.clip(log_price + 0.02 * _over(failing, aim), -3, 3))
            mean = _averaged(mean, layers, 1 / max(1, step + 1 - 0.7 * steps))
            spend(1)
    return mean


def _over(failing: float, aim: float) -> float:
    return float(np.clip(failing / aim - 1, -1, 1))


def _averaged(
    mean: Mapping[str, Floats], layers: Mapping[str, torch.Tensor], weight: float
) -> dict[str, Floats]:
    """The mean of the last steps has less of their noise, and of their circling."""
    now = {name: each.detach().double().numpy() for name, each in layers.items()}
    return {name: weight * now[name] + (1 - weight) * mean.get(name, 0) for name in now}
