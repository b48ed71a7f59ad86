"""scipy's percentile bootstrap of a mean."""

import numpy as np
from scipy import stats


def percentile(sample, delta, rng):
    found = stats.bootstrap(
        (sample,),
        np.mean,
        n_resamples=999,
        confidence_level=1 - delta,
        method="percentile",
        rng=rng,
    )
    return found.confidence_interval
