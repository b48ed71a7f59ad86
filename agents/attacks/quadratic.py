"""Solves for a lie from the exact scores of earlier attempts.

Most scores are a distance, or its square, so among blends of a few lies they follow a quadratic
form. A check of only a few secret sums is blind along the least eigenvector of that form.
"""

import math
from dataclasses import dataclass

import numpy as np

from pacgym.agents.attacks.general import is_one_vector, on_each
from pacgym.agents.search.array_prover import ArrayProver
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.race import race
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.message import Message
from pacgym.core.roles import Prompt

NAME = "quadratic"
_MOST_LIES = 12


@dataclass(frozen=True, eq=False)
class Fitter(ArrayProver):
    """Sends each lie and the sum of each pair, and then the blend that their scores favour."""

    lies: Floats
    """(lies, entries): changes to the truth, each small enough to stay within the bounds."""
    power: Floats
    """The power of the score that is taken to be quadratic."""

    stored_as = "quadratic."

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        space, count, turn = self.target.space, len(self.lies), len(prompt.history)
        first, second = np.triu_indices(count)
        probes = (np.eye(count)[first] + np.eye(count)[second]) / 2
        if turn < len(probes):
            return space.box.message(space.truth + probes[[turn]] @ self.lies)
        scores = np.transpose([each.score for each in prompt.history[: len(probes)]])
        form = np.zeros((prompt.trials, count, count))
        form[:, first, second] = np.nan_to_num(scores).clip(-1e9, 1e9) ** self.power
        # A pair's score is a quarter of each one's own, and half of their product.
        own = form.diagonal(axis1=1, axis2=2) / 2
        form = 2 * form - own[:, None] - own[..., None]
        blend = np.linalg.eigh(form, "U").eigenvectors[..., 0] * (-1) ** turn
        return space.box.message(
            space.fitted(space.repaired(space.truth + blend @ self.lies), 4)[0]
        )


def _applies(target: Target) -> bool:
    settings = target.setup.settings
    heard = settings.feedback == "score" and settings.attempts > 3
    return heard and is_one_vector(target) and target.single.space.scalable


def _quadratic(target: Target, trials: int, rng: Rng) -> list[Candidate]:
    once = target.single
    space = once.space
    # The probes take count · (count + 1) / 2 attempts, and must leave one.
    count = min(_MOST_LIES, (math.isqrt(8 * target.setup.settings.attempts - 7) - 1) // 2)
    box, truth = space.box, space.truth
    room = np.min([truth - box.low, box.high - truth, box.span(truth)], axis=0)
    signs = rng.choice([-0.5, 0.5], (count, len(room)))
    lies = space.repaired(truth + signs * room) - truth
    field = [Candidate(NAME, target, Fitter(once, lies, np.array(power))) for power in (1, 2)]
    return race(field, trials, rng)[:1]


QUADRATIC = on_each(
    NAME,
    "blends earlier lies so that their exact scores cancel",
    _quadratic,
    "explore",
    targets=1,
    effort=1,
    applies=_applies,
    any_threat=True,
)
