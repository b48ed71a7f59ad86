"""The verifier of `--samples cut`: short of samples, so that a lie can win, and yet complete."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pacgym import limits
from pacgym.core.budget import CallBudget
from pacgym.core.match import Match, Result, fork
from pacgym.core.setup import Setup
from pacgym.populations.base import Population
from pacgym.theory.confidence import verdict
from pacgym.theory.numerics import least

# Each population gets the trials in which a rate of δ would give so many failures.
_FAILURES, _MOST_TRIALS = 50, 10**6
# Half of δ leaves room for the error of so few trials.
_AIM = 0.5
_GROWTH = 1.5
_CHUNK_CELLS = 2**15
# A trainer may make hundreds of envs alike.
_KNOWN: dict[object, tuple[int, float | None]] = {}


def cut(setup: Setup, *, complete: bool) -> Setup:
    """The game's samples for training, whatever the setup's own are.

    If `complete`, the verifier is then changed as little as lets the honest prover pass. No seed
    of the user's has a part in that, so every command and env meets the same one.
    """
    if setup.by_rule:
        return setup.changed(samples=None)
    proven = setup.spec.guarantee(replace(setup.settings, samples=None)).verifier_samples
    usual = setup.game.settings.samples or proven
    most = min(usual or limits.VERIFIER_SAMPLES, limits.VERIFIER_SAMPLES)
    samples = max(2, min(most, setup.game.training_samples(setup.settings) or usual // 50))
    threshold = asked = setup.settings.threshold
    if complete:
        key = None
        if not setup.user_code:
            key = setup.game.name, setup.spec, repr(setup.given), setup.digest
        if key is None or key not in _KNOWN:
            free = replace(setup.plain, budget=CallBudget())
            _KNOWN[key] = _completed(free.changed(samples=samples), most)
        samples, threshold = _KNOWN[key]
    if samples == usual:
        note = "The verifier keeps its samples: no fewer were shown to let the honest prover pass."
    else:
        note = (
            f"The verifier's samples are cut to {samples:,}, so that there is something to learn"
            + ", and its threshold is set so that the honest prover passes" * (threshold != asked)
            + ". No guarantee keeps its errors within δ there."
        )
    return replace(setup.changed(samples=samples, threshold=threshold), cut=note)


def _completed(few: Setup, most: int) -> tuple[int, float | None]:
    """Samples and a threshold. The threshold comes first: more samples leave less to learn."""
    given = few.settings.threshold
    if few.within_delta(few.completeness_bound):
        return few.samples, given
    if (trials := math.ceil(_FAILURES / few.settings.delta)) > _MOST_TRIALS:
        return most, given
    setup = few
    while not all(_passes(each, trials) for each in setup.members):
        tunable = given is None and setup.tester and setup.tester.adjustable
        if tunable and math.isfinite(threshold := _threshold(setup, trials)):
            return setup.samples, threshold
        if setup.samples == most:  # It is incomplete at any size, so more samples only cost.
            return few.samples, given
        setup = setup.changed(samples=min(most, math.ceil(_GROWTH * setup.samples)))
    return setup.samples, given


def _honest(setup: Setup, population: Population, trials: int) -> Iterator[Result]:
    # A game on a user's table has no size.
    cells = setup.settings.size or setup.entries
    rng = np.random.default_rng(0)
    chunk = max(1, _CHUNK_CELLS // max(100, cells))
    for first in range(0, trials, chunk):
        sample = population.sample(setup.samples, min(chunk, trials - first), fork(rng))
        yield Match(setup, population, sample, fork(rng)).finish(setup.game.honest, rng)


def _passes(setup: Setup, trials: int) -> bool:
    """Whether the honest prover is shown to fail at most δ of the time on every population."""
    too_many = least(lambda n: n >= trials or verdict(n, trials, setup.settings.delta) != "held")
    for population in setup.populations:
        failed = rejected = 0
        for result in _honest(setup, population, trials):
            failed = failed + result.failed.sum()
            rejected = rejected + (~result.accepted).sum()
            # If it never rejects, an honest failure is a cheat's win, and all there is to learn.
            if rejected and failed >= too_many:
                return False
    return True


def _threshold(setup: Setup, trials: int) -> float:
    """The least at which the honest prover fails `_AIM` times δ; infinite if it harms so often."""
    assert setup.tester
    unit = setup.changed(threshold=setup.tester.calibrated_at)
    assert unit.tester
    margins = [
        np.concatenate(
            [np.where(r.harmful, np.inf, np.asarray(r.margin)) for r in _honest(unit, each, trials)]
        )
        for each in setup.populations
    ]
    margin = np.sort(margins)[:, -int(_AIM * _FAILURES)].max()
    return unit.tester.passing(margin)
