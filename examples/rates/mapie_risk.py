"""MAPIE's `bernstein` upper bound on a risk. It needs `pip install mapie`."""

import numpy as np
from mapie.risk_control.methods import get_r_hat_plus

# Three neighbouring thresholds of a model, whose losses fall a little from each to the next.
THRESHOLDS, LOSSES = np.array([0.50, 0.49, 0.48]), np.array([1.0, 0.98, 0.96])


def bernstein(sample, delta):
    """The bound for the first threshold, whose losses are the sample."""
    _, bounds = get_r_hat_plus(
        sample[:, None] * LOSSES, THRESHOLDS, "rcps", "bernstein", delta, None
    )
    return -np.inf, bounds[0]
