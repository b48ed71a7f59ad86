"""Samples of a table's rows, drawn without replacement."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from pacgym.populations import rows
from pacgym.populations.line import Cuts


def test_a_subset_of_counts_has_the_hypergeometric_law(rng):
    counts = np.array([3, 4, 2])
    seen = Counter(tuple(rows.subset(counts, 4, rng)) for _ in range(3000))
    law = stats.multivariate_hypergeom(counts, 4).pmf([*seen])
    assert law.sum() == pytest.approx(1)
    assert stats.chisquare([*seen.values()], 3000 * law).pvalue > 1e-5


def test_a_large_sample_uses_no_row_twice_and_cuts_ties_by_their_share(rng):
    x, y, weights = np.array([1.0, 0, 2]), np.array([0, 0, 1], bool), np.array([4, 1, 1]) * 10**9
    cuts = Cuts(np.array([[1.0, 1]]), np.array([[0.25, 0.75]]))
    counts = rows.line_rows(*rows.tally(x, y, weights), 6 * 10**9, rng).counts(cuts, 3)[0]
    assert counts.sum(axis=0).reshape(3, 2).sum(axis=0).tolist() == [5 * 10**9, 10**9]
    assert 3 * counts / 1e9 == pytest.approx(np.tile([2, 0, 2, 0, 1, 1], (3, 1)), abs=1e-3)


@pytest.mark.parametrize("weight", [10**3, 10**9])
def test_moving_one_cut_moves_no_row_across_another(weight):
    x, y, weights = np.array([0.0, 1]), np.array([False, True]), np.array([weight, weight])

    def below(*ties):
        sample = rows.line_rows(*rows.tally(x, y, weights), weight, np.random.default_rng(0))
        return sample.counts(Cuts(np.ones((1, 2)), np.array([ties])), 3)[0].cumsum(axis=1)

    assert np.array_equal(below(0.1, 0.7)[:, 3], below(0.3, 0.7)[:, 3])
    assert np.array_equal(below(0.1, 0.7)[:, 3], below(0.7, 0.9)[:, 1])


def test_blocks_and_parts_of_a_sample_share_no_row(rng):
    sample = rows.category_rows(np.arange(50), np.ones(50, int), 50, 40, rng)
    early, late = sample.split(10)
    taken = np.vstack([early.counts(blocks=3)[0], late.counts()[0]])
    assert taken.sum(axis=1).tolist() == [10] * 4
    assert np.array_equal(taken.sum(axis=0), sample.counts()[0, 0])
