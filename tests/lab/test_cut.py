"""The verifier that training plays by default is complete, and can be cheated."""

from dataclasses import replace

import pytest
from helpers import make, run, warned
from scipy import stats

import pacgym
from pacgym.core.registry import GAMES
from pacgym.lab.progress import Progress
from pacgym.lab.training import cut


def default(game, **options):
    full = replace(make(game, **options), families=())
    return cut.completed(cut.cut(full), full, Progress(False))


def most_failures(setup, rng, trials=3000):
    alone = (replace(setup, populations=(each,)) for each in setup.populations)
    return max(run(each, setup.game.honest, trials, rng).failed.mean() for each in alone)


@pytest.mark.parametrize("game", [name for name in GAMES if name != "interval-learner"])
def test_the_honest_prover_fails_at_most_delta_with_fewer_samples(game, rng):
    setup = default(game)
    assert setup.samples <= make(game).samples / 2
    assert most_failures(setup, rng) <= 0.05


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("intervals", {"d": 1, "delta": 0.01}),
        ("model", {"threshold": 0.05}),
        ("distribution", {"n": 4, "epsilon": 0.3}),
    ],
)
def test_so_it_does_under_other_options(game, options, rng):
    setup = default(game, **options)
    assert setup.samples < make(game, **options).samples
    assert setup.settings.threshold == options.get("threshold", setup.settings.threshold)
    assert most_failures(setup, rng, 10_000) <= setup.settings.delta


def test_where_the_two_errors_are_one_event_the_samples_are_only_cut(rng):
    """On a continuous population, the tightest fit's loss is the sum of two of m + 1 spacings."""
    setup = default("interval-learner", population="continuous")
    assert setup.samples == 30
    assert 0.05 < most_failures(setup, rng) < 1.2 * stats.binom.cdf(1, 30, 0.1)


def test_a_delta_that_is_too_small_to_measure_keeps_the_proven_budget():
    assert default("model", delta=1e-9).completeness_bound <= 1e-9


def test_training_meets_that_verifier_and_a_lie_still_beats_it():
    result = pacgym.train("model", steps=32, trials=1000, honest_trials=4000)
    assert (result.completeness.verdict, result.soundness.verdict) == ("held", "violated")
    assert warned(result, "its threshold is set")
