"""SDMetrics' score for a numerical column, and its score for a column of categories."""

from sdmetrics.single_column import KSComplement, TVComplement


def accept(claimed, sample):
    return all(KSComplement.compute(sample[name], claimed[name]) > 0.9 for name in sample)


def mended(claimed, sample):
    # The score leaves out blanks, and the real column has none.
    return claimed.notna().all(axis=None) and all(
        TVComplement.compute(sample[name], claimed[name]) > 0.93 for name in sample
    )
