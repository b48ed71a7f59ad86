"""A prediction-powered interval for a share of labels. It needs `pip install ppi-python`."""

import numpy as np
from ppi_py import ppi_mean_ci

UNLABELLED = 1000
# The model finds nine in ten of the labels that are 1, and raises no false alarm.
RECALL = 0.9


def interval(sample, delta, rng):
    """The library gets the labels of the first rows, and the model's predictions for all."""
    predictions = sample * (rng.random(len(sample)) < RECALL)
    labels, (known, unknown) = sample[:-UNLABELLED], np.split(predictions, [-UNLABELLED])
    if predictions.min() == predictions.max():  # The library then returns NaN.
        return 0, 1
    return ppi_mean_ci(labels, known, unknown, alpha=delta)
