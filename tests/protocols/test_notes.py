"""`realizable`, `finite-class`, `interval-learner` and the VC tools."""

import itertools
import math

import numpy as np
import pytest
from helpers import assert_rate, assert_same_law, assert_same_rate, labellings, make, run
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import pacgym
from pacgym.populations.concept import Concept
from pacgym.protocols.finite_class.lies import WorstMinimiser
from pacgym.theory import vc


@pytest.mark.parametrize(
    ("game", "options", "samples", "exact"),
    [
        ("realizable", {"population": "uniform"}, 30, 0.89**30),
        ("realizable", {"population": "zipf"}, 30, 0.9**30),
        ("interval-learner", {"samples": 30}, 30, stats.binom.cdf(1, 30, 0.1)),
        ("interval-learner", {}, 74, stats.binom.cdf(1, 74, 0.1)),
        *(
            (
                "finite-class",
                given,
                m,
                sum((-1) ** (j + 1) * math.comb(9, j) * (1 - j / 10) ** m for j in range(1, 10)),
            )
            for given, m in (({}, 77), ({"samples": 30}, 30))
        ),
    ],
)
def test_the_audit_reaches_the_exact_best_rate(game, options, samples, exact):
    report = pacgym.audit(game, **options, honest_trials=100, search_trials=60_000)
    assert report.settings["samples"] == samples
    assert_rate(np.arange(20_000) < report.soundness.count, exact)
    assert exact <= report.soundness.proven_bound


def test_the_verifier_of_realizable_needs_no_more_for_a_larger_class():
    small, large = (pacgym.budget("realizable", n=n) for n in (10, 10**5))
    assert small.verifier_samples == large.verifier_samples
    assert large.learn_alone > 1000 * small.learn_alone


def test_the_honest_prover_of_realizable_is_the_literal_one(rng):
    masses, slow = [0, 0.5, 0.3, 0, 0, 0.15, 0, 0.05], []
    setup = make(
        "realizable", population=pacgym.Categorical("p", masses), samples=4, prover_samples=5
    )
    for _ in range(3000):
        ones = {cell // 2 for cell in rng.choice(8, 5, p=masses) if cell % 2}
        wrong = [cell for cell in range(8) if (cell // 2 in ones) != cell % 2]
        slow.append(
            (not set(rng.choice(8, 4, p=masses)) & set(wrong), sum(masses[c] for c in wrong))
        )
    fast = run(setup, setup.game.honest, 10_000, rng)
    assert_same_rate(fast.accepted, [accepted for accepted, _ in slow])
    assert_same_law(fast.excess, [loss for _, loss in slow])
    with pytest.raises(pacgym.InputError, match="both labels"):
        make("realizable", population=pacgym.Categorical("p", [0.25] * 4))


def test_the_agnostic_game_is_the_literal_one(rng):
    masses = np.array([0.1, 0.1, 0.25, 0.1, 0.2, 0.05, 0.09, 0.11])
    setup = make(
        "finite-class", population=pacgym.Categorical("p", masses), verifier="agnostic", samples=15
    )
    wrong = np.array([[(cell // 2 == h > 0) != cell % 2 for cell in range(8)] for h in range(4)])
    harmful, slow = wrong @ masses > (wrong @ masses).min() + 0.1, []
    for _ in range(3000):
        mistakes = wrong[:, rng.choice(8, 15, p=masses)].sum(axis=1)
        slow.append((harmful & (mistakes == mistakes.min())).any())
    assert_same_rate(run(setup, WorstMinimiser(), 20_000, rng).won, slow)
    assert np.mean(slow) > 0.05
    assert make("finite-class", verifier="agnostic").samples == math.ceil(200 * math.log(4000))


def test_the_tightest_fit_is_the_literal_one_on_point_masses(rng):
    setup, slow = make("interval-learner", n=12, population="point-masses", samples=7), []
    for _ in range(3000):
        inside = [x for x in rng.integers(12, size=7) if 3 <= x < 9]
        slow.append((6 - (max(inside) - min(inside) + 1 if inside else 0)) / 12)
    assert_same_law(run(setup, setup.game.honest, 10_000, rng).excess, slow)


def test_rounding_never_carries_the_fit_onto_a_point_mass_at_its_edge(rng):
    concept = Concept("edge", [1000, 1000], [1000, 1001], [[0.5, 0], [0, 0.5]])
    setup = make("interval-learner", population=concept, samples=10**13)
    assert run(setup, setup.game.honest, 2000, rng).excess.max() < 1e-9


@given(arrays(bool, st.tuples(st.integers(1, 20), st.just(5)), fill=st.nothing()))
def test_vc_dimension_agrees_with_brute_force_and_sauer(hypotheses):
    sets = [list(each) for r in range(6) for each in itertools.combinations(range(5), r)]
    shattered = [s for s in sets if len({tuple(row[s]) for row in hypotheses}) == 2 ** len(s)]
    assert vc.vc_dimension(hypotheses) == len(shattered[-1])
    assert vc.growth(hypotheses, 5) == len(np.unique(hypotheses, axis=0))
    assert vc.growth(hypotheses, 4) <= vc.sauer_bound(4, len(shattered[-1]))


@pytest.mark.parametrize("d", [1, 2, 3])
def test_d_intervals_shatter_2d_points(d):
    found = vc.interval_labellings(8, d)
    assert np.array_equal(np.unique(found, axis=0), labellings(8, d))
    assert (vc.vc_dimension(found), len(found)) == (2 * d, vc.interval_growth(8, d))


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_halfspaces_shatter_one_more_point_than_their_dimension(dimension, rng):
    found = vc.halfspace_labellings(rng.normal(size=(6, dimension)))
    assert (vc.vc_dimension(found), len(found)) == (
        dimension + 1,
        vc.halfspace_growth(6, dimension),
    )


def test_an_epsilon_sample_for_thresholds_is_one_by_the_exact_law():
    size = vc.epsilon_sample_size(1, 0.2, 0.05)
    assert stats.kstwo.sf(0.2, size) <= 0.05
    bounds = [4 * 2 * math.e * m * math.exp(-m * 0.04 / 8) for m in (size, size - 1)]
    assert bounds[0] <= 0.05 < bounds[1]


def test_a_class_may_be_written_with_signs():
    assert vc.vc_dimension(2 * vc.interval_labellings(5, 1) - 1) == 2
