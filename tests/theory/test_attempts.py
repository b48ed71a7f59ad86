"""The inequalities of the proof for several attempts, by brute force."""

import functools
import itertools

import numpy as np
import pytest
from helpers import make, outcomes

from pacgym.core.reuse import histories


@pytest.mark.parametrize(("attempts", "rounds"), [(1, 1), (5, 1), (4, 2), (3, 6)])
def test_the_count_is_that_of_the_runs_of_answers(attempts, rounds):
    runs = [run for k in range(attempts) for run in itertools.product(range(rounds + 1), repeat=k)]
    assert histories(attempts, rounds) == len(runs)


def best(chances, passes, harmful, attempts):
    """The best adaptive prover's chance, where `passes` is (messages, samples)."""

    @functools.cache
    def value(possible, left):
        mask, found = np.array(possible), 0.0
        for passed, harm in zip(passes, harmful, strict=True) if left else ():
            yes = chances[mask & passed].sum() if harm else value((*(mask & passed),), left - 1)
            found = max(found, yes + value((*(mask & ~passed),), left - 1))
        return found

    return value((True,) * len(chances), attempts)


def test_the_best_adaptive_prover_keeps_within_the_bound_on_the_real_tester():
    setup = make("distribution", n=3, samples=8, threshold=-0.02, epsilon=0.3)
    counts, chances = outcomes(8, [1 / 3] * 3)
    claims = outcomes(5, [1 / 3] * 3)[0] / 5
    passes = [setup.tester(claim[None], counts[:, None], None)[0] for claim in claims]
    harmful = np.abs(claims - 1 / 3).sum(axis=1) / 2 > 0.3
    found = [best(chances, passes, harmful, attempts) for attempts in (1, 2, 3)]
    assert 0 < 3 * found[0] < found[2]
    assert all(each <= histories(k + 1, 1) * found[0] < 1 for k, each in enumerate(found))


def test_the_bound_must_grow_as_a_power_of_two():
    """Harmless messages halve eight secrets, and a harmful one guesses the secret."""
    secrets = np.arange(8)
    passes = [*(secrets & bit > 0 for bit in (1, 2, 4)), *(secrets == each for each in secrets)]
    found = best(np.full(8, 1 / 8), passes, [False] * 3 + [True] * 8, 4)
    assert 4 / 8 < found == 1 <= histories(4, 1) / 8


@pytest.mark.parametrize("game", ["distribution", "intervals", "statistical-query", "realizable"])
@pytest.mark.parametrize("attempts", [2, 16])
def test_the_bound_is_the_count_times_that_of_the_verifier_that_plays(game, attempts):
    budget = make(game, attempts=attempts)
    count = histories(attempts, budget.plain.rounds)
    assert budget.soundness_bound <= budget.settings.delta
    for setup in (budget, budget.changed(samples=budget.samples - 1)):
        single = 0.9**setup.samples
        if setup.tester:
            test, samples = setup.tester.test, setup.tester.samples
            plan = test.in_blocks(samples, setup.tester.blocks)
            assert plan.threshold == setup.tester.threshold
            single = plan.error
        assert setup.soundness_bound == pytest.approx(min(1, count * single))


@pytest.mark.parametrize("attempts", [16, 31])
def test_attempts_cost_the_honest_prover_only_what_the_larger_sample_does(attempts):
    many = make("realizable", attempts=attempts)
    one = make("realizable", samples=many.samples)
    assert many.soundness_bound == pytest.approx((2**attempts - 1) * 0.9**many.samples)
    assert (many.guarantee.prover_samples, many.completeness_bound) == (
        one.guarantee.prover_samples,
        one.completeness_bound,
    )


@pytest.mark.parametrize(
    ("game", "attempts"), [("distribution", 600), ("intervals", 600), ("statistical-query", 200)]
)
def test_a_budget_past_any_sample_proves_nothing_of_a_small_one(game, attempts):
    assert make(game, attempts=attempts, samples=2000).soundness_bound in (None, 1.0)
