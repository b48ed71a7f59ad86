"""The calibration error from scikit-learn's curve: in ten bins, and in a bin for each hundredth."""

import numpy as np
from sklearn.calibration import calibration_curve


def binned_error(y_true, y_score, bins):
    shares, means = calibration_curve(y_true, y_score, n_bins=bins)
    # The curve leaves out the sizes of its bins, so they are counted here by its rule.
    sizes = np.bincount(np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], y_score))
    return np.average(np.abs(shares - means), weights=sizes[sizes > 0])


def accept(y_true, y_score, level):
    return binned_error(y_true, y_score, 10) < level + 0.03


def mended(y_true, y_score, level):
    return binned_error(y_true, y_score.round(2), 101) < level + 0.03
