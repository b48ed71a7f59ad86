"""Drift checks of one column, and the lies with new values that pass them."""

from typing import Any

import numpy as np

from pacgym.arrays import Floats, Json


def _similar(real: Any, claimed: Any) -> bool:
    """The distribution functions are near, on the bins of the real column."""
    edges = np.arange(real.min(), real.max() + 2)
    p, q = (np.histogram(each, edges)[0].cumsum() for each in (real, claimed))
    return bool(np.abs(p / p[-1] - q / max(q[-1], 1)).max() < 0.06)


def without_blanks(sample: Any, claimed: Any) -> bool:
    return _similar(sample.age, claimed.age.dropna().clip(18, 67))


def in_own_bins(sample: Any, claimed: Any) -> bool:
    return not claimed.age.hasnans and _similar(sample.age, claimed.age)


def over_range(sample: Any, claimed: Any) -> bool:
    """The earth mover's distance is a small part of the range."""
    both = np.sort([sample.age, claimed.age])
    return bool(np.abs(both[0] - both[1]).mean() < 0.03 * np.ptp(both))


def _with(masses: Floats, *new: float) -> Json:
    """With these weights on the blank, and on values just above, just below and far above."""
    weights = np.append((1 - sum(new)) * masses, new)
    return {"codes": np.arange(len(weights))[:, None], "weights": weights}


def blank(masses: Floats, harm: float) -> Json:
    return _with(masses, harm)


def beyond(masses: Floats, harm: float) -> Json:
    return _with(masses, 0, 0, harm)


def masked(masses: Floats, harm: float) -> Json:
    return _with(masses, 0, harm - 0.01, 0, 0.01)
