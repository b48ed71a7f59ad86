"""The inequalities of docs/proofs.md."""

import math

import literal
import numpy as np
import pytest
from helpers import LEVEL, make, outcomes, run, u_of
from scipy import stats

from pacgym.populations.line import Cuts, Line
from pacgym.protocols.intervals.protocol import Partition
from pacgym.theory import identity, learning
from pacgym.theory.identity import IdentityTest


@pytest.mark.parametrize(
    ("n", "failure", "exact", "tolerant"),
    [
        (100, 0.05, (12_381, 1), (298_658, 1)),
        (1_000, 0.05, (31_036, 1), (460_623, 1)),
        (1_000, 0.001, (149_598, 9), (1_889_129, 11)),
        (10_000, 0.05, (90_066, 1), (975_606, 1)),
    ],
)
def test_budgets_are_the_tabulated_ones_and_the_least(n, failure, exact, tolerant):
    for test, (samples, blocks) in (
        (IdentityTest(n, 0.1, 0, failure, 1), exact),
        (IdentityTest(n, 0.1, 0.1 / math.sqrt(n), failure), tolerant),
    ):
        assert (test.budget, test.plan(samples).blocks) == (samples, blocks)
        assert test.plan(samples).error <= failure < test.plan(samples - 1).error


def test_the_paper_verifier_gives_half_of_delta_to_its_test():
    assert make("distribution", n=1000).samples == 703_083


def random_pair(rng, n):
    return rng.dirichlet(np.full(n, 10 ** rng.uniform(-1.3, 1)), 2)


def test_u_is_unbiased_and_its_variance_is_within_the_bound(rng):
    ratios = []
    for _ in range(200):
        n, m, c = rng.integers(2, 5), rng.integers(2, 7), rng.choice([0.3, 1, 5])
        p, q = random_pair(rng, n)
        counts, chances = outcomes(m, p)
        values = u_of(identity.weights(q, c), q, counts)
        d_squared = ((p - q) ** 2 / (q + c / n)).sum()
        assert chances @ values == pytest.approx(d_squared, abs=1e-9)
        bound = IdentityTest(n, 0.1, 0, 0.05, c).variance(d_squared, m)
        ratios.append(chances @ (values - d_squared) ** 2 / bound)
    assert 0.3 < max(ratios) <= 1


def test_d_squared_lies_between_near_and_far_of_its_own_tv(rng):
    for _ in range(500):
        n = rng.integers(2, 30)
        p, q = random_pair(rng, n)
        tv, d_squared = np.abs(p - q).sum() / 2, ((p - q) ** 2 / (q + 5 / n)).sum()
        assert IdentityTest(n, tv, 0, 0.05).far <= d_squared * (1 + 1e-12)
        assert d_squared <= IdentityTest(n, 100, tv, 0.05).near * (1 + 1e-12)


@pytest.mark.parametrize("samples", [300, 3_000, 30_000])
def test_exact_errors_on_two_cells_are_within_the_proven_bound(samples):
    test = IdentityTest(2, 0.1, 0.1 / math.sqrt(2), 0.001)
    plan = test.plan(samples)
    size = samples // plan.blocks
    first = np.arange(size + 1)
    counts = np.stack([first, size - first], axis=1)
    for q in np.linspace(0, 0.89, 12):
        claim = np.array([q, 1 - q])
        passes = u_of(identity.weights(claim, 5), claim, counts) <= plan.threshold
        for gap, wrong in ((test.distance, passes), (test.tolerance, ~passes)):
            one = stats.binom.pmf(first, size, q + gap)[wrong].sum()
            assert stats.binom.sf(plan.blocks // 2, plan.blocks, min(one, 1)) <= plan.error


def test_u_does_not_overflow_at_the_limit_of_samples():
    claim, counts = np.array([0.5, 0.5]), np.array([7 * 10**12, 3 * 10**12])
    value = u_of(identity.weights(claim, 5), claim, counts)
    assert value == pytest.approx(2 * 0.2**2 / 3)


def test_the_empirical_bound_holds_exactly_on_small_cases():
    counts, chances = outcomes(40, np.full(3, 1 / 3))
    tv = np.abs(counts / 40 - 1 / 3).sum(axis=1) / 2
    for distance in (0.15, 0.2, 0.3, 0.4):
        assert 0 < chances[tv > distance].sum() <= learning.empirical_failure(3, 40, distance) < 1


def test_learning_alone_has_its_closed_forms():
    root = (math.sqrt(1000) / 2 + math.sqrt(math.log(20) / 2)) / 0.1
    assert learning.empirical_budget(1000, 0.1, 0.05) == math.ceil(root**2)
    assert learning.intervals_budget(2, 0.1, 0.05) == math.ceil(12_800 * math.log(40))
    m = learning.intervals_budget(100, 0.1, 0.05)
    logs = [math.log(4) + 200 * math.log(math.e * x / 100) - x / 3200 for x in (m, m - 1)]
    assert logs[0] <= math.log(0.05) < logs[1]


def test_the_equal_cells_bound_inverts_its_formula():
    k, samples, level = 240, 240 * 1000, 4.0
    root = (math.sqrt(k * math.log(2) + level) + math.sqrt(level)) / math.sqrt(2 * samples)
    distance = root + math.sqrt(k / samples) / 2 + k / samples
    assert learning.equal_cells_failure(k, samples + k - 1, distance) == pytest.approx(
        2 / math.e**4
    )


def test_the_literal_honest_table_is_as_close_as_proven(rng):
    pieces = [(0, 0, 0.4, 0.5), (0, 1, 0.6, 0.5)]
    line = Line("tied", [0, 0], [0, 1], [[0.2, 0.2], [0.3, 0.3]])
    distances = []
    for _ in range(300):
        cuts, table = literal.equal_cells(pieces, 6, 300, rng)
        true = line.table(Cuts(*np.array(cuts).T[:, None]))[0]
        distances.append(np.abs(true - table).sum() / 2)
    limit = 0.27
    bound = learning.equal_cells_failure(6, 300, limit)
    assert bound < 0.5
    beyond = int((np.array(distances) > limit).sum())
    assert stats.binomtest(beyond, 300, bound, alternative="greater").pvalue > LEVEL
    assert max(distances) > limit / 3


@pytest.mark.parametrize("population", ["noisy-union", "many-runs", "point-masses", "near-fair"])
def test_excess_is_within_four_d_over_k_plus_twice_tv(population, rng):
    setup = make("intervals", d=1, epsilon=0.4, samples=2, population=population)
    line, k, trials = setup.populations[0], setup.settings.k, 400
    noise = rng.random((trials, 1)) ** 3
    levels = np.sort(np.arange(1, k) / k + noise * rng.normal(0, 1 / k, (trials, k - 1))).clip(0, 1)
    cuts, _ = line.quantiles(levels)
    true = line.table(cuts)
    ones = (true[..., 1] + noise * rng.normal(0, 1 / k, (trials, 1))).clip(0, 1 / k)
    table = np.stack([1 / k - ones, ones], axis=-1)
    excess = run(setup, Partition(cuts.x, cuts.u, table), trials, rng).excess
    assert (excess <= 4 / k + np.abs(table - true).sum(axis=(1, 2))).all()
    assert excess.min() > -1e-12
    assert excess.max() > 0.05


@pytest.mark.parametrize("game", ["distribution", "intervals"])
@pytest.mark.parametrize("delta", [0.3, 0.05, 1e-6])
def test_both_bounds_reach_delta_at_the_budget_and_not_before(game, delta):
    setup = make(game, delta=delta)
    assert (
        setup.soundness_bound
        <= delta / 2
        < setup.changed(samples=setup.samples - 1).soundness_bound
    )
    assert setup.completeness_bound <= delta
    assert setup.changed(prover_samples=1000).completeness_bound == 1
    assert setup.changed(threshold=0.01).soundness_bound is None
