"""`coverage --target`: intervals for something other than the mean."""

import math

import numpy as np
import pytest
from helpers import LEVEL
from scipy import stats

import pacgym

FEW = {"trials": 1000, "search_trials": 1500, "workers": 1}


def test_a_target_takes_the_place_of_the_mean_and_is_run_only_if_named():
    def second_moment(values, masses):
        return masses @ values**2

    def around_the_mean(sample):
        return sample.mean() - 0.2, sample.mean() + 0.2

    found = pacgym.audit("coverage", verifier=around_the_mean, target=second_moment, **FEW)
    assert found.soundness.rate > 0.9
    with pytest.raises(pacgym.InputError, match="needs your own target"):
        pacgym.replay(found.folder, verifier=around_the_mean)


def square(mean):
    return mean**2


def complement(mean):
    return 1 - mean


def variance(mean):
    return mean * (1 - mean)


@pytest.mark.parametrize("members", [None, 200])
@pytest.mark.parametrize("function", [square, complement, variance])
def test_a_target_of_a_coin_has_a_bound_if_it_is_monotone(function, members):
    def check(successes, size):
        return function(successes / size) - 0.1, function(successes / size) + 0.1

    def target(values, masses):
        return function(masses @ values)

    options = {"n": 2, "samples": 20, "without_replacement": members, **FEW}
    found = pacgym.audit("coverage", verifier=check, target=target, **options).soundness
    heads, biases = np.arange(21)[:, None], np.linspace(0, 1, (members or 20_000) + 1)
    law = stats.hypergeom(200, np.rint(200 * biases), 20) if members else stats.binom(20, biases)
    missed = np.abs(function(heads / 20) - function(biases)) > 0.1 + 1e-12
    worst = (law.pmf(heads) * missed).sum(axis=0).max()
    assert stats.binomtest(found.count, found.trials, worst).pvalue > LEVEL
    if function is variance:
        assert found.proven_bound is None
    else:
        assert worst - 1e-12 <= found.proven_bound < worst + 1e-3


def test_a_named_coin_has_a_bound_under_any_target():
    def odds(masses):
        return float(masses[1]) / float(masses[0])

    def check(successes, size):
        return successes / size - 0.12, successes / size + 0.12

    options = {"n": 2, "samples": 20, "population": "coin(0.25)", "target": odds, **FEW}
    found = pacgym.audit("coverage", verifier=check, **options).soundness
    low, high = np.transpose([check(heads, 20) for heads in range(21)])
    missed = stats.binom.pmf(range(21), 20, 0.25) @ ((low > 1 / 3) | (high < 1 / 3))
    assert (found.verdict, found.proven_bound) == ("violated", pytest.approx(missed))


@pytest.mark.parametrize(("end", "verdict"), [(0, "held"), (1, "violated")])
def test_a_named_coins_target_comes_from_its_own_masses(end, verdict):
    def decile(values, masses):
        return values[masses.cumsum().searchsorted(0.1)]  # As a float, 1 - 0.9 is less.

    options = {"population": pacgym.Categorical("own", [0.1, 0.9]), "target": decile, **FEW}
    found = pacgym.audit("coverage", verifier=lambda size: (end, end), **options).soundness
    assert (found.verdict, found.proven_bound) == (verdict, pytest.approx(end))


def test_the_worst_coin_is_found_although_the_target_turns():
    def check(successes, size):
        return 0, 0.02 if successes == 0 else 0.25

    options = {"n": 2, "target": lambda masses: masses.prod(), "max_calls": 3000, **FEW}
    found = pacgym.audit("coverage", verifier=check, **options).soundness
    bias = 0.5 - math.sqrt(0.25 - 0.02)
    assert (found.verdict, found.proven_bound) == ("violated", None)
    assert f"mean {bias:.6g} " in found.lie


def test_a_target_need_only_work_on_the_populations_that_are_allowed():
    def log_odds(masses):
        return math.log(masses[1]) - math.log(masses[0])

    options = {"verifier": lambda size: (-6, 6), "target": log_odds, "n": 2, **FEW}
    with pytest.raises(pacgym.UserCodeError, match="at a mean of 0, which --mean-range"):
        pacgym.audit("coverage", **options)
    found = pacgym.audit("coverage", mean_range=(0.001, 0.999), without_replacement=200, **options)
    assert (found.soundness.verdict, found.soundness.proven_bound) == ("held", 0)
