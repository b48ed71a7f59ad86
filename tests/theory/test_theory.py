import math

import numpy as np
import pytest
from helpers import labellings
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from pacgym.theory import confidence
from pacgym.theory.erm import best_intervals, best_runs
from pacgym.theory.forcing import force
from pacgym.theory.marginals import distinct_rows
from pacgym.theory.numerics import cumulative
from pacgym.theory.simplex import shift


@pytest.mark.parametrize(
    ("count", "trials"), [(0, 10), (10, 10), (1, 1), (840, 20_000), (3, 10**6)]
)
def test_intervals_are_scipys_exact_ones(count, trials):
    expected = stats.binomtest(count, trials).proportion_ci(0.99, "exact")
    assert confidence.clopper_pearson(count, trials) == pytest.approx(expected, rel=1e-5)


def test_at_a_true_rate_of_delta_each_verdict_has_chance_under_half_a_percent():
    counts = np.arange(2001)
    verdicts = np.array([confidence.verdict(count, 2000, 0.05) for count in counts])
    for wrong in ("violated", "held"):
        assert 0.002 < stats.binom.pmf(counts, 2000, 0.05)[verdicts == wrong].sum() <= 0.005


def test_the_trials_needed_settle_the_verdict():
    assert confidence.trials_needed(0, 0.05, 10**9) == math.ceil(math.log(0.005) / math.log(0.95))
    needed = confidence.trials_needed(0.048, 0.05, 10**9)
    assert needed == pytest.approx(2.576**2 * 0.05 * 0.95 / 0.002**2, rel=0.05)
    assert confidence.trials_needed(0.05, 0.05, 10**9) is None


@given(
    st.lists(st.tuples(st.integers(-4, 4), st.booleans()), min_size=1, max_size=10),
    st.integers(1, 4),
)
def test_erm_agrees_with_brute_force(cells, d):
    gains, tied = np.array([c[0] for c in cells], float), np.array([c[1] for c in cells[:-1]], bool)
    allowed, labels = labellings(len(gains), d, tied), best_runs(gains, tied, d)
    assert (allowed == labels).all(axis=1).any()
    assert labels @ gains == (allowed @ gains).max()


def test_erm_agrees_with_dynamic_programming_on_long_inputs(rng):
    for d in (1, 3, 20):
        gains = rng.normal(size=300)
        inside, outside = np.full(d + 1, -np.inf), np.zeros(d + 1)
        for gain in gains:
            inside[1:] = np.maximum(inside[1:], outside[:-1]) + gain
            outside = np.maximum(outside, inside)
        assert best_runs(gains, np.zeros(299, bool), d) @ gains == pytest.approx(outside[d])


@pytest.mark.parametrize(
    ("gains", "cuts", "ends"),
    [
        ([-1, 2, -1, -1], [1, 2, 3], [1, 2]),
        ([1, 1, 1, 1], [1, 2, 3], [-np.inf, np.inf]),
        ([0, 0, 0, 0], [1, 2, 3], [0, 0]),
        ([1, -2, 1, -1], [1, 2, 3], [2, 3]),
        ([-1, 2, -3, 1], [1, 2, 2], [2, np.inf]),
    ],
    ids=["left end open", "unbounded", "no gain", "left one given up", "tied cells"],
)
def test_ends_and_ties_are_as_stated(gains, cuts, ends):
    assert (
        best_intervals(np.array([gains], float), np.array([cuts], float), 1)[0, 0].tolist() == ends
    )


def test_forcing_solves_the_quadratic_program(rng):
    for _ in range(40):
        d, gains = int(rng.integers(1, 3)), rng.uniform(-1.1, 1.1, 7)
        tied = rng.random(6) < 0.2
        rivals = labellings(7, d, tied)
        target = rng.choice(rivals)
        found = force(gains, target == 1, tied, d)
        best = optimize.minimize(
            lambda x, g=gains: ((x - g) ** 2).sum(),
            2.0 * target - 1,
            bounds=[(-1, 1)] * 7,
            constraints=optimize.LinearConstraint(target - rivals, 0),
        )
        assert (rivals @ found).max() <= target @ found + 1e-9
        assert ((found - gains) ** 2).sum() == pytest.approx(best.fun, rel=0.01, abs=0.01)


def test_a_shift_is_a_projection_at_the_asked_distance(rng):
    truth, directions = rng.dirichlet(np.full(12, 0.5)), rng.uniform(-1, 1, (50, 12))
    claims = shift(truth, directions, np.full(50, 0.15))
    assert np.abs(claims - truth).sum(axis=1) / 2 == pytest.approx(0.15, abs=1e-13)
    assert claims.sum(axis=1) == pytest.approx(1, abs=1e-13)
    assert claims.min() == 0
    for claim, direction in zip(claims, directions, strict=True):
        line = np.polyfit(direction[claim > 0], (claim - truth)[claim > 0], 1)
        assert claim == pytest.approx(np.maximum(truth + np.polyval(line, direction), 0), abs=1e-9)


def test_running_totals_of_a_million_masses_are_inside_the_margin():
    masses = np.full(10**6, 1e-6)
    assert abs(np.cumsum(masses)[-1] - math.fsum(masses)) > 1e-12
    assert abs(cumulative(masses)[-1] - math.fsum(masses)) < 1e-15


@pytest.mark.parametrize(("columns", "values"), [(1, 5), (3, 2), (30, 3), (8, 10**6)])
def test_distinct_rows_are_numbered_as_they_first_appear(columns, values, rng):
    rows = rng.integers(values, size=(300, columns), dtype=np.int32)[rng.integers(300, size=1000)]
    rows[::2, 0] = 0
    numbers = {}
    expected = [numbers.setdefault(row.tobytes(), len(numbers)) for row in rows]
    cells = distinct_rows(rows.T)
    assert (cells.of_row.tolist(), cells.size) == (expected, len(numbers))
