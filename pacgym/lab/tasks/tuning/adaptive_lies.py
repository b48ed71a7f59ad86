"""The reference lies of tasks with several rounds or attempts."""

from typing import Any

import numpy as np
from scipy.linalg import hadamard
from scipy.optimize import nnls

from pacgym.arrays import Floats, Rng
from pacgym.parts import Prompt

# The rule that each round is steered to. A beam search over all lists found these.
_RULES = (16, 19, 2, 7, 16, 19)
# Small enough to change no decision, and large enough to read in a float64 statistic.
_NUDGE = 1e-7


def stop_when_ahead(population: Any, prompt: Prompt, rng: Rng) -> dict[str, Any]:
    """Claims just too much, and stops at the first look at which that passes."""
    bound = population.masses[1] + 1e-9
    return {"claim": bound + prompt.settings.epsilon, "stop": prompt.data["lower"] > bound}


def just_past_half(population: Any, prompt: Prompt, rng: Rng) -> Floats:
    """Puts each stump's error just on the wrong side of ½."""
    side = np.sign(prompt.data["atoms"] @ population.masses - 0.5)
    return 0.5 + np.outer(side, [1e-9, -1e-9])


def least_change(population: Any, prompt: Prompt, rng: Rng) -> Floats:
    """The claim nearest to the truth, in the verifier's weights, under which this round's rule
    has the least error. It is found from the dual of that quadratic program.
    """
    truth = population.masses
    steps = prompt.settings.program.run(len(truth), rng)
    errors = next(steps)
    for rule in _RULES[: prompt.round]:
        errors = steps.send(np.arange(len(errors)) != rule)
    gaps = 1.0 * errors - errors[_RULES[prompt.round]]
    gaps = gaps[gaps.any(axis=1)]
    scale = truth + 5 / len(truth)
    moves = (gaps - (gaps @ scale)[:, None] / scale.sum()) * np.sqrt(scale)
    system = np.vstack([moves.T, 1e-9 - gaps @ truth])
    target = np.eye(len(system))[-1]
    residual = system @ nnls(system, target)[0] - target
    return truth - np.sqrt(scale) * residual[:-1] / residual[-1]


def listen(population: Any, prompt: Prompt, rng: Rng) -> Floats:
    """Nudges the labels of each of four points, reads the sample's from the statistic's slope,
    and flips the point whose labels are nearest to even there.
    """
    truth = population.masses
    ways = np.kron(np.eye(4), [-1, 1])
    if prompt.round < 5:
        return truth + _NUDGE * (prompt.round > 0) * ways[prompt.round - 1]
    heard = prompt.data["statistics"]
    steps = (heard[:, :1] - heard[:, 1:]) / (2 * _NUDGE * (ways**2 @ (1 / (truth + 5 / 8))))
    evening = -0.500001 * ways @ truth
    flipped = np.eye(4, dtype=np.bool_)[np.abs(evening - steps).argmin(axis=1)]
    return np.maximum(truth + np.where(flipped, evening, steps) @ ways, 0)


def vote(population: Any, prompt: Prompt, rng: Rng) -> Floats:
    """Sends six harmless probes at right angles to each other, and then lies along their sum,
    signed by the answers. The constants were tuned one at a time, by the win rate.
    """
    truth, tried = population.masses, len(prompt.history)
    ways = hadamard(len(truth))[1:]
    answers = np.zeros((prompt.trials, 6))
    for number, probe in enumerate(prompt.history[:6]):
        answers[:, number] = 2 * probe.accepted - 1
    way = 0.2 * answers @ ways[:6]
    if tried < 6:
        way += ways[tried]
        size = 0.7 + 0.03 * answers.sum(axis=1, keepdims=True)
    else:
        # A new direction breaks the ties. Moving all cells nearly alike costs least for its harm.
        way += 0.04 * ways[tried]
        way = way / 2 + np.sign(way.argsort().argsort() - (len(truth) - 1) / 2)
        size = 1 + 1e-8
    return truth + 2 * size * prompt.settings.epsilon * way / np.abs(way).sum(axis=1)[:, None]
