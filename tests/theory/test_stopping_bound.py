"""The worst case on a coin is reported as proven, so it must hold in floats, and at δ itself."""

from functools import cache
from math import comb

import numpy as np
import pytest
from scipy import stats

import pacgym
from pacgym.theory.stopping import Table, states


def best_rule(table, bias):
    """The error under the best stopping rule, by trying every next look in every state."""
    wrong = dict(zip(zip(*table.states, strict=True), table.ends - table.truth(bias), strict=True))
    members, ones = table.members, round(bias * table.members)

    def chance(size, heads, more, new):
        if not members:
            return comb(more, new) * bias**new * (1 - bias) ** (more - new)
        ways = comb(ones - heads, new) * comb(members - ones - size + heads, more - new)
        return ways / comb(members - size, more)

    @cache
    def error(size, heads, left):
        if size and (wrong[size, heads] * [1, -1] > 1e-12).any():
            return 1
        steps = [int(each) - size for each in table.sizes if left and each > size]
        errors = [
            sum(
                p * error(size + more, heads + new, left - 1)
                for new in range(more + 1)
                if (p := chance(size, heads, more, new))
            )
            for more in (steps if table.looks else steps[:1])
        ]
        return max(errors, default=0)

    return error(0, 0, table.looks or len(table.sizes))


@pytest.mark.parametrize("members", [0, 6, 17])
@pytest.mark.parametrize(("sizes", "looks"), [([2, 5, 6], 0), (range(1, 7), 1), (range(1, 7), 3)])
def test_no_bias_and_no_rule_passes_the_bound_and_one_reaches_it(sizes, looks, members, rng):
    size, heads = states(sizes := np.array(sizes))
    ends = (heads / size)[:, None] + rng.uniform(0.3, 1.1, (len(size), 2)) * [-1, 1]
    table = Table(sizes, ends, looks, members)
    worst = table.worst(0, 1, 0.05)
    biases = np.linspace(0, 1, members + 1) if members else (ends + np.array([-2e-12, 2e-12]))
    assert max(best_rule(table, each) for each in biases.clip(0, 1).flat) <= worst.bound + 1e-15
    assert best_rule(table, worst.bias) == pytest.approx(worst.rate)
    assert worst.bound == pytest.approx(worst.rate)


@pytest.mark.parametrize("members", [0, 17])
@pytest.mark.parametrize(("sizes", "looks"), [([2, 5, 6], 0), (range(1, 7), 2)])
@pytest.mark.parametrize(
    ("truth", "turns"),
    [(np.sqrt, ()), (lambda p: 1 - p**2, ()), (lambda p: 4 * p * (1 - p), (0.5,))],
)
def test_nor_where_the_interval_is_for_a_function_of_the_bias(
    truth, turns, sizes, looks, members, rng
):
    size, heads = states(sizes := np.array(sizes))
    ends = truth(heads / size)[:, None] + rng.uniform(0.5, 1.1, (len(size), 2)) * [-1, 1]
    table = Table(sizes, ends, looks, members, truth, turns)
    worst = table.worst(0, 1, 0.05)
    biases = np.linspace(0, 1, (members or 100) + 1)
    assert max(best_rule(table, each) for each in biases) <= worst.bound + 1e-15
    assert best_rule(table, worst.bias) == pytest.approx(worst.rate)
    assert worst.bound == pytest.approx(worst.rate)


def test_a_jump_of_the_truth_counts_with_both_sides_and_hides_no_other_bias():
    ends = np.tile([0.0, 1.0], (21, 1))
    ends[[9, 17]], ends[11] = 0, 1
    worst = Table(np.array([20]), ends, truth=lambda p: 1.0 * (p > 0.5)).worst(0, 1, 0.05)
    over_half = stats.binom.pmf([9, 17], 20, np.linspace(0.5, 1, 5001)[:, None]).sum(axis=1)
    assert worst.rate == pytest.approx(over_half.max(), rel=1e-5)
    assert worst.bound == pytest.approx(stats.binom.pmf([9, 11, 17], 20, 0.5).sum())


@pytest.mark.parametrize("members", [10**power for power in range(2, 9)])
def test_rounding_does_not_put_the_error_outside_its_limits_in_a_large_population(members):
    table = Table(np.array([1]), np.array([[-np.inf, np.inf], [np.inf, np.inf]]), 0, members)
    worst = table.worst(0, 0.05, 0.05)
    assert 0.05 - 1e-6 < worst.rate <= 0.05 <= worst.bound < 0.05 + 1e-6


@pytest.mark.parametrize("size", [1001, 10_001, 100_001])
def test_nor_in_a_large_sample(size):
    most = np.arange(size + 1)[:, None] > size / 2
    worst = Table(np.array([size]), np.where(most, np.inf, [-np.inf, np.inf])).worst(0.5, 0.5, 0.05)
    assert worst.rate <= 0.5 <= worst.bound < 0.5 + 1e-8


def one_sided(successes, size):
    return stats.beta.ppf(0.05, successes, size - successes + 1) if successes else 0.0, 1.0


@pytest.mark.parametrize("samples", [10, 100])
def test_an_interval_whose_worst_error_tends_to_delta_is_held(samples):
    found = pacgym.audit("coverage", verifier=one_sided, n=2, samples=samples, trials=200)
    assert found.soundness.verdict == "held"
    assert found.soundness.proven_bound == pytest.approx(0.05, abs=1e-8)
