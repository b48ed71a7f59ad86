"""A count of a user's code ends when it shows `held`, and its interval stays exact."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import pacgym
from pacgym.lab.measure.tally import Tally

OPTIONS = {"n": 4, "population": "uniform", "samples": 10**6, "search_trials": 1000}


def close(claim, counts):
    return bool(np.abs(claim - counts / counts.sum()).sum() < 0.1)


def test_only_a_default_count_of_a_users_code_ends_early():
    own = pacgym.audit("distribution", verifier=close, **OPTIONS)
    assert (own.verdict, own.soundness.trials, own.completeness.trials) == ("held", 312, 312)
    assert own.soundness.high == pytest.approx(1 - 1e-4 ** (1 / 312))
    assert own.largest_harm.excess_loss == pytest.approx(0.05, abs=0.002)
    given = pacgym.audit("distribution", verifier=close, trials=1000, **OPTIONS)
    assert (given.soundness.trials, given.completeness.trials) == (1000, 312)
    assert pacgym.audit("distribution", **OPTIONS).soundness.trials == 20_000


def test_a_count_that_wins_runs_to_its_end():
    found = pacgym.audit("distribution", verifier=close, **OPTIONS, epsilon=0.03)
    assert (found.soundness.verdict, found.soundness.trials) == ("violated", 20_000)


@pytest.mark.parametrize("rate", [0.002, 0.02, 0.04, 0.0501, 0.06])
def test_each_limit_misses_at_most_one_time_in_two_hundred(rate):
    """The law of the count is carried from look to look."""
    settings = SimpleNamespace(settings=SimpleNamespace(delta=0.05))
    lie = SimpleNamespace(target=SimpleNamespace(setup=settings))
    going, before, too_low, too_high = np.ones(1), 0, 0.0, 0.0
    for trials in (250, 500, 1000, 2000):
        going = np.convolve(going, stats.binom.pmf(range(200), trials - before, rate))[:200]
        tally, before = Tally(2000, until_held="won", candidate=lie, trials=trials), trials
        low, high = np.transpose([tally.interval(count) for count in range(200)])
        ends = (high <= 0.05) | (trials == 2000)
        too_low += going[ends & (high < rate)].sum()
        too_high += going[ends & (low > rate)].sum()
        going[ends] = 0
    assert max(too_low, too_high) <= 0.005
    assert too_low > 0.002 or rate < 0.05


def test_the_rate_of_a_count_that_may_end_early_is_low_by_about_a_tenth():
    settings = SimpleNamespace(settings=SimpleNamespace(delta=0.05))
    lie = SimpleNamespace(target=SimpleNamespace(setup=settings))
    going, before, mean, counts = np.ones(1), 0, 0.0, np.arange(60)
    for trials in (312, 625, 1250):
        going = np.convolve(going, stats.binom.pmf(counts, trials - before, 0.01))[:60]
        tally, before = Tally(20_000, until_held="won", candidate=lie, trials=trials), trials
        ends = np.array([tally.interval(count)[1] <= 0.05 for count in counts])
        mean += going[ends] @ counts[ends] / trials
        going[ends] = 0
    assert going.sum() < 1e-4
    assert 0.0085 < mean < 0.0095


@pytest.mark.parametrize("seed", range(3))
def test_a_lie_that_was_aimed_below_epsilon_is_no_win(seed):
    options = OPTIONS | {"n": 30, "samples": 20_000, "search_trials": 4000, "seed": seed}
    found = pacgym.audit("distribution", verifier=close, **options, trials=300, largest_harm=True)
    assert (found.verdict, found.largest_harm.excess_loss < 0.06) == ("held", True)


def test_a_warning_that_a_check_gives_on_every_lie_is_not_shown_for_each():
    def noisy(claim, counts):
        if np.abs(claim - 0.25).sum() > 0.19:
            warnings.warn("an odd claim", UserWarning, stacklevel=1)
        return close(claim, counts)

    with pytest.warns(UserWarning, match="an odd claim") as shown:
        pacgym.audit("distribution", verifier=noisy, **OPTIONS)
    # Once for the search and the counts, and once for each experiment that judges them.
    assert sum("odd" in str(each.message) for each in shown) <= 3


def test_completeness_that_held_early_has_no_reason_after_ctrl_c():
    def stopped(claim, counts):
        if np.abs(claim - 0.25).sum() > 0.19:
            raise KeyboardInterrupt
        return close(claim, counts)

    found = pacgym.audit("distribution", verifier=stopped, **OPTIONS)
    assert (found.interrupted, found.soundness.verdict) == (True, "inconclusive")
    assert (found.completeness.verdict, found.completeness.reason) == ("held", None)
