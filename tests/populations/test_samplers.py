"""The compiled samplers against exact laws, and the same checks against samplers made wrong."""

import numpy as np
import pytest
from helpers import LEVEL
from scipy import stats

from pacgym import limits
from pacgym.populations import kernels
from pacgym.populations.sampling import multinomial, sampler
from pacgym.theory.random_draws import alias_table

MASSES = np.array([0.55, 0.3, 0, 0.1, 0.03, 0.015, 0.004, 0.001, 0])
WIDE = np.concatenate([MASSES[:-1], np.zeros(32)])
SPREAD = np.concatenate([MASSES / 2, np.full(20, 0.025)])
DRAWS = 400_000


def binomial(size, p):
    """At the largest size, older scipy is off by percents, and the two limits by under 10^-5."""
    if size < limits.PROVER_SAMPLES:
        return stats.binom(size, p)
    mean = size * p
    return stats.poisson(mean) if p < 1e-6 else stats.norm(mean - 0.5, (mean * (1 - p)) ** 0.5)


def faults(counts, size, masses):
    """Which of totals, marginals, covariances and far tails differ from the multinomial's."""
    found, used = set(), np.flatnonzero(masses)
    if (counts.sum(axis=1) != size).any() or counts[:, masses == 0].any():
        found.add("totals")
    for cell in used:
        law = binomial(size, masses[cell])
        # Any borders would do. These make bins of about equal chance, and two far tails.
        borders = np.unique(np.floor(law.mean() + law.std() * np.linspace(-2.5, 2.5, 21)))
        borders = borders[(borders >= 0) & (borders < size)]
        chances = np.diff(law.cdf(borders), prepend=0, append=1)
        seen = np.bincount(np.searchsorted(borders, counts[:, cell]), minlength=len(chances))
        if stats.chisquare(seen, chances * len(counts)).pvalue < LEVEL / 10:
            found.add("marginals")
        for depth in (-3.7, 3.7, 6):
            border = np.floor(law.mean() + depth * law.std())
            beyond = int(
                (counts[:, cell] > border).sum() if depth > 0 else (counts[:, cell] <= border).sum()
            )
            chance = law.sf(border) if depth > 0 else law.cdf(border)
            tails = stats.binom(len(counts), chance)
            if min(tails.cdf(beyond), tails.sf(beyond - 1)) < LEVEL / 100:
                found.add("tails")
    p = masses[used]
    scores = (counts[:, used] - size * p) / np.sqrt(size)
    exact = np.diag(p) - np.outer(p, p)
    for i, j in zip(*np.triu_indices(len(p)), strict=True):
        products = scores[:, i] * scores[:, j]
        if abs(products.mean() - exact[i, j]) > 5.5 * products.std() / np.sqrt(len(counts)):
            found.add("covariances")
    return found


@pytest.mark.parametrize(
    ("size", "masses", "kernel"),
    [
        (20, WIDE, "by_aliases"),
        (200, SPREAD, "by_poissons"),
        (4000, SPREAD, "by_poissons"),
        (5000, MASSES, "by_binomials"),
        (10**9, MASSES, "by_binomials"),
        (10**13, MASSES, "by_binomials"),
        (limits.PROVER_SAMPLES, MASSES, "by_binomials"),
    ],
)
def test_every_regime_is_multinomial(size, masses, kernel, rng):
    draw = sampler(size, masses)
    assert draw.args[0] is getattr(kernels, kernel)
    assert faults(draw(DRAWS, rng), size, masses) == set()


@pytest.mark.parametrize("size", [10, 5000, 10**9])
def test_a_seed_gives_the_same_counts_whatever_was_drawn_before(size, rng):
    masses = rng.dirichlet(np.ones(300))
    used = sampler(size, masses)
    used(5000, rng)
    first, second = (draw(7, np.random.default_rng(1)) for draw in (used, sampler(size, masses)))
    assert (first == second).all()


def test_light_cells_keep_their_law_at_the_largest_size(rng):
    size = limits.PROVER_SAMPLES
    masses = np.array([3 / size, 0, 0.7, 0, 40 / size, 0.3 - 43 / size, 0])
    assert faults(sampler(size, masses)(DRAWS, rng), size, masses) == set()


def test_each_row_of_masses_gets_its_own_samples(rng):
    rows = np.array([MASSES, MASSES[::-1], np.roll(MASSES, 3)])
    counts = multinomial(700, rows, 50_001, rng).reshape(3, 50_001, -1)
    assert [faults(*each) for each in zip(counts, [700] * 3, rows, strict=True)] == [set()] * 3


def test_a_mass_rounded_to_below_zero_gets_no_count(rng):
    counts = multinomial(limits.PROVER_SAMPLES, np.array([[-1e-16, 0.5, 0.5, -1e-16]]), 1000, rng)
    assert not counts[:, [0, 3]].any()


@pytest.mark.parametrize("size", [5000, 10**9])
def test_many_cells_are_multinomial(size, rng):
    masses = rng.dirichlet(np.ones(2500))
    counts = sampler(size, masses)(8000, rng)
    starts = [0, 1, 1000, 1024, 1025, 2048, 2499]
    merged = np.add.reduceat(counts, starts, axis=1)
    assert faults(merged, size, np.add.reduceat(masses, starts)) == set()
    assert len({row.tobytes() for row in counts}) == 8000


@pytest.mark.parametrize("size", [20, 40, 300])
def test_binomials_are_exact_on_both_sides_of_their_switch(size, rng):
    assert faults(multinomial(size, MASSES[None], DRAWS, rng), size, MASSES) == set()


def biased(rng):
    return sampler(2000, MASSES + 2e-4 * np.array([-1, 1, 0, 0, 0, 0, 0, 0, 0]))(DRAWS, rng)


def not_topped_up(rng):
    return rng.poisson(2000 * MASSES, (DRAWS, len(MASSES)))


def without_far_tails(rng):
    counts = sampler(2000, MASSES)(DRAWS, rng)
    return counts[(np.abs(counts[:, 0] - 1100) < 3.7 * 495**0.5)]


def slightly_coupled(rng):
    """One sample in fifty comes in pairs of equal draws."""
    counts = sampler(2000, MASSES)(DRAWS, rng)
    counts[::50] = 2 * sampler(1000, MASSES)(DRAWS // 50, rng)
    return counts


@pytest.mark.parametrize(
    ("wrong", "fault"),
    [
        (biased, "marginals"),
        (not_topped_up, "totals"),
        (without_far_tails, "tails"),
        (slightly_coupled, "covariances"),
    ],
)
def test_the_checks_catch_a_sampler_that_is_slightly_wrong(wrong, fault, rng):
    assert fault in faults(wrong(rng), 2000, MASSES)


def law_of(table):
    """The chance of each result of an alias table, over all 2^64 words."""
    slots = len(table)
    own = (table // slots) / 2.0**64
    return own + np.bincount((table % slots).astype(int), 1 / slots - own, slots)


@pytest.mark.parametrize("mean", [0.0, 1e-9, 0.7, 5.0, 400.0, 50_000.0])
def test_the_poisson_tables_hold_the_exact_law_far_into_its_tails(mean):
    means, exact = np.array([mean]), stats.poisson(mean)
    windows = kernels.poisson_windows(means)
    (_, mask, least), law = windows[0], law_of(kernels.poisson_tables(means, windows))
    # A word has 64 bits, so each slot's chance is a multiple of 2^-64.
    assert law == pytest.approx(exact.pmf(least + np.arange(mask + 1)), rel=1e-8, abs=2.0**-64)
    assert exact.cdf(least - 1) + exact.sf(least + mask) < 1e-20


def test_an_alias_table_has_its_weights_and_never_gives_an_empty_cell(rng):
    masses = rng.dirichlet(np.full(1000, 0.3)) * (rng.random(1000) < 0.5)
    masses[:2] = -1e-16, 0
    law, exact = law_of(alias_table(masses)), np.pad(masses.clip(0), (0, 24))
    assert law == pytest.approx(exact / exact.sum(), rel=1e-9, abs=1e-15)
    assert not law[exact == 0].any()


def test_cells_whose_means_are_rounded_down_to_nothing_keep_their_law(rng):
    masses = np.concatenate([np.full(8, 0.125 - 2.5e-6), np.full(100, 2e-7)])
    draw = sampler(500, masses)
    assert draw.args[0] is kernels.by_poissons
    starts = np.arange(9)
    counts, merged = np.add.reduceat(draw(100_000, rng), starts, 1), np.add.reduceat(masses, starts)
    assert faults(counts, 500, merged) == set()


BINOMIALS = [(20, 0.5), (33, 0.31), (100, 0.1), (1000, 0.45), (10**4, 0.013), (10**7, 0.5)]
BINOMIALS += [(10**9, 1e-4), (10**15, 1e-14), (10**15, 1e-9), (10**15, 0.3)]


def ratios(n, p, counts):
    """The exact P(k)/P(mode)."""
    mode, mean, rest = np.floor((n + 1) * p), n * p, n * (1 - p)
    if mean < 1e12:
        return stats.binom.pmf(counts, n, p) / stats.binom.pmf(mode, n, p)

    def stirling(k):
        up, down = np.log1p((k - mean) / mean), np.log1p((mean - k) / rest)
        return -(k + 0.5) * up - (n - k + 0.5) * down

    return np.exp(stirling(counts) - stirling(mode))


@pytest.mark.parametrize(("n", "p"), BINOMIALS)
def test_a_count_stands_only_under_the_exact_ratio_far_into_the_tails(n, p):
    depths = np.concatenate([np.linspace(-12, 12, 1001), [-60, -45, 45, 60, 1000]])
    counts = np.unique(np.clip(np.floor(n * p + (n * p * (1 - p)) ** 0.5 * depths), 0, n))
    exact = ratios(n, p, counts)
    # At n = 10^15, the reference has about seven digits.
    for k, ratio in zip(counts, exact, strict=True):
        assert ratio < 1e-200 or kernels._accepts(float(n), p, k, ratio * (1 - 1e-6))
        assert not kernels._accepts(float(n), p, k, ratio * (1 + 1e-6) + 1e-200)
    assert not any(kernels._accepts(float(n), p, k, 1e-300) for k in (-1.0, n + 1.0))
    found = np.exp([kernels._log_ratio(float(n), p, k) for k in counts])
    assert found == pytest.approx(exact, rel=1e-6, abs=1e-200)


@pytest.mark.parametrize(("n", "p"), BINOMIALS)
def test_proposals_cover_the_exact_law_and_are_waved_through_only_under_it(n, p):
    def proposals(v):
        points = np.linspace(0.001, 0.999, 2000)
        counts, heights = np.transpose([kernels._proposal(float(n), p, u, v) for u in points])
        return ratios(n, p, counts), heights

    exact, top = proposals(1.0)
    assert (exact <= top).all()
    for v in [*np.linspace(0.4, 0.9, 11), 0.915, 0.9199, 0.925, 0.95]:
        waved = proposals(v)[1] == 0
        assert (v * top[waved] <= exact[waved]).all()


def test_a_proposal_is_as_high_as_it_is_likely():
    """Only then do the counts that stand follow P(k). At this size, k is nearly continuous."""
    points = np.linspace(0.05, 0.95, 2000)
    counts, heights = np.transpose([kernels._proposal(1e15, 0.3, u, 1.0) for u in points])
    products = (heights * np.gradient(counts, points))[1:-1]
    assert products == pytest.approx(np.median(products), rel=5e-4)
