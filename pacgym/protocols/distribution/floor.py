"""The simulated floor of `distribution`. docs/frontier.md says which verifiers it binds."""

import math

import numpy as np

from pacgym import limits
from pacgym.arrays import Rng
from pacgym.core.lies import JUST_OVER
from pacgym.core.settings import CellSettings
from pacgym.populations.sampling import sampler
from pacgym.theory.floors import random_half_ratio
from pacgym.theory.numerics import least


def simulated_floor(settings: CellSettings, trials: int, rng: Rng) -> int | None:
    """The samples from which any test can tell uniform from a random half of cells made heavy."""
    n = settings.cells // 2 * 2
    eta = 2 * (settings.epsilon + JUST_OVER)
    if eta >= 1 or settings.delta >= 0.5:
        return None
    step = max(1, round(math.sqrt(n) / eta**2 / 32))

    def enough(steps: int) -> bool:
        """The two errors of the best test add up to the mean of min(1, ratio) under uniform."""
        size = min(steps * step, limits.VERIFIER_SAMPLES)
        errors = 0.0
        draw = sampler(size, np.full(n, 1 / n))
        chunk = max(1, 2**20 // (n + 16 * math.isqrt(size // n)))
        for start in range(0, trials, chunk):
            ratio = random_half_ratio(draw(min(chunk, trials - start), rng), eta)
            errors += np.exp(np.minimum(ratio, 0)).sum()
        return errors <= 2 * settings.delta * trials

    return step * least(enough)
