"""Trials that are independent, as an interval needs, whatever users' code does with a batch."""

from collections.abc import Iterator

import numpy as np

from pacgym.arrays import Rng
from pacgym.core.play import Result, begin, draw, fork, play
from pacgym.core.roles import Prover
from pacgym.core.setup import Setup
from pacgym.core.usercode import is_built_in
from pacgym.populations.base import Population, Sample
from pacgym.populations.coins import WatchedRng

# A coin that shows its rarer side one time in 25 escapes this many looks one time in 3,000.
_LOOKS = 200


def play_independently(
    setup: Setup, population: Population, prover: Prover, trials: int, rng: Rng
) -> Iterator[Result]:
    """Play fresh trials as a batch, or one by one if a user's code may have shared a coin."""
    sample = draw(setup, population, trials, rng)
    own_verifier, own_prover = not setup.built_in_verifier, not is_built_in(prover)
    if not (own_verifier or own_prover or setup.code):
        yield play(setup, population, prover, sample, rng)
        return
    verifier_rng, prover_rng = WatchedRng(fork(rng), trials), WatchedRng(fork(rng), trials)
    match = begin(setup, population, sample, verifier_rng)
    result = match.finish(prover, prover_rng if own_prover else prover_rng.plain)
    shared = prover_rng.shared or (own_verifier and verifier_rng.shared)
    if (
        trials > 1
        and (own_verifier or own_prover)
        and (shared or _has_own_coins(setup, population, prover, sample))
    ):
        for trial in range(trials):
            yield play(setup, population, prover, sample.shared(np.array([trial])), rng)
    else:
        yield result


def _has_own_coins(setup: Setup, population: Population, prover: Prover, sample: Sample) -> bool:
    """Whether the same few trials, from one seed, can end in two ways."""
    few, trusting = sample.shared(np.arange(min(8, sample.trials))), setup.trusting()

    def ending() -> bytes:
        result = play(trusting, population, prover, few, np.random.default_rng(0))
        return result.accepted.tobytes() + result.excess.tobytes()

    first = ending()
    return any(ending() != first for _ in range(min(_LOOKS, sample.trials)))
