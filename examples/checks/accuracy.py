"""A gate on scikit-learn's accuracy, and one that asks for evidence of it."""

from scipy.stats import binom
from sklearn.metrics import accuracy_score

ALLOWED = 0.03


def accept(y_true, y_score, level):
    return accuracy_score(y_true, y_score >= 0.5) > 1 - level - ALLOWED


def mended(y_true, y_score, level):
    """So many right answers must be unlikely for a model that is worse than allowed."""
    right = accuracy_score(y_true, y_score >= 0.5, normalize=False)
    return binom.sf(right - 1, len(y_true), 1 - level - ALLOWED) < 0.025
