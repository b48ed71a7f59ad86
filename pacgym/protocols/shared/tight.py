"""The verifiers `tight` and `exact-claim`, for any game whose claim is one table.

They are as sound as `paper`, from far fewer samples, and ask more of the honest prover.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from pacgym.core.game import Guarantee, VerifierSpec
from pacgym.core.typevars import SettingsT
from pacgym.theory.identity import SharpTest
from pacgym.theory.learning import empirical_l2_failure
from pacgym.theory.numerics import least

# The honest claim's D² as a share of `far`, and its share of δ. Smaller shares would save the
# verifier little more, at ever greater cost to the prover.
_NEAR, _PROVER_FAILURE = 0.01, 0.01


def tight_verifiers(
    paper: VerifierSpec[SettingsT],
    shape: Callable[[SettingsT], tuple[int, float]],
    poor: Callable[[SettingsT, int, float], float] = lambda s, *rest: empirical_l2_failure(*rest),
) -> tuple[VerifierSpec, VerifierSpec]:
    """The two, made from the game's own verifier.

    `shape` gives the table's entries and the TV that a win needs. `poor` bounds the chance that
    the honest table, from so many samples, is past an L2 radius.
    """

    def tight(settings: SettingsT) -> Guarantee:
        (cells, distance) = shape(settings)
        delta = settings.delta
        # With c = 1, near = 2 · cells · tolerance² and far = 2 · distance².
        test = SharpTest(
            cells, distance, distance * math.sqrt(_NEAR / cells), (1 - _PROVER_FAILURE) * delta
        )

        def failure(own: int) -> float:
            return poor(settings, own, math.sqrt(2) * test.tolerance)

        return Guarantee.of_test(
            test, least(lambda own: failure(own) <= _PROVER_FAILURE * delta), failure
        )

    def exact(settings: SettingsT) -> Guarantee:
        test = SharpTest(*shape(settings), 0.0, settings.delta)
        return Guarantee(
            test.budget,
            None,
            lambda samples: test.plan(samples).error,
            lambda samples, own: test.plan(samples).error if own is None else None,
            test,
        )

    summaries = (
        "tests only the distance that a win needs, for an honest prover with a larger sample",
        "as tight, for an honest prover that holds the whole population",
    )
    return (
        replace(paper, name="tight", summary=summaries[0], guarantee=tight),
        replace(paper, name="exact-claim", summary=summaries[1], guarantee=exact),
    )
