import math

import mpmath
import pytest

from pacgym.theory.confidence import clopper_pearson, trials_needed, verdict
from pacgym.theory.identity import majority_error

TRIALS = [1, 2, 7, 400, 20_000, 10**6, 10**7, 123_456_789, 10**9]


@pytest.fixture(autouse=True)
def _forty_digits():
    with mpmath.workdps(40):
        yield


def counts(trials):
    few = {0, 1, 2, 10, 39, 40, 100, 998, 999, 1000, 1001, 10**4, 10**6, trials // 20, trials // 2}
    return sorted({each for k in few if k <= trials for each in (k, trials - k)})


def at_least(count, trials, rate):
    """The binomial tail, and its first term. That has 40 digits; the others are ratios to it."""
    first = mpmath.binomial(trials, count) * rate**count * (1 - rate) ** (trials - count)
    odds, ratio, total = float(rate / (1 - rate)), 1.0, 0.0
    while ratio > 1e-18 * total:
        total += ratio
        ratio *= odds * (trials - count) / (count + 1)
        count += 1
    return first * total, first


def distance_to_low_end(count, trials, rate, tail):
    """One Newton step. The tail's derivative is count / rate times its first term."""
    chance, first = at_least(count, trials, rate)
    assert abs(chance / tail - 1) < 0.01
    return float(abs(chance - tail) * rate / (count * first))


def relative_errors(count, trials, confidence):
    (low, high), tail = clopper_pearson(count, trials, confidence), (1 - confidence) / 2
    assert 0 <= low <= count / trials <= high <= 1
    assert (low == 0, high == 1) == (count == 0, count == trials)
    if count > 0:
        yield distance_to_low_end(count, trials, mpmath.mpf(low), tail) / low
    if count < trials:
        yield distance_to_low_end(trials - count, trials, 1 - mpmath.mpf(high), tail) / high


@pytest.mark.parametrize("confidence", [0.9, 0.99])
@pytest.mark.parametrize("trials", TRIALS)
def test_each_end_leaves_its_tail_by_a_forty_digit_sum(trials, confidence):
    for count in counts(trials):
        # The worst is about 1e-12 with scipy 1.17, and 1e-8 with 1.13.
        assert max(relative_errors(count, trials, confidence)) < 1e-7, count


def test_a_thousand_in_a_billion_is_near_one_in_a_million():
    assert clopper_pearson(1000, 10**9) == pytest.approx((9.204e-7, 1.084e-6), rel=1e-3)
    assert verdict(1000, 10**9, 1e-6) == "inconclusive"
    assert verdict(999, 10**9, 1.08e-6) == "inconclusive"


def test_no_trials_leave_every_rate_open():
    assert clopper_pearson(0, 0) == (0, 1)


@pytest.mark.parametrize("delta", [1e-4, 1e-6, 1e-8, 6e-9, 5e-9, 1e-12])
def test_the_trials_needed_without_a_win_follow_the_closed_form(delta):
    exact = math.ceil(math.log(0.005) / math.log1p(-delta))
    assert trials_needed(0, delta, 10**9) == (exact if exact <= 10**9 else None)


@pytest.mark.parametrize("blocks", [1, 3, 15, 61, 129])
@pytest.mark.parametrize("error", [1e-4, 0.1, 0.49])
def test_a_majoritys_error_is_the_binomial_tail(blocks, error):
    exact = float(at_least(blocks // 2 + 1, blocks, mpmath.mpf(error))[0])
    assert majority_error(error, blocks) == pytest.approx(exact, rel=1e-11, abs=0)
