"""The inequalities of section 10 of docs/proofs.md."""

import math

import literal
import numpy as np
import pytest
from helpers import LEVEL, make, outcomes, run, u_of
from scipy import optimize, stats

import pacgym
from pacgym.populations.line import Cuts, Line
from pacgym.theory import identity, learning
from pacgym.theory.identity import IdentityTest, SharpTest

GAMES = ["distribution", "portfolio", "intervals", "shattered"]


def test_the_budgets_are_far_below_the_papers():
    def samples(game, verifier, **size):
        return pacgym.budget(game, verifier=verifier, **size).verifier_samples

    exact, tight = (samples("distribution", each, n=1000) for each in ("exact-claim", "tight"))
    assert exact < tight < IdentityTest(1000, 0.1, 0, 0.05, 1).budget < 40_000
    assert samples("intervals", "paper", d=10) >= 25 * samples("intervals", "tight", d=10)


def test_a_far_claims_exact_variance_is_within_the_sharper_bound(rng):
    ratios = []
    for _ in range(300):
        n, m, c = rng.integers(2, 5), rng.integers(2, 7), rng.choice([0.3, 1, 5])
        p, q = rng.dirichlet(np.full(n, 10 ** rng.uniform(-1.3, 1)), 2)
        distance = np.abs(p - q).sum() / 2 * rng.choice([1, rng.random()])
        if distance < 1e-6:
            continue
        test, (counts, chances) = SharpTest(n, distance, 0, 0.05, c), outcomes(m, p)
        values = u_of(identity.weights(q, c), q, counts)
        d_squared = ((p - q) ** 2 / (q + c / n)).sum()
        bound = test.far_variance(np.sqrt(max(d_squared - test.far, 0)), m)
        ratios.append(chances @ (values - d_squared) ** 2 / bound)
    assert 0.3 < max(ratios) <= 1


def hoeffding(p, q, w, m):
    """The exact variance of U."""
    gap = w * (p - q)
    first = p @ gap**2 - (p @ gap) ** 2
    second = ((w * p) ** 2).sum() - 2 * (w**2 * p**3).sum() + (w @ p**2) ** 2
    return 4 * first / m + 2 * second / (m * (m - 1))


@pytest.mark.parametrize("m", [2, 10**9])
def test_a_lie_about_one_empty_cell_nearly_attains_each_term_of_the_sharper_bound(m):
    n = 100_000
    test, q = SharpTest(n, 0.05, 0, 0.05), np.append(0, np.full(n - 1, 1 / (n - 1)))
    p, w = np.append(0.05, 0.95 * q[1:]), 1 / (q + 1 / n)
    bound = test.far_variance(math.sqrt(w @ (p - q) ** 2 - test.far), m)
    assert 0.8 < hoeffding(p, q, w, m) / bound <= 1


@pytest.mark.parametrize("verifier", ["tight", "exact-claim"])
@pytest.mark.parametrize(
    ("game", "size", "cells", "distance"),
    [
        ("distribution", {"n": 7}, 7, 0.2),
        ("portfolio", {"n": 7}, 14, 0.1),
        ("shattered", {"d": 7}, 14, 0.1),
        ("intervals", {"d": 1}, 200, 0.08),
    ],
)
def test_the_tested_distance_is_the_least_that_a_win_needs(verifier, game, size, cells, distance):
    """The excess is TV, or at most 2 TV, or at most 4d/k + 2 TV with k = 20d/ε."""
    test = make(game, verifier=verifier, epsilon=0.2, **size).guarantee.test
    assert (test.cells, test.distance) == (cells, pytest.approx(distance))


@pytest.mark.parametrize("n", [100, 10_000])
def test_lies_that_are_partly_in_one_empty_cell_are_as_far_from_the_threshold_as_proven(n):
    """Those are the lies of most variance. Hoeffding's formula gives it exactly."""
    test = SharpTest(n, 0.1, 0, 0.05)
    m, q = test.budget, np.append(0, np.full(n - 1, 1 / (n - 1)))
    plan, w, heights = test.plan(m), 1 / (q + 1 / n), []
    for share in np.append(0, np.geomspace(1e-4, 1, 60)):
        p = q + np.where(np.arange(n) % 2, -0.1, 0.1 * (1 - share) * n / (n - 2)) * 2 / n
        p[0] = 0.1 * share
        heights.append((w @ (p - q) ** 2 - plan.threshold) / math.sqrt(hoeffding(p, q, w, m)))
    z = math.sqrt(1 / plan.error - 1)
    assert z <= min(heights) < 1.7 * z


@pytest.mark.parametrize(("n", "m"), [(2, 50), (1000, 17_000), (10**6, 10**4), (10**6, 10**13)])
def test_the_grid_finds_a_z_just_below_the_least_ratio(n, m):
    test = SharpTest(n, 0.1, 0.01 / math.sqrt(n), 0.05)
    s0 = math.sqrt(test.variance(test.near, m))

    def ratio(y):
        return (test.far - test.near + y**2) / (s0 + np.sqrt(test.far_variance(y, m)))

    found = optimize.minimize_scalar(ratio, bounds=(0, 2), options={"xatol": 1e-9}).fun
    least = min(found, ratio(np.geomspace(1e-9, 1e4, 10_000)).min())
    best = max(least, IdentityTest.separation(test, s0, m))
    assert 0.99 * best < test.separation(s0, m) <= best


@pytest.mark.parametrize("samples", [100, 1_000, 10_000])
def test_exact_errors_on_two_cells_are_within_the_proven_bound(samples):
    test = SharpTest(2, 0.1, 0.007, 0.05)
    plan, first = test.plan(samples), np.arange(samples + 1)
    counts = np.stack([first, samples - first], axis=1)
    assert plan.blocks == 1
    for q in np.linspace(0, 0.89, 12):
        claim = np.array([q, 1 - q])
        passes = u_of(identity.weights(claim, 1), claim, counts) <= plan.threshold
        for gap, wrong in ((test.distance, passes), (test.tolerance, ~passes)):
            assert stats.binom.pmf(first, samples, q + gap)[wrong].sum() <= plan.error


def test_the_l2_bound_holds_exactly_on_small_cases():
    counts, chances = outcomes(40, np.full(3, 1 / 3))
    length = np.linalg.norm(counts / 40 - 1 / 3, axis=1)
    for radius in (0.17, 0.25, 0.4):
        assert 0 < chances[length > radius].sum() <= learning.empirical_l2_failure(40, radius) < 1


@pytest.mark.parametrize(("k", "s"), [(2, 3), (5, 40), (400, 10_000)])
def test_the_tails_of_an_equal_cells_mass_are_within_chernoffs_bound(k, s):
    t = np.geomspace(1e-3, 3, 50)
    for rank in (s, s + 1):
        mass = stats.beta(rank, k * s + 1 - rank)
        tails = np.maximum(mass.sf((1 + t) / k), mass.cdf((1 - t) / k))
        assert (tails <= np.exp(-s * t**2 / (2 * (1 + t)))).all()


def test_the_literal_honest_table_is_as_close_in_l2_as_proven(rng):
    pieces = [(0, 0, 0.4, 0.5), (0, 1, 0.6, 0.5)]
    line, lengths = Line("tied", [0, 0], [0, 1], [[0.2, 0.2], [0.3, 0.3]]), []
    for _ in range(200):
        cuts, table = literal.equal_cells(pieces, 3, 300, rng)
        lengths.append(np.linalg.norm(line.table(Cuts(*np.array(cuts).T[:, None]))[0] - table))
    t = 0.35
    radius = (t + math.sqrt(2) * (t / 2 + 1 / 100)) / math.sqrt(3)
    bound = learning.equal_cells_l2_failure(3, 302, radius)
    assert bound == pytest.approx(12 * math.exp(-100 * t**2 / (2 * (1 + t))))
    beyond = int((np.array(lengths) > radius).sum())
    assert stats.binomtest(beyond, 200, bound, alternative="greater").pvalue > LEVEL
    assert max(lengths) > radius / 5


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("verifier", ["tight", "exact-claim"])
@pytest.mark.parametrize("delta", [0.3, 0.05, 1e-6])
def test_both_bounds_reach_delta_at_the_budget_and_not_before(game, verifier, delta):
    setup = make(game, verifier=verifier, delta=delta)
    assert setup.soundness_bound <= setup.completeness_bound <= delta
    assert setup.changed(samples=setup.samples - 1).soundness_bound > 0.99 * delta


@pytest.mark.parametrize("game", GAMES)
def test_the_prover_of_exact_claims_sends_the_truth_unless_it_is_given_samples(game, rng):
    setup = make(game, verifier="exact-claim", samples=10**12)
    assert run(setup, setup.game.honest, 100, rng).failed.mean() < 0.2
    sampled = setup.changed(prover_samples=1000)
    assert sampled.completeness_bound is None
    assert not run(sampled, setup.game.honest, 20, rng).accepted.any()


def test_intervals_takes_any_number_of_cells_that_its_proof_allows():
    test = make("intervals", verifier="tight", d=3).guarantee.test
    assert (test.cells, test.distance) == (1200, pytest.approx(0.04))
    assert make("intervals", verifier="tight", cells=100).guarantee.test.distance < 0.0100001
    with pytest.raises(pacgym.InputError, match="at least 120 cells"):
        make("intervals", cells=119)
