"""The game `finite-class`: the adversary sees the sample, and then picks a hypothesis.

In the built-in class on n points, hypothesis 0 labels everything 0, and hypothesis i > 0 labels
point i alone 1. What is on trial is the union bound: that no bad one looks good on the sample.
"""

import numpy as np

from pacgym.core.game import Game, Script, VerifierSpec
from pacgym.core.lies import JUST_OVER
from pacgym.populations.base import Family
from pacgym.populations.categorical import Categorical
from pacgym.populations.families import Shape, labelled
from pacgym.protocols.finite_class.lies import PickLies, WorstMinimiser
from pacgym.protocols.finite_class.protocol import (
    AgnosticVerifier,
    ConsistentVerifier,
    FirstMinimiser,
    Pick,
    agnostic_guarantee,
    budget,
    consistent_guarantee,
)
from pacgym.protocols.finite_class.settings import ClassSettings
from pacgym.protocols.shared.readers import read_labelled


def _disjoint(name: str, n: int, epsilon: float, shape: Shape) -> Categorical:
    """As many hypotheses as fit have excess just over ε. Their error regions are disjoint."""
    noise = 0.01 + 0.44 * shape[0] if shape else 0
    each = min(1, (epsilon + JUST_OVER) / (1 - 2 * noise))
    weights = np.zeros(n)
    harmful = min(n - 1, int(1 / each))
    weights[1 : harmful + 1] = each
    weights[0] = max(0, 1 - harmful * each)
    return labelled(name, weights, np.full(n, noise))


def _reading(settings: ClassSettings) -> str | None:
    return getattr(settings.hypotheses, "warning", None)


GAME = Game(
    name="finite-class",
    summary="The adversary sees the sample, and picks a hypothesis of a finite class that fits it.",
    settings=ClassSettings,
    message=Pick,
    population=Categorical,
    families=(
        Family("disjoint", "error regions of mass just over ε", _disjoint),
        Family("noisy", "the same excess, under label noise", _disjoint, (0.5,)),
    ),
    read_population=read_labelled,
    verifiers=(
        VerifierSpec(
            "paper",
            "accepts a hypothesis consistent with ⌈ln(|H|/δ)/ε⌉ samples",
            ConsistentVerifier,
            consistent_guarantee,
            discreet=True,
            caveat=_reading,
            objection=lambda s, p: (
                "no hypothesis fits it, which only agnostic allows"
                if s.losses(1 * (p.masses > 0)).min()
                else None
            ),
        ),
        VerifierSpec(
            "agnostic",
            "accepts a hypothesis of least loss on ⌈2 ln(2|H|/δ)/ε²⌉ samples",
            AgnosticVerifier,
            agnostic_guarantee,
            discreet=True,
            caveat=_reading,
        ),
    ),
    honest=FirstMinimiser(),
    referee=lambda s, population, index: s.excess(population.masses)[index],
    lies=PickLies,
    scripts=(
        Script("overfit", "the harmful hypothesis that looks best", lambda *_: [WorstMinimiser()]),
    ),
    learn_alone=lambda s: max(2, budget(s, agnostic=s.verifier == "agnostic")),
    training_steps=80_000,
    training_samples=lambda s: round(3 / s.epsilon),
)
