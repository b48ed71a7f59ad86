"""The worst case on a coin, against brute force, and the inequalities of its proof."""

import functools
import itertools
import math

import numpy as np
import pytest
from scipy import special, stats

import pacgym
from pacgym.theory.stopping import MISS, Table, pocock_cut, states


def table(interval, sizes, looks=0, members=0):
    sizes = np.array(sizes)
    ends = [interval(int(k), int(size)) for size, k in zip(*states(sizes), strict=True)]
    return Table(sizes, np.array(ends, float), looks, members)


def declared(cut, level=0.5):
    def interval(k, size):
        over = k - size * level > cut * math.sqrt(size * level * (1 - level))
        return (math.inf if over else -math.inf, math.inf)

    return interval


def wald(k, size):
    half = 1.96 * math.sqrt(k * (size - k) / size**3)
    return k / size - half, k / size + half


def clopper_pearson(k, size, tail=0.025):
    low = special.betaincinv(k, size - k + 1, tail) if k else 0
    return low, special.betainccinv(k + 1, size - k, tail) if k < size else 1


def best_rule(interval, bias, samples, looks, members=0, fixed=None):
    """The textbook recursion, on conditional chances and with scipy's laws."""
    interval = functools.cache(interval)

    @functools.cache
    def law(size, heads, more):
        if not members:
            return stats.binom.pmf(np.arange(more + 1), more, bias)
        ones = round(bias * members) - heads
        return stats.hypergeom.pmf(np.arange(more + 1), members - size, ones, more)

    def at_look(size, heads, left):
        low, high = interval(heads, size)
        return 1 if low - bias > MISS or bias - high > MISS else value(size, heads, left)

    @functools.cache
    def value(size, heads, left):
        choices = [fixed[-left]] if fixed and left else range(size + 1, (samples + 1) * (left > 0))
        return max(
            (
                sum(
                    chance * at_look(after, heads + more, left - 1)
                    for more, chance in enumerate(law(size, heads * bool(members), after - size))
                    if chance > 0
                )
                for after in choices
            ),
            default=0,
        )

    return value(0, 0, looks)


@pytest.mark.parametrize(
    ("found", "biases", "rate"),
    [
        (table(wald, [100]), (0.2, 0.8), 0.0746),
        (table(declared(1.645), range(1, 201)), (0, 0.5), 0.3548),
        (table(declared(1.992), [40, 80, 120]), (0, 0.5), 0.0531),
        (table(declared(1.992), range(1, 121), 3), (0, 0.5), 0.1187),
        (table(clopper_pearson, [60]), (0, 1), 0.04998),
    ],
)
def test_known_worst_cases(found, biases, rate):
    worst = found.worst(*biases, delta=0.05)
    assert worst.rate == pytest.approx(rate, abs=1e-5 if rate == 0.04998 else 5e-5)
    assert worst.rate <= worst.bound <= worst.rate * (1 + 1e-6)


def test_one_look_is_worst_just_outside_an_end():
    found = table(wald, [100])
    biases = np.concatenate([found.ends[:, 0] - 1e-10, found.ends[:, 1] + 1e-10, [0.2, 0.8]])
    biases = biases[(biases >= 0.2) & (biases <= 0.8), None]
    outside = (found.ends[:, 0] > biases) | (found.ends[:, 1] < biases)
    most = (stats.binom.pmf(np.arange(101), 100, biases) * outside).sum(axis=1).max()
    assert found.worst(0.2, 0.8, delta=0.05).bound == pytest.approx(most, rel=1e-6)


def test_a_gap_that_any_grid_would_step_over_is_found():
    def holed(k, size):
        return (0, 0.3183) if k < 6 else (0.3183 + 1e-9, 1) if k < 9 else (0, 1)

    worst = table(holed, [20]).worst(0.3, 0.33, delta=0.05)
    assert worst.rate == pytest.approx(stats.binom.cdf(8, 20, 0.3183), rel=1e-6)
    assert 0.3183 < worst.bias < 0.3183 + 1e-9


def test_ends_that_touch_never_miss_together():
    touching = table(lambda k, size: (0, 0.5) if k < 5 else (0.5, 1), [10])
    assert touching.worst(0, 1, delta=0.05).bound == pytest.approx(
        stats.binom.sf(4, 10, 0.5), rel=1e-6
    )


def test_a_peak_between_the_ends_is_found():
    only_three = table(lambda k, size: (math.inf if k == 3 else -math.inf, math.inf), [10])
    worst = only_three.worst(0, 0.5, delta=0.05)
    assert worst.rate == pytest.approx(stats.binom.pmf(3, 10, 0.3), rel=1e-6)
    assert worst.rate <= worst.bound <= worst.rate * (1 + 1e-6)


@pytest.mark.parametrize("members", [0, 12])
@pytest.mark.parametrize("fixed", [None, (2, 3, 7)])
def test_the_bound_of_a_range_covers_each_of_its_biases_and_is_exact_for_one(members, fixed, rng):
    ends = np.sort(rng.uniform(-0.6, 1.6, (8, 8, 2)) + np.array([-0.7, 0.7]))

    def interval(k, size):
        return ends[size, k]

    found = table(interval, fixed or range(1, 8), 0 if fixed else 3, members)
    biases = np.arange(13) / 12
    rates = [best_rule(interval, bias, 7, 3, members, fixed) for bias in biases]
    for first, last in itertools.combinations_with_replacement(range(13), 2):
        bound = found.solve(biases[first], biases[last])[0]
        assert bound >= max(rates[first : last + 1]) - 1e-12
        assert first < last or bound == pytest.approx(rates[first], abs=1e-12)
    worst = found.worst(0, 1, delta=0.05)
    assert worst.bound >= max(rates) - 1e-12
    assert worst.rate == pytest.approx(best_rule(interval, worst.bias, 7, 3, members, fixed))


@pytest.mark.parametrize(("looks", "delta", "cut"), [(3, 0.05, 1.992), (5, 0.025, 2.413)])
def test_pococks_cuts_are_the_published_ones(looks, delta, cut):
    """Pocock (1977), Biometrika 64, table 1."""
    assert pocock_cut(looks, delta) == pytest.approx(cut, abs=1e-3)


def student(k, size):
    half = special.stdtrit(size - 1, 0.975) * math.sqrt(k * (size - k) / size**2 / max(size - 1, 1))
    return (k / size - half, k / size + half) if size > 1 else (0, 1)


def exact_test(k, size):
    return (math.inf if special.bdtrc(k - 1, size, 0.5) < 0.05 else -math.inf, math.inf)


CHECKS = {
    "timed-looks": declared(1.992),
    "pocock": declared(2.067),
    "repeated-z": declared(stats.norm.isf(0.05), 0.2),
    "round-sizes": exact_test,
    "peeked-interval": clopper_pearson,
    "early-student": student,
}


@pytest.mark.parametrize("name", CHECKS)
def test_a_tasks_optimum_follows_from_its_check_as_it_is_written_here(name):
    (task,) = (each for each in pacgym.tasks() if each.name == name)
    options, bias = task.options, task.options.get("level", 0.5)
    sizes, members = range(1, options["samples"] + 1), options.get("without_replacement", 0)
    found = table(CHECKS[name], sizes, options["looks"], members)
    assert found.solve(bias, bias)[0] == pytest.approx(task.best_rate, abs=5e-5)
