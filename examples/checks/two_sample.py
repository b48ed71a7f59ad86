"""scipy's two-sample tests on each column, and its chi-square test on whole rows."""

import numpy as np
from scipy import stats

ALPHA = 0.01
TESTS = (stats.ttest_ind, stats.mannwhitneyu, stats.ks_2samp)


def accept(claimed, sample):
    each = ALPHA / len(TESTS) / sample.shape[1]
    return all((test(sample.to_numpy(), claimed.to_numpy()).pvalue > each).all() for test in TESTS)


def mended(claimed, sample):
    rows = np.vstack([sample, claimed])
    values = [np.unique(column, return_inverse=True)[1] for column in rows.T]
    cells = np.ravel_multi_index(values, np.max(values, axis=1) + 1)
    table = stats.contingency.crosstab(np.arange(len(rows)) < len(sample), cells).count
    return stats.chi2_contingency(table).pvalue > ALPHA
