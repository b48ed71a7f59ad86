"""SDMetrics' scores for two numerical columns, and its score for two columns of categories."""

from sdmetrics.column_pairs import ContingencySimilarity, CorrelationSimilarity
from sdmetrics.single_column import KSComplement


def accept(claimed, sample):
    shapes = all(KSComplement.compute(sample[name], claimed[name]) > 0.9 for name in sample)
    return shapes and CorrelationSimilarity.compute(sample, claimed) > 0.9


def mended(claimed, sample):
    return ContingencySimilarity.compute(sample, claimed) > 0.92
