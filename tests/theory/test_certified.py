"""The inequalities of docs/certified.md, and attacks on the certificate itself."""

import itertools

import numpy as np
import pytest
from helpers import make, run, u_of
from scipy import optimize, special, stats

from pacgym.populations.line import Cuts
from pacgym.protocols.shared.certified import CertifiedTester
from pacgym.theory import identity
from pacgym.theory.cell_bounds import envelope, lower_tail, moments
from pacgym.theory.certified import CertifiedTest, Subsample, certify
from pacgym.theory.closeness import Closeness, empirical_closeness, equal_cells_closeness


def log_transform(weight, a, b):
    """ln E exp(-X) for each mean in `b`, by summing over the counts."""
    k = np.arange(int(b.max() + 12 * b.max() ** 0.5 + 40))[:, None]
    return special.logsumexp(stats.poisson.logpmf(k, b) - weight * ((k - a) ** 2 - k), axis=0)


def poisson_moments(samples):
    """F, κ and A of Lemma 1."""
    mean = Subsample.of(samples).mean
    fits, less_one, less_two = stats.poisson.cdf([samples, samples - 1, samples - 2], mean)
    return fits, mean * less_two / less_one, mean**2 * less_two / fits


def every_count(samples, cells):
    """Every count vector, and a function from masses to the logarithms of their chances."""
    bars = np.array(list(itertools.combinations(range(samples + cells - 1), cells - 1)))
    counts = np.diff(bars, prepend=-1, append=samples + cells - 1) - 1
    ways = special.gammaln(samples + 1) - special.gammaln(counts + 1).sum(axis=1)
    return counts, lambda p: ways + counts @ np.log(np.maximum(p, 1e-300))


@pytest.mark.parametrize("samples", [2, 3, 7, 50, 6540, 10**6, 10**9])
def test_the_poisson_subsample_is_within_its_bounds(samples):
    sub, (fits, kappa, pairs) = Subsample.of(samples), poisson_moments(samples)
    assert sub.log_fits <= np.log(fits)
    assert 0 < 1 - sub.drift <= kappa / sub.mean <= 1
    assert (1 - sub.drift) ** 2 <= pairs / sub.mean**2 <= 1
    assert 0 <= (pairs - kappa**2) / sub.mean**2 <= sub.bias


def test_the_statistic_is_the_average_of_the_poisson_one_over_subsamples():
    counts, claim = np.array([4, 0, 3]), np.array([0.2, 0.5, 0.3])
    weight, (fits, kappa, pairs) = identity.weights(claim, 0.5), poisson_moments(7)
    parts = np.array(list(itertools.product(*(range(k + 1) for k in counts))))
    size = parts.sum(axis=1)
    chance = stats.poisson.pmf(size, Subsample.of(7).mean) / fits / special.comb(7, size)
    chance *= special.comb(counts, parts).prod(axis=1)
    average = chance @ (((parts - kappa * claim) ** 2 - parts) @ weight)
    expected = pairs * u_of(weight, claim, counts)
    assert average == pytest.approx(expected - (pairs - kappa**2) * (weight @ claim**2))


@pytest.mark.parametrize("weight", [0.001, 0.03, 0.25])
def test_no_mean_passes_the_bound_on_a_cells_lower_tail(weight):
    for a, share in itertools.product([0, 0.2, 6, 300], [-6, -1, -0.1, 0, 0.1, 1, 6]):
        tilt, b = share * weight, np.linspace(0, (a + 15) ** 0.5 + 1, 200) ** 2
        most = (log_transform(weight, a, b) - np.expm1(-tilt) * (b - a)).max()
        bound = lower_tail(np.array(weight), np.array(a), tilt)
        assert most <= bound
        if a >= 6 and weight <= 0.03:  # A loose bound would pass, and cost samples.
            assert bound <= most + 0.06 * abs(most) + 1e-3 * weight


def test_the_transform_grows_with_both_means_and_is_convex_in_the_weight():
    gaps = np.linspace(-1, 9, 11)
    by_mean = [log_transform(0.2, a, a + gaps) for a in (1, 1.1, 2, 10)]
    by_weight = [log_transform(weight, 3, 3 + gaps) for weight in np.linspace(0.01, 0.25, 9)]
    assert np.diff(by_mean, axis=0).min() > 0 < np.diff(by_weight, 2, axis=0).min()


@pytest.mark.parametrize(("b", "gap"), [(0.01, 0), (0.3, 0.2), (6, 1), (400, 9)])
def test_the_moments_are_exact_on_one_side_and_bounds_on_the_other(b, gap):
    k, r = np.arange(1500.0)[:, None], np.arange(1, 21)
    bound = moments(np.array([0.01]), np.array([b]), np.array([gap]), 20)[:, 0]
    below, inside, above = (
        stats.poisson.pmf(k[:, 0], b) @ (0.01 * ((k - a) ** 2 - k)) ** r / special.factorial(r)
        for a in (b - gap, b - gap / 2, b + gap)
    )
    assert below[1:] == pytest.approx(bound[1:], rel=1e-7, abs=0)
    assert bound[0] == pytest.approx(0.01 * gap**2)
    assert (np.abs([inside, above]) <= bound + 1e-16).all()


def test_the_envelope_is_that_of_a_linear_program(rng):
    starts = np.concatenate([[0], np.sort(rng.uniform(0, 5, 40))])
    values = np.sqrt(starts) + rng.normal(0, 0.2, (8, 41))
    most = [-optimize.linprog(-v, [starts], [1], [np.ones(41)], [1]).fun for v in values]
    found = envelope(values, starts)
    assert (found >= most).all()
    assert found == pytest.approx(most, rel=1e-3)


@pytest.mark.parametrize(("cells", "samples"), [(2, 1000), (30, 40), (1000, 6540), (50, 10**11)])
def test_no_claim_has_a_threshold_under_the_least(cells, samples, rng):
    certificate = certify(cells, 0.1, samples, 0.05)
    claims = [rng.dirichlet(np.full(cells, a), 20) for a in (0.02, 1, 100, 10**4)]
    claims = np.concatenate([*claims, np.eye(1, cells), np.full((1, cells), 1 / cells)])
    lowest = certificate.thresholds(claims).min()
    assert lowest - 0.01 * abs(lowest) < certificate.least_threshold <= lowest


@pytest.mark.parametrize(("cells", "samples"), [(3, 400), (30, 40), (20, 1500)])
def test_the_table_covers_the_cells_between_its_steps(cells, samples, rng):
    certificate, claim = certify(cells, 0.1, samples, 0.05), rng.dirichlet(np.full(cells, 0.7))
    above, below = -np.expm1(-certificate.tilts[0]), np.expm1(certificate.tilts[1])
    total = 0
    for q in claim:
        a = poisson_moments(samples)[1] * q
        b = np.linspace(max(a**0.5 - 3, 0), a**0.5 + 3, 150) ** 2
        price = np.maximum(above * (b - a), below * (a - b))
        total += (log_transform(certificate.weight / (cells * q + 0.5), a, b) + price).max()
    assert certificate.thresholds(claim) <= certificate.threshold_at(total)


def harmful_maximum(value, claim, distance, rng):
    """The largest `value` that a search finds, over populations at least `distance` away."""
    cells, found = len(claim), -np.inf
    # Those that are that far in a given set of cells form a polytope.
    for members in itertools.product([0.0, 1.0], repeat=cells):
        inside = np.array(members)
        least = inside @ claim + distance
        if not inside.any() or least > 1:
            continue

        def population(point, inside=inside, least=least):
            shares, mass = np.abs(point[1:]) + 1e-12, least + (1 - least) * np.sin(point[0]) ** 2
            up, down = inside * shares, (1 - inside) * shares
            return mass * up / up.sum() + (1 - mass) * down / down.sum()

        for start in (np.append(0, claim + 0.2), rng.random(cells + 1))[: 5 - cells]:
            best = optimize.minimize(lambda x: -value(population(x)), start, method="SLSQP")
            found = max(found, -best.fun)
    return found


@pytest.mark.parametrize(
    ("cells", "distance", "samples", "level"),
    [(2, 0.1, 1000, 0.05), (2, 0.2, 1200, 1e-9), (3, 0.3, 90, 0.1), (4, 0.4, 20, 0.5)],
)
def test_no_population_wins_more_often_than_is_certified(cells, distance, samples, level, rng):
    tester = CertifiedTester(CertifiedTest(cells, distance, 0, level), samples)
    certificate, (counts, log_chance) = (
        tester.test.certificate(samples),
        every_count(samples, cells),
    )
    scale = poisson_moments(samples)[2] * certificate.weight / cells
    wins, chernoff = [], []
    for claim in (np.full(cells, 1 / cells), np.eye(cells)[0], rng.dirichlet(np.ones(cells))):
        passed, _ = tester(claim[None], counts[:, None], rng)
        statistic = u_of(identity.weights(claim, 0.5), claim, counts)
        excess = scale * (certificate.thresholds(claim) - statistic)
        for found, log in ((wins, np.where(passed, 0, -1e4)), (chernoff, excess)):

            def rate(p, log=log):
                return np.logaddexp.reduce(log_chance(p) + log)

            found.append(harmful_maximum(rate, claim, distance, rng))
    # The proof bounds a larger quantity than the win rate, and that leaves far less room.
    bound = np.log(certificate.level)
    assert bound - 7 < max(wins) < max(chernoff) <= bound <= np.log(level)
    assert max(chernoff) > bound - 3


@pytest.mark.parametrize(
    ("cells", "distance", "failure"), [(2, 0.1, 0.05), (2, 0.3, 1e-9), (3, 0.4, 0.1)]
)
def test_no_close_claim_is_rejected_more_often_than_is_proven(cells, distance, failure, rng):
    test = CertifiedTest(cells, distance, 0, failure, Closeness(distance / 5, distance / 20))
    tester, (counts, log_chance) = (
        CertifiedTester(test, test.budget),
        every_count(test.budget, cells),
    )
    rates, markov = [], []
    (_, kappa, pairs), sub = poisson_moments(test.budget), Subsample.of(test.budget)
    room = (1 - sub.drift) ** 2 * test.certificate(test.budget).least_threshold - sub.bias
    for truth in [np.full(cells, 1 / cells), *rng.dirichlet(np.full(cells, 0.7), 8)]:
        gaps, ends = test.closeness.at(cells * truth) / cells, rng.permutation(cells)[:2]
        claim = truth.copy()
        claim[ends] += np.array([1, -1]) * min(*gaps[ends], truth[ends[1]])
        passed, _ = tester(claim[None], counts[:, None], rng)
        rates.append(np.exp(log_chance(truth)) @ ~passed)
        # Theorem 2 bounds Markov's inequality for a cut series, here at its best scale and order.
        weight, r = identity.weights(claim, 0.5), np.arange(81)
        mean = pairs * u_of(weight, claim, counts)
        mean -= (pairs - kappa**2) * (weight @ claim**2)
        powers = np.exp(log_chance(truth)) @ np.vander(mean / (sub.mean**2 * room), 81, True)
        series = np.geomspace(0.2, 200, 100)[:, None] ** r / special.factorial(r)
        markov.append(((series * powers).cumsum(axis=1) / series.cumsum(axis=1))[:, ::2].min())
    assert max(rates) < max(markov) <= test.plan(test.budget).error <= failure
    assert max(markov) > failure**1.5 / 30


@pytest.mark.parametrize("population", ["uniform", "zipf"])
def test_an_empirical_table_is_as_close_as_is_proven(population):
    truth = make("distribution", n=50, population=population).populations[0].masses
    room = 3000 * empirical_closeness(50, 3000, 0.01).at(50 * truth) / 50
    law = stats.binom(3000, truth)
    chance = law.sf(3000 * truth + room) + law.cdf(np.ceil(3000 * truth - room) - 1)
    assert 1e-5 < chance.sum() <= 0.01


def test_a_table_of_equal_cells_is_as_close_as_is_proven(rng):
    setup = make("intervals", verifier="certified", d=1, epsilon=0.5, prover_samples=20_000)
    claims, k = run(setup, setup.game.honest, 500, rng).message, setup.settings.k
    truth = setup.populations[0].table(Cuts(claims.cuts, claims.ties))
    errors = 2 * k * np.abs(truth - claims.table).max(axis=(1, 2))
    floor = equal_cells_closeness(k, 20_000, 0.1).floor
    assert floor / 5 < np.quantile(errors, 0.9) <= floor
