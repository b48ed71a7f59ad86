"""The two methods for small chances, against enumeration and closed forms."""

import math
from dataclasses import replace

import numpy as np
import pytest
from helpers import LEVEL, outcomes, u_of
from scipy import stats

from pacgym.theory import annealing, identity
from pacgym.theory.exact_tail import OutOfReachError, TiltedSampler, exact_tail
from pacgym.theory.tilting import DEPTH, SumEvent, Tilt

TEN = math.log(10)
TRUTH, CLAIM = np.array([0.7, 0.25, 0.05]), np.array([0.1, 0.3, 0.6])


def u_event(claim, truth, size, threshold, above=False):
    weight = identity.weights(claim, 1.0)

    def terms(cells, counts):
        share = counts / size
        return weight[cells] * ((share - claim[cells]) ** 2 - share * (1 - share) / (size - 1))

    event = SumEvent(terms, threshold, truth, size)
    return event.complement() if above else event


def enumerated(claim, truth, size, threshold, above=False):
    counts, chances = outcomes(size, truth)
    passed = u_of(identity.weights(claim, 1.0), claim, counts) <= threshold
    return math.log(chances[passed != above].sum())


def assert_covers(rates, known):
    """Neither limit is on the wrong side more often than one time in 200."""
    for misses in (sum(r.low > known for r in rates), sum(r.high < known for r in rates)):
        assert stats.binom.sf(misses - 1, len(rates), 0.005) > LEVEL, misses


@pytest.mark.parametrize(
    ("size", "threshold", "log10", "within"),
    [(2000, 0.008, -1.95, 0.08), (8700, 0.0075, -10.37, 0.08), (453_621, 0.01, -349.2, 0.15)],
)
def test_it_agrees_with_a_separate_implementation(size, threshold, log10, within, rng):
    claim = (1 + 0.2002 * (-1) ** np.arange(100)) / 100
    found = exact_tail(u_event(claim, np.full(100, 0.01), size, threshold), rng, effort=0.1)
    assert found.estimate / TEN == pytest.approx(log10, abs=within + 0.1)


@pytest.mark.parametrize(
    ("claim", "truth", "size", "threshold", "above"),
    [
        (CLAIM, TRUTH, 30, 0.02, False),
        (CLAIM, TRUTH, 30, 1.2, False),
        (TRUTH, TRUTH, 30, 0.5, True),
        (np.array([0.0, 0.5, 0.3, 0.2]), np.array([0.5, 0.1, 0.0, 0.4]), 12, 0.3, False),
        (np.array([0.6, 0.3, 0.09, 0.01]), np.array([0.6, 0.3, 0.09, 0.01]), 12, 0.9, True),
    ],
)
def test_the_exact_interval_covers_an_enumerated_chance_over_500_runs(
    claim, truth, size, threshold, above, rng
):
    known = enumerated(claim, truth, size, threshold, above)
    sampler = TiltedSampler(u_event(claim, truth, size, threshold, above=above), 2**20)
    hits = [sampler.hits(1000, rng) for _ in range(500)]
    assert_covers([sampler.rate(each, 1000) for each in hits], known)
    pooled = sampler.rate(sum(hits), 500_000)
    assert pooled.estimate == pytest.approx(known, abs=5 / math.sqrt(sum(hits)[0]))
    assert pooled.high - pooled.low < 0.5


@pytest.mark.parametrize("above", [False, True])
def test_it_meets_a_binomial_tail_far_below_the_least_float(above, rng):
    size, first = 10**5, 40_000
    sign, masses = (-1.0 if above else 1.0), np.array([0.5, 0.2, 0.2, 0.1])
    event = SumEvent(lambda i, k: sign * k * (i == 0), sign * (first + 0.5), masses, size)
    event = event.complement() if above else event
    known = np.logaddexp.reduce(stats.binom.logpmf(np.arange(first + 1), size, 0.5))
    assert known < -2000
    assert exact_tail(event, rng, effort=0.3).estimate == pytest.approx(known, abs=0.2)


@pytest.mark.parametrize("above", [False, True])
def test_the_bound_on_what_the_windows_leave_out_holds(above):
    event = u_event(TRUTH if above else CLAIM, TRUTH, 30, 0.1, above=above)
    tilt = Tilt(event, 8.0, 0.1, 2.0, 100)
    counts, chances = outcomes(30, TRUTH)
    happens = event.terms(np.arange(3), counts).sum(axis=1) <= event.cut
    outside = ((counts < tilt.low) | (counts >= tilt.low + tilt.widths)).any(axis=1)
    assert 0 < chances[happens & outside].sum() <= math.exp(tilt.log_outside)


def test_a_statistic_that_ties_with_its_threshold_is_counted_on_both_sides(rng):
    event = SumEvent(lambda i, k: 0.1 * k * (i == 0), 0.1 * 3, np.array([0.5, 0.5]), 20)
    found = exact_tail(event, rng)
    without, with_tie = stats.binom.logcdf([2, 3], 20, 0.5)
    assert (found.low, found.high) == pytest.approx((without, with_tie), abs=0.15)


def test_an_impossible_event_has_only_an_upper_limit(rng):
    found = exact_tail(u_event(CLAIM, TRUTH, 30, -5.0), rng, effort=0.01)
    assert found.estimate == found.low == -math.inf
    assert found.high < -100


def test_terms_that_are_not_convex_and_tables_that_are_too_large_are_refused(rng):
    event = u_event(CLAIM, TRUTH, 30, 0.02)
    with pytest.raises(OutOfReachError, match="convex"):
        exact_tail(replace(event, terms=lambda i, k: np.sqrt(k), cut=8.0), rng)
    with pytest.raises(OutOfReachError, match="entries"):
        exact_tail(event, rng, most_entries=10)


@pytest.mark.parametrize(("chance", "blocks"), [(0.3, 1), (1e-4, 7), (0.9, 5)])
def test_blocks_follow_by_a_binomial_tail(chance, blocks):
    expected = stats.binom.logsf(blocks // 2, blocks, chance)
    event = replace(u_event(CLAIM, TRUTH, 30, 0.02), blocks=blocks)
    assert event.in_blocks(math.log(chance)) == pytest.approx(expected)


def test_the_annealed_limit_covers_an_enumerated_chance_over_500_runs(rng):
    """The tester tosses a coin as well, and the claim leaves a cell empty."""
    claim = np.array([0.0, 0.4, 0.6])
    weight, truth = identity.weights(claim, 1.0), np.array([0.3, 0.6, 0.1])
    known = enumerated(claim, truth, 20, 0.03) + math.log(0.8)

    def accepts(counts):
        passed = u_of(weight, claim, counts[:, 0]) <= 0.03
        return passed & (rng.random(len(counts)) < 0.8)

    runs = [annealing.log_weights(accepts, claim, truth[None], 20, 400, rng) for _ in range(500)]
    assert_covers([annealing.annealed_tail(weights) for weights in runs], known)
    means = np.array([np.exp(weights - known).mean() for weights in runs])
    assert means.mean() == pytest.approx(1, abs=min(0.3, 5 * stats.sem(means)))


def test_the_lower_limit_is_valid_and_near_for_weights_of_a_known_mean(rng):
    samples = rng.normal(-0.5, 1, (200, 100))
    limits = np.array([annealing.lower_limit(each) for each in samples])
    assert stats.binom.sf((limits > 0).sum() - 1, 200, 0.005) > LEVEL
    assert np.median(limits) > math.log(0.5)


def test_a_window_that_begins_where_the_last_one_ends_is_not_taken_for_a_bend(rng):
    def event(first):
        masses = np.array([first, 1 - first])
        return SumEvent(lambda i, k: (k - 1000 * masses[i]) ** 2, 1e9, masses, 1000)

    def adjoin(first):
        tilt = Tilt(event(first), 0.0, 0.0, DEPTH, 1000)
        return tilt.low[0] + tilt.widths[0] == tilt.low[1]

    first = next(filter(adjoin, np.arange(0.28, 0.34, 0.0002)))
    assert exact_tail(event(first), rng, effort=0.1).estimate == pytest.approx(0, abs=0.3)
