"""Trials from start to end, under the setup's threat model."""

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.lies import ScalableLies
from pacgym.core.match import Match, Result, fork
from pacgym.core.message import Message
from pacgym.core.roles import FixedProver, Prover
from pacgym.core.setup import Setup
from pacgym.populations.base import Population, Sample
from pacgym.threats.attempts import Attempts
from pacgym.threats.per_trial import PerTrialMatch, PerTrialSamples


def begin(setup: Setup, population: Population, sample: Sample, rng: Rng) -> Match:
    """A match under the setup's threat models."""
    in_parts = setup.pool or isinstance(sample, PerTrialSamples)
    if setup.plain is setup and not in_parts:
        return Match(setup, population, sample, rng)

    def attempt() -> Match:
        coins = fork(rng)  # Each attempt has its own, even for a verifier that only copies them.
        return (PerTrialMatch if in_parts else Match)(setup, population, sample, coins)

    return Attempts(setup, attempt) if setup.settings.attempts > 1 else attempt()


def play(setup: Setup, population: Population, prover: Prover, sample: Sample, rng: Rng) -> Result:
    """Play each trial of `sample` to its end."""
    return begin(setup, population, sample, fork(rng)).finish(prover, fork(rng))


def draw(setup: Setup, population: Population, trials: int, rng: Rng) -> Sample:
    """A fresh sample for the verifier in each of `trials` trials."""
    if setup.hides_population:
        return PerTrialSamples(setup, population, trials, fork(rng))
    return population.sample(setup.samples, trials, fork(rng))


def reach(
    setup: Setup, lies: ScalableLies, message: Message, sample: Sample, rng: Rng, steps: int
) -> Floats:
    """For each trial, the largest multiple of the lie, from 0 to 4, that its sample accepts.

    It bisects on the multiple's square root, using `steps` trials and only the verifier's yes or
    no. The lie itself is tried first, so the answer is over 1 exactly when that is accepted.
    """
    coins = rng.integers(2**63)
    root, step = np.ones(sample.trials), 0.5
    for _ in range(steps):
        prover = FixedProver(lies.scale(message, root**2))
        accepted = play(
            setup, lies.population, prover, sample, np.random.default_rng(coins)
        ).accepted
        root, step = root + np.where(accepted, step, -step), step / 2
    return root**2
