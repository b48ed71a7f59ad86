"""`portfolio` and `shattered`."""

import itertools
import math

import literal
import numpy as np
import pytest
from helpers import assert_same_rate, make, run
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import pacgym
from pacgym.lies.chosen import lie_space
from pacgym.populations.families import hidden_labels
from pacgym.theory.floors import shattered_floor

TABLES = (
    st.lists(st.integers(0, 6), min_size=6, max_size=6)
    .filter(any)
    .map(lambda w: np.array(w) / sum(w))
)
CHOICES = {
    "portfolio": [list(each) for each in itertools.combinations(range(6), 3)],
    "shattered": [list(each) for each in itertools.product((0, 1), (2, 3), (4, 5))],
}


def game_on(name, truth, **options):
    return make(name, population=pacgym.Categorical("p", truth), **options)


@pytest.mark.parametrize("game", CHOICES)
@given(TABLES, TABLES)
def test_the_referee_agrees_with_brute_force_and_is_within_twice_tv(game, truth, claim):
    setup = game_on(game, truth, samples=2, threshold=1)
    true, claimed = (np.array([t[each].sum() for each in CHOICES[game]]) for t in (truth, claim))
    excess = run(setup, claim, 1, np.random.default_rng(0)).excess[0]
    assert np.isclose(true.max() - true[claimed > claimed.max() - 1e-12], excess).any()
    assert excess <= np.abs(truth - claim).sum() + 1e-12
    assert lie_space(setup, setup.populations[0]).most_harm == pytest.approx(np.ptp(true))


@pytest.mark.parametrize("game", CHOICES)
def test_a_lie_fares_as_in_the_literal_protocol(game, rng):
    truth, claim = [0.25, 0.1, 0.25, 0.1, 0.2, 0.1], [0.17, 0.18, 0.25, 0.1, 0.19, 0.11]
    setup = game_on(game, truth, samples=80)
    slow = [
        literal.distribution(truth, claim, 80, 1, setup.tester.threshold, rng)[0]
        for _ in range(2000)
    ]
    assert_same_rate(run(setup, claim, 20_000, rng).won, slow)
    assert np.mean(slow) > 0.03


def test_the_lie_for_a_portfolio_is_the_nearest_one(rng):
    for chosen in rng.permuted(np.tile(np.arange(6) < 3, (10, 1)), axis=1):
        truth = rng.dirichlet(np.ones(6))
        setup = game_on("portfolio", truth)
        found = lie_space(setup, setup.populations[0]).level(chosen[None])[0]
        order = [
            np.eye(6)[i] - np.eye(6)[j]
            for i in np.flatnonzero(chosen)
            for j in np.flatnonzero(~chosen)
        ]
        limits = optimize.LinearConstraint(order, 0), optimize.LinearConstraint(np.ones(6), 1, 1)
        best = optimize.minimize(
            lambda q, p=truth: ((q - p) ** 2).sum(), truth, constraints=limits, tol=1e-12
        )
        assert found == pytest.approx(best.x, abs=1e-5)


def test_the_lower_bound_is_its_formula_and_is_empty_for_small_d():
    assert shattered_floor(100, 0.1, 0.05) is None
    floor, eta = shattered_floor(10**4, 0.1, 0.05)

    def bound(beta):
        testing = math.sqrt(10**4 * math.log(1 + 4 * (0.9 - 2 * beta) ** 2)) / eta**2
        return testing - math.ceil(2 * math.log(1 / beta) / (eta / 2 - 0.1) ** 2)

    assert floor == pytest.approx(max(map(bound, np.linspace(0.001, 0.44, 2000))), abs=1.5)
    assert pacgym.budget("shattered", d=10**4).floor == floor


@pytest.mark.parametrize(("d", "t", "eta"), [(10, 5, 0.5), (200, 40, 0.4), (3, 2, 1.0)])
def test_the_divergence_between_the_worlds_is_within_its_bound(d, t, eta):
    heads = np.arange(d + 1)
    exact = stats.binom.pmf(heads, d, 0.5) @ (1 + eta**2 * (2 * heads - d) / d) ** t
    assert 1 < exact <= math.exp(t**2 * eta**4 / d)


@pacgym.batched
def agreement(claim, counts, **_):
    """Rejects if points drawn twice too often have one label: the best test between the samples."""
    zeros, ones = counts[:, ::2], counts[:, 1::2]
    return ((ones - zeros) ** 2 - ones - zeros).sum(axis=1) <= 0


@pytest.mark.parametrize(
    "verifier",
    [{}, {"threshold": 0.03}, {"threshold": -0.01}, {"verifier": agreement}],
    ids=["paper", "lenient", "strict", "likelihood ratio"],
)
def test_below_the_floor_every_verifier_fails_one_way_or_the_other(verifier):
    floor, eta = shattered_floor(4000, 0.1, 0.05)
    options = verifier | {
        "samples": floor - 1,
        "prover": "fair-coins",
        "trials": 200,
        "honest_trials": 200,
    }
    fair = pacgym.audit("shattered", d=4000, population="fair", **options | {"trials": 1})
    hidden = hidden_labels("hidden", np.ones(4000), eta)
    biased = pacgym.audit("shattered", population=hidden, **options | {"honest_trials": 1})
    assert "violated" in (fair.completeness.verdict, biased.soundness.verdict)
