import literal
import numpy as np
import pytest
from helpers import assert_rate, assert_same_law, assert_same_rate, make, outcomes, run

from pacgym import Categorical

TRUTH = Categorical("p", [0.5, 0.3, 0.2, 0.0])


def test_the_win_rate_is_the_exact_one(rng):
    setup, claim = make("distribution", population=TRUTH, samples=12), [0.35, 0.35, 0.2, 0.1]
    counts, chances = outcomes(12, TRUTH.masses)
    draws = [list(np.repeat(range(4), each)) for each in counts]
    passes = [literal.pair_statistic(claim, each) <= setup.tester.threshold for each in draws]
    assert_rate(run(setup, claim, 50_000, rng).won, chances[passes].sum())


def test_a_lie_fares_as_in_the_literal_protocol_with_blocks(rng):
    setup = make("distribution", population=TRUTH, samples=92)
    setup.tester.blocks, claim = 3, [0.35, 0.35, 0.2, 0.1]
    threshold = setup.tester.threshold
    slow = [literal.distribution(TRUTH.masses, claim, 92, 3, threshold, rng) for _ in range(3000)]
    fast = run(setup, claim, 20_000, rng)
    assert_same_rate(fast.accepted, [accepted for accepted, _ in slow])
    assert fast.excess == pytest.approx(slow[0][1])
    assert 0.05 < fast.accepted.mean() < 0.95


def test_the_honest_prover_fares_as_in_the_literal_protocol(rng):
    setup = make("distribution", population=TRUTH, samples=60, prover_samples=41)
    claims = [literal.empirical(TRUTH.masses, 41, rng) for _ in range(3000)]
    threshold = setup.tester.threshold
    slow = np.array([literal.distribution(TRUTH.masses, q, 60, 1, threshold, rng) for q in claims])
    fast = run(setup, setup.game.honest, 20_000, rng)
    assert_same_rate(fast.accepted, slow[:, 0] == 1)
    assert_same_law(fast.excess, slow[:, 1])
    assert_same_rate(fast.failed, (slow[:, 0] == 0) | (slow[:, 1] > 0.1 + 1e-12))


@pytest.mark.parametrize("n", [10, 10**6])
@pytest.mark.parametrize(("beyond", "won"), [(0, False), (5e-13, False), (1e-11, True)])
def test_an_excess_of_exactly_epsilon_is_no_win(n, beyond, won, rng):
    setup = make("distribution", n=n, population="uniform", samples=2, threshold=1e9)
    claim = (1 + 2 * (0.1 + beyond) * (-1.0) ** np.arange(n)) / n
    result = run(setup, claim, 1, rng)
    assert (result.accepted[0], result.won[0]) == (True, won)


@pytest.mark.parametrize(
    "claim",
    [
        [np.nan, 0.5, 0.5, 0],
        [np.inf, 0, 0, 0],
        [1e308, 1e308, -1e308, -1e308],
        [0.6, 0.3, 0.2, -0.1],
        [0.5, 0.3, 0.2001, 0],
        [0, 0, 0, 0],
        [0.5, 0.5],
        [[0.5, 0.5], [0, 0]],
        [[0.5], [0.5, 0]],
        [0.5j, 0.5, 0, 0],
        ["0.5", "0.5", "0", "0"],
        {"other": 1},
        None,
    ],
    ids=str,
)
def test_a_malformed_claim_is_rejected_even_by_a_test_that_passes_all(claim, rng):
    result = run(make("distribution", population=TRUTH, samples=10, threshold=1e9), claim, 3, rng)
    assert not result.accepted.any()
    assert not result.excess.any()


def test_one_malformed_claim_leaves_the_rest_of_its_batch_alone(rng):
    claims = np.array([TRUTH.masses, [np.nan] * 4, TRUTH.masses.astype(np.float32)])
    result = run(make("distribution", population=TRUTH), claims, 3, rng)
    assert result.accepted.tolist() == [True, False, True]
