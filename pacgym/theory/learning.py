"""What a sample of one's own achieves. docs/proofs.md derives each bound."""

import math

from pacgym.theory.numerics import least


def empirical_failure(cells: int, samples: int, distance: float) -> float:
    """A bound on the chance that an empirical distribution is past TV `distance` of the truth."""
    slack = distance - math.sqrt(cells / samples) / 2
    return math.exp(-2 * samples * slack**2) if slack > 0 else 1.0


def empirical_budget(cells: int, distance: float, failure: float) -> int:
    """The fewest samples at which `empirical_failure` is at most `failure`."""
    return least(lambda samples: empirical_failure(cells, samples, distance) <= failure)


def equal_cells_failure(k: int, samples: int, distance: float) -> float:
    """The same bound for a k×2 table whose cells hold equal shares of the sample itself."""
    used = samples // k * k
    if used == 0:
        return 1.0
    # The table is within (√(k ln 2 + L) + √L) / √(2M) + ½√(k/M) + k/M, except with chance 2e^-L.
    slack = (distance - math.sqrt(k / used) / 2 - k / used) * math.sqrt(2 * used)
    subsets = k * math.log(2)
    if slack <= math.sqrt(subsets):
        return 1.0
    return min(1.0, 2 * math.exp(-(((slack**2 - subsets) / (2 * slack)) ** 2)))


def equal_cells_budget(k: int, distance: float, failure: float) -> int:
    """The fewest samples at which `equal_cells_failure` is at most `failure`."""
    return k * least(lambda share: equal_cells_failure(k, share * k, distance) <= failure)


def intervals_budget(d: int, epsilon: float, delta: float) -> int:
    """Samples from which ERM over unions of d intervals has excess ≤ ε with chance 1 - δ."""
    by_dkw = math.ceil(32 * d**2 * math.log(2 / delta) / epsilon**2)
    by_vc = least(
        lambda m: m * epsilon**2 / 32 >= 2 * d * math.log(math.e * m / d) + math.log(4 / delta), d
    )
    return min(by_dkw, by_vc)
