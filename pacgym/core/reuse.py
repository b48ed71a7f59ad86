"""What is proven of a verifier that keeps its sample. docs/proofs.md has the proof."""

import copy
from dataclasses import replace

from pacgym.core.game import Game, Guarantee, VerifierSpec
from pacgym.core.settings import Settings

# Below this, the bounds on single attempts are rounded up too far to be of use.
_LEAST_FAILURE = 1e-200


def histories(attempts: int, rounds: int) -> int:
    """How many runs of answers an attempt can follow: each is a yes, or a no in some round."""
    return ((rounds + 1) ** attempts - 1) // rounds


def at_delta(settings: Settings, delta: float | None) -> Settings:
    """The same settings, with a δ that may be below the least that a user can ask for."""
    if delta is None:
        return settings
    changed = copy.copy(settings)
    object.__setattr__(changed, "delta", delta)
    return changed


def under_attempts(
    game: Game, spec: VerifierSpec, settings: Settings, *, own_tester: bool
) -> tuple[Guarantee, float | None]:
    """The guarantee, and the δ that the verifier is run at if that is not the settings' own.

    Below the budget for these attempts, the verifier is just the one that faces a single attempt.
    """
    single = spec.guarantee(settings)
    rounds = game.rounds(settings)
    if settings.attempts == 1:
        return single, None
    count = histories(settings.attempts, rounds)
    unproven = replace(single, soundness=lambda samples: None), None
    if own_tester or count > settings.delta / _LEAST_FAILURE or not spec.discreet:
        return unproven
    strict = at_delta(settings, settings.delta / count)
    if game.rounds(strict) != rounds or game.message.bounds(strict) != game.message.bounds(
        settings
    ):
        return unproven
    if not (enough := spec.guarantee(strict)).verifier_samples:
        return unproven
    as_usual = settings.samples is not None and settings.samples < enough.verifier_samples
    if not as_usual and enough.test is None:
        # Where more samples alone are enough, the honest prover need not reach a smaller δ too.
        samples = settings.samples or enough.verifier_samples
        usual = spec.guarantee(replace(settings, samples=samples))
        if usual.soundness(samples) == enough.soundness(samples):
            single = usual
            as_usual = True
    used = single if as_usual else enough

    def soundness(samples: int) -> float | None:
        bound = used.soundness(samples)
        return None if bound is None or settings.feedback == "score" else min(1.0, count * bound)

    guarantee = replace(used, verifier_samples=enough.verifier_samples, soundness=soundness)
    return guarantee, None if as_usual else strict.delta
