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
    counts = rows.line_rows(x, y, 6 * 10**9, rng, weights).counts(cuts, 3)[0]
    assert counts.sum(axis=0).reshape(3, 2).sum(axis=0).tolist() == [5 * 10**9, 10**9]
    assert 3 * counts / 1e9 == pytest.approx(np.tile([2, 0, 2, 0, 1, 1], (3, 1)), abs=1e-3)
