"""Trials from start to end, under the setup's threat model."""

from pacgym.arrays import Rng
from pacgym.core.match import Match, Result, fork
from pacgym.core.roles import Prover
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
