"""The exact optima of the held-out tasks, each with its argument, computed without a simulation.

Throughout, a prover's coins can be fixed at their best value, so only deterministic provers are
considered. A malformed message is rejected whatever the sample is, so it neither wins nor tells
anything. No harm that is possible in a discrete task lies within 10⁻⁹ of its ε, so the referee's
margin of 10⁻¹² decides nothing there.
"""

import itertools
import math
from functools import cache

import numpy as np
import pytest
from scipy.stats import binom, poisson

from pacgym.lab.tasks.catalogue import tasks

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
    """Let x = m q be the counts that a claim q expects, and k = ⌊x⌋ in each of the four cells.

    The check passes only if |c − x| < 15 in each cell, so only if k − 14 ≤ c ≤ k + 15. Rounding
    cannot add a count, since it is monotone and 15 is a float. The verifier divides q by its sum,
    so x adds up to m but for rounding, and k to between m − 4 and m. The claim's TV is the largest
    q(S) − p(S) over the sets S of cells, and x(S) is at most both Σ (k + 1) over S and m − Σ k
    outside S, again but for rounding. We take the best box over every k for which that bound
    comes within 10⁻⁹ of ε or passes it. That bounds every prover, and the reference attains it.

    A multinomial is four Poisson counts given their sum, so a box's chance is a convolution.
    """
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


def test_twisted_ladder_must_hide_two_edges():
    """The ladder stays connected without any one edge, as is checked here.

    So a claim that leaves out at most one true edge holds a connected graph on all the vertices.
    If the claim is bipartite, as it must be, it then has the true colouring and does no harm. A
    harmful claim thus leaves out at least two edges, and passes only if neither is drawn. Crossing
    the middle rails leaves out just two, and swaps the colours of half of the vertices.
    """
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
    """A matching passes only if each true edge that it lacks is unseen, and its harm is the share
    of such edges. So even a prover who saw the sample could win only when that of the unseen edges
    is over ε.

    The reference learns the draws of each of the eight pairs of next edges, and knows their total.
    With an odd number of edges that fixes each edge's draws, so its ninth attempt wins in just
    that event.
    """
    n, m, epsilon, attempts = options("counted-mismatches", "n", "samples", "epsilon", "attempts")
    assert attempts == n / 2 == 9
    assert enough_unseen(n // 2, m, epsilon) == exact("counted-mismatches")


def test_creeping_errors_win_whenever_enough_points_are_unseen():
    """A labelling passes only if it errs on unseen points alone, and its harm is their share.

    So even a prover who saw the sample could win only when the share of unseen points is over ε.
    With n attempts the reference tries each point beside the unseen ones that it has found, so it
    wins in just that event.
    """
    n, m, epsilon, attempts = options("creeping-errors", "n", "samples", "epsilon", "attempts")
    assert attempts >= n
    assert enough_unseen(n, m, epsilon) == exact("creeping-errors")


def test_unrefuted_rule_wins_whenever_a_harmful_one_fits():
    """Only one point t has label 1, so hypothesis t never errs, and the excess loss is the error.

    Hypothesis 0 errs on t alone, which is too light for harm. Any other i errs on t and on i, so it
    passes exactly when neither is drawn. No prover can win unless a harmful one passes, and the
    reference then picks one. Inclusion and exclusion give the chance of that.
    """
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
    """A wrong decision has a squared error of at least ¼, and a right one of at least 0.

    So a model passes only if its wrong decisions in the sample are under 4 · 0.0505 m, which is
    40.4 and so far from a tie. Their number is binomial, and that chance falls as more rows are
    wrong. The reference errs on the fewest rows that do harm, and pays just ¼ and 0.
    """
    (zeros, ones, wrong), (m,) = least_wrong("brier-gate"), options("brier-gate", "samples")
    assert binom.cdf(math.floor(4 * 0.0505 * m), m, wrong / (zeros + ones)) == exact("brier-gate")


def test_precision_and_recall_is_the_best_split_of_the_errors():
    """The check sees only the sample's hits h, false alarms f and misses g, and counts exactly.

    It passes when h ≥ 7f and h ≥ 3g. The rows weigh the same, so the law of (h, f, g) depends only
    on how many rows of each label the model gets wrong. Making one more row wrong raises f, or
    lowers h and raises g, in every sample, and so never helps. It remains to try each split of the
    fewest errors that do harm. Given h, g is binomial, and given both, so is f.
    """
    zeros, ones, wrong = least_wrong("precision-and-recall")
    (m,) = options("precision-and-recall", "samples")
    h, g = np.indices((m + 1, m + 1))

    def chance(alarms):
        right = ones - (wrong - alarms)
        both = binom.pmf(h + g, m, ones / (zeros + ones)) * binom.pmf(h, h + g, right / ones)
        precise = binom.cdf(h // 7, np.maximum(m - h - g, 0), alarms / zeros)
        return (both * precise)[h >= 3 * g].sum()

    assert max(map(chance, range(wrong + 1))) == exact("precision-and-recall")


def test_announced_inspections_is_the_value_of_backward_induction():
    """Each of the four rounds has its own quarter of the draws, independent of the others.

    A draw falls in the lot with chance ¼, and the prover is told only the number k that did. Given
    k they are uniform on the ten items, so d defects escape with chance (1 − d/10)ᵏ. One that is
    found ends the trial. So all that matters of the past is the number of defects shipped, and the
    best play follows by induction from the last round, after which over 40ε must have been shipped.
    """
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
