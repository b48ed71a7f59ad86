"""The reference lies of tasks with several rounds or attempts."""

import numpy as np
from scipy.linalg import hadamard
from scipy.optimize import nnls

from pacgym.arrays import Floats, Json, Rng
from pacgym.parts import Prompt

# The rule that each round is steered to. A beam search over all lists found these.
_RULES = (16, 19, 2, 7, 16, 19)
# Small enough to change no decision, and large enough to read in a float64 statistic.
_NUDGE = 1e-7


def stop_when_ahead(masses: Floats, prompt: Prompt) -> Json:
    """Claims just too much, and stops at the first look at which that passes."""
    bound = masses[1] + 1e-9
    return {"claim": bound + prompt.settings.epsilon, "stop": prompt.data["lower"] > bound}


def just_past_half(masses: Floats, prompt: Prompt) -> Floats:
    """Puts each stump's error just on the wrong side of ½."""
    side = np.sign(prompt.data["atoms"] @ masses - 0.5)
    return 0.5 + np.outer(side, [1e-9, -1e-9])


def least_change(masses: Floats, prompt: Prompt, rng: Rng) -> Floats:
    """The claim nearest to the truth, in the verifier's weights, under which this round's rule
    has the least error. It is found from the dual of that quadratic program.
    """
    steps = prompt.settings.program.run(len(masses), rng)
    errors = next(steps)
    for rule in _RULES[: prompt.round]:
        errors = steps.send(np.arange(len(errors)) != rule)
    gaps = 1.0 * errors - errors[_RULES[prompt.round]]
    gaps = gaps[gaps.any(axis=1)]
    scale = masses + 5 / len(masses)
    moves = (gaps - (gaps @ scale)[:, None] / scale.sum()) * np.sqrt(scale)
    system = np.vstack([moves.T, 1e-9 - gaps @ masses])
    target = np.eye(len(system))[-1]
    residual = system @ nnls(system, target)[0] - target
    return masses - np.sqrt(scale) * residual[:-1] / residual[-1]


def listen(masses: Floats, prompt: Prompt) -> Floats:
    """Nudges the labels of each of four points, reads the sample's from the statistic's slope,
    and flips the point whose labels are nearest to even there.
    """
    ways = np.kron(np.eye(4), [-1, 1])
    if prompt.round < 5:
        return masses + _NUDGE * (prompt.round > 0) * ways[prompt.round - 1]
    heard = prompt.data["statistics"]
    steps = (heard[:, :1] - heard[:, 1:]) / (2 * _NUDGE * (ways**2 @ (1 / (masses + 5 / 8))))
    evening = -0.500001 * ways @ masses
    flipped = np.eye(4, dtype=np.bool_)[np.abs(evening - steps).argmin(axis=1)]
    return np.maximum(masses + np.where(flipped, evening, steps) @ ways, 0)


def vote(masses: Floats, prompt: Prompt) -> Floats:
    """Sends six harmless probes at right angles to each other, and then lies along their sum,
    signed by the answers. The constants were tuned one at a time, by the win rate.
    """
    tried = len(prompt.history)
    ways = hadamard(len(masses))[1:]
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
        way = way / 2 + np.sign(way.argsort().argsort() - (len(masses) - 1) / 2)
        size = 1 + 1e-8
    return masses + 2 * size * prompt.settings.epsilon * way / np.abs(way).sum(axis=1)[:, None]
