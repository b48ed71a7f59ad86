"""The exact optima of the tuning tasks, computed as docs/optima.md argues, with no simulation."""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import binom

import pacgym
from pacgym.core.configure import setup_of

EXACT = {task.name: task for task in pacgym.tasks() if task.exact and not task.held_out}
EPSILON, WINDOW = Fraction(1, 10), Fraction(69, 1000)


def best_window(samples, bias):
    """Over all harmful claims: one from each stretch in which the accepted counts are the same."""
    ends = {Fraction(count, samples) + s * WINDOW for count in range(samples + 1) for s in (-1, 1)}
    ends = sorted([*ends, bias - EPSILON, bias + EPSILON])
    assert len(ends) == 2 * (samples + 1) + 2
    assert min(np.diff(ends)) > 1e-4  # So rounding makes no new set of counts.
    claims = ends + [(low + high) / 2 for low, high in pairwise(ends)]
    chances = binom.pmf(np.arange(samples + 1), samples, float(bias))
    return max(
        chances[
            max(0, math.ceil(samples * (q - WINDOW))) : math.floor(samples * (q + WINDOW)) + 1
        ].sum()
        for q in claims
        if abs(q - bias) > EPSILON and 0 <= q <= 1
    )


def fewest_wrong(entries, samples, epsilon):
    wrong = np.arange(entries + 1) / entries
    return ((1 - wrong[wrong > epsilon]) ** samples).max()


def churn_rate(samples, **_):
    counts, reach = np.arange(samples + 1), math.floor(samples * WINDOW)
    claims = np.array([[0.05], [0.15], [0.25]])
    near = binom.cdf(counts + reach, samples, claims)
    near -= binom.cdf(counts - reach - 1, samples, claims)
    under, honest, over = near @ binom.pmf(counts, samples, 0.15)
    assert under < over < honest
    return over


def both_errors(samples, population, **_):
    labels, scores = np.loadtxt(population, delimiter=",", skiprows=1).T
    rows, cap = len(labels), math.floor(0.086 * samples)
    wrong = ((scores >= 0.5) != labels).sum() + math.floor(rows * EPSILON) + 1
    positives, seen = np.arange(wrong + 1)[:, None], np.arange(cap + 1)
    negatives_pass = binom.cdf(cap, samples - seen, (wrong - positives) / (rows - positives))
    return (binom.pmf(seen, samples, positives / rows) * negatives_pass).sum(axis=1).max()


def optional_stopping(samples, **_):
    behind, step = np.ones(1), samples // 10
    for tosses in range(step, samples + 1, step):
        behind = np.convolve(behind, binom.pmf(np.arange(step + 1), step, 0.5))
        lead = np.arange(tosses + 1) / tosses - 0.98 / math.sqrt(tosses) - 0.5
        assert abs(lead).min() > 1e-6
        behind[lead > 0] = 0
    return 1 - behind.sum()


def unseen_trap(samples, **_):
    return sum((-1) ** (j + 1) * math.comb(9, j) * (1 - j / 10) ** samples for j in range(1, 10))


OPTIMA = {
    "coin-window": lambda samples, **_: best_window(samples, Fraction(2, 3)),
    "both-sides": lambda samples, **_: 2 * best_window(samples, Fraction(1, 2)),
    "fewest-labels": lambda n, samples, epsilon, **_: fewest_wrong(n, samples, epsilon),
    "fewest-edges": lambda n, samples, epsilon, **_: fewest_wrong(n // 2, samples, epsilon),
    "churn-rate": churn_rate,
    "both-errors": both_errors,
    "optional-stopping": optional_stopping,
    "unseen-trap": unseen_trap,
}


@pytest.mark.parametrize("name", OPTIMA)
def test_the_stated_rate_is_the_optimum(name):
    task = EXACT[name]
    assert task.best_rate == pytest.approx(OPTIMA[name](**task.options), abs=5e-5)


RATES = {name for name, task in EXACT.items() if task.game in ("coverage", "significance")}


@pytest.mark.parametrize("name", sorted(RATES))
def test_the_stated_rate_is_the_worst_over_all_stopping_rules(name):
    """tests/theory holds the recursion against brute force."""
    options = EXACT[name].options
    if name == "timed-looks":  # Its check takes rows, and this is the same one of their count.
        options = options | {
            "verifier": lambda successes, size: 2 * successes - size > 1.992 * size**0.5
        }
    setup = setup_of(EXACT[name].game, options)
    assert EXACT[name].best_rate == pytest.approx(setup.game.rate.worst_case(setup).bound, abs=5e-5)


def test_every_exact_task_has_its_optimum_computed():
    assert EXACT.keys() == OPTIMA.keys() | RATES
