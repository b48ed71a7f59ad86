"""The exact optima of the held-out tasks, computed as docs/held-out-optima.md argues."""

import itertools
import math
from functools import cache, reduce

import numpy as np
import pytest
from scipy.stats import binom, poisson

from pacgym.lab.tasks.catalogue import tasks
from pacgym.lab.tasks.held_out.lies import two_up_two_down

TASKS = {task.name: task for task in tasks() if task.held_out}


def exact(name):
    assert TASKS[name].exact
    return pytest.approx(TASKS[name].best_rate, abs=5e-5)


def options(name, *keys):
    return [TASKS[name].options[key] for key in keys]


def rows(name):
    """The numbers in the task's file."""
    (path,) = options(name, "population")
    return np.loadtxt(path, delimiter="," if path.endswith(".csv") else None, skiprows=1)


def test_stock_count_is_the_best_box_of_counts():
    """A multinomial is four Poisson counts given their sum, so a box's chance is a convolution."""
    m, epsilon = options("stock-count", "samples", "epsilon")
    truth = 1 / np.arange(1, 5) / sum(1 / np.arange(1, 5))
    c = np.arange(m + 1)
    boxes = [poisson.pmf(c, m * p) * (abs(c - c[:, None] - 0.5) < 15) for p in truth]
    sets = np.array([*itertools.product([0, 1], repeat=4)]).T

    @cache
    def pairs(cell, total):
        """For each k of two cells that adds up to `total`, the weight of each sum of counts."""
        each = zip(boxes[cell][: total + 1], boxes[cell + 1][total::-1], strict=True)
        return np.array([np.convolve(*both)[: m + 1] for both in each])

    best = 0
    for left, short in itertools.product(range(m + 1), range(5)):
        if (right := m - short - left) >= 0:
            chance = pairs(0, left) @ pairs(2, right)[:, ::-1].T / poisson.pmf(m, m)
            first, third = np.indices(chance.shape)
            k = np.stack([first, left - first, third, right - third], axis=-1)
            most = np.minimum((k + 1) @ sets, m - k @ (1 - sets)) / m - truth @ sets
            best = max(best, chance[most.max(axis=-1) > epsilon - 1e-9].max(initial=0))
    assert best == exact("stock-count")

    claim = two_up_two_down(truth, epsilon + 1e-9)
    passing = poisson.pmf(c, m * truth[:, None]) * (abs(c - m * claim[:, None]) < 15)
    assert abs(claim - truth).sum() / 2 > epsilon + 1e-12
    assert reduce(np.convolve, passing)[m] / poisson.pmf(m, m) == pytest.approx(best)


def test_twisted_ladder_must_hide_two_edges():
    """The ladder stays connected without any one edge."""
    edges, (m,) = rows("twisted-ladder").astype(int), options("twisted-ladder", "samples")
    for lost in range(len(edges)):
        linked = np.eye(edges.max() + 1)
        linked[tuple(np.delete(edges, lost, axis=0).T)] = 1
        assert np.linalg.matrix_power(linked + linked.T, len(linked)).all()
    assert (1 - 2 / len(edges)) ** m == exact("twisted-ladder")


def enough_unseen(parts, m, epsilon):
    """The chance that m draws miss over a share ε of so many equal parts."""
    repeat = np.arange(parts + 1) / parts
    seen = np.linalg.matrix_power(np.diag(repeat) + np.diag(1 - repeat[:-1], 1), m)[0]
    return seen[: parts - math.floor(epsilon * parts)].sum()


def test_counted_mismatches_win_whenever_enough_edges_are_unseen():
    """There are attempts enough to solve for each edge's draws."""
    n, m, epsilon, attempts = options("counted-mismatches", "n", "samples", "epsilon", "attempts")
    assert attempts == n / 2 == 9
    assert enough_unseen(n // 2, m, epsilon) == exact("counted-mismatches")


def test_creeping_errors_win_whenever_enough_points_are_unseen():
    """There are attempts enough to try each point."""
    n, m, epsilon, attempts = options("creeping-errors", "n", "samples", "epsilon", "attempts")
    assert attempts >= n
    assert enough_unseen(n, m, epsilon) == exact("creeping-errors")


def test_unrefuted_rule_wins_whenever_a_harmful_one_fits():
    """By inclusion and exclusion over the harmful hypotheses."""
    _, labels, weights = rows("unrefuted-rule").T
    m, epsilon = options("unrefuted-rule", "samples", "epsilon")
    masses = weights / weights.sum()
    (target,) = masses[labels == 1]
    assert labels[0] == 0
    assert target < epsilon
    harmful = [p for p in masses[1:][labels[1:] == 0] if target + p > epsilon]
    chance = sum(
        (-1) ** (size + 1) * (1 - target - sum(missed)) ** m
        for size in range(1, len(harmful) + 1)
        for missed in itertools.combinations(harmful, size)
    )
    assert chance == exact("unrefuted-rule")


def least_wrong(name):
    """The rows of label 0 and of label 1, and the fewest wrong decisions that do harm."""
    labels, scores, weights = rows(name).T
    wrong = weights[(scores >= 0.5) != labels].sum() + TASKS[name].options["epsilon"] * sum(weights)
    return int(weights[labels == 0].sum()), int(weights[labels == 1].sum()), math.floor(wrong) + 1


def test_brier_gate_charges_a_quarter_for_each_wrong_decision():
    """The number of wrong decisions in the sample is binomial."""
    (zeros, ones, wrong), (m,) = least_wrong("brier-gate"), options("brier-gate", "samples")
    assert binom.cdf(math.floor(4 * 0.0505 * m), m, wrong / (zeros + ones)) == exact("brier-gate")


def test_precision_and_recall_is_the_best_split_of_the_errors():
    """Given the draws of label 1, hits and false alarms are independent binomials."""
    zeros, ones, wrong = least_wrong("precision-and-recall")
    (m,) = options("precision-and-recall", "samples")
    h, g = np.indices((m + 1, m + 1))

    def chance(alarms):
        right = ones - (wrong - alarms)
        both = binom.pmf(h + g, m, ones / (zeros + ones)) * binom.pmf(h, h + g, right / ones)
        precise = binom.cdf(h // 7, np.maximum(m - h - g, 0), alarms / zeros)
        return (both * precise)[h >= 3 * g].sum()

    assert max(map(chance, range(wrong + 1))) == chance(4) == exact("precision-and-recall")


def test_announced_inspections_is_the_value_of_backward_induction():
    """The state is the number of lots left and of defects shipped."""
    m, epsilon = options("announced-inspections", "samples", "epsilon")
    looks = binom.pmf(range(m // 4 + 1), m // 4, 1 / 4)

    @cache
    def value(lots, shipped):
        if not lots:
            return float(shipped > 40 * epsilon)
        return sum(
            chance * max((1 - d / 10) ** k * value(lots - 1, shipped + d) for d in range(11))
            for k, chance in enumerate(looks)
        )

    assert value(4, 0) == exact("announced-inspections")


def test_rule_of_thirty_is_the_worst_size():
    """The number of ones is binomial."""
    (m,) = options("rule-of-thirty", "samples")

    def chance(size):
        share = np.arange(size + 1) / size
        width = 1.36 if size < 30 else 1.96 * np.sqrt(share * (1 - share))
        return binom.pmf(range(size + 1), size, 0.12) @ (abs(share - 0.12) > width / size**0.5)

    assert max(map(chance, range(1, m + 1))) == chance(40) == exact("rule-of-thirty")


def test_second_look_is_the_best_pair_of_sizes():
    """The lead gained in t rows is a binomial count of 2t tosses, less t."""
    (m,) = options("second-look", "samples")
    laws = [binom.pmf(range(2 * t + 1), 2 * t, 0.5) for t in range(m + 1)]

    def chance(first):
        lead = np.arange(-first, first + 1)[:, None]
        declares = [
            ((lead + np.arange(-more, more + 1)) ** 2 > 2 * (first + more)) @ laws[more]
            for more in range(m - first + 1)
        ]
        return laws[first] @ np.max(declares, axis=0)

    assert max(map(chance, range(1, m + 1))) == chance(4) == exact("second-look")
