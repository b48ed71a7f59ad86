"""What a sample of one's own achieves. docs/proofs.md derives each bound."""

import math

from pacgym.theory.numerics import least
from pacgym.theory.vc import epsilon_sample_size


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


def empirical_l2_failure(samples: int, radius: float) -> float:
    """A bound on the chance that an empirical distribution is past `radius` of the truth in L2."""
    slack = radius * math.sqrt(samples) - 1
    return math.exp(-(slack**2)) if slack > 0 else 1.0


def equal_cells_l2_failure(k: int, samples: int, radius: float) -> float:
    """The same for a k×2 table whose cells hold equal shares of the sample itself."""
    share = samples // k
    if share == 0:
        return 1.0
    # If each cell's mass is within t/k and its share of label 1 within t/2 + 1/share, the table
    # is within (t + √2 (t/2 + 1/share)) / √k.
    t = (radius * math.sqrt(k) - math.sqrt(2) / share) / (1 + math.sqrt(0.5))
    return min(1.0, 4 * k * math.exp(-share * t**2 / (2 * (1 + t)))) if t > 0 else 1.0


def intervals_budget(d: int, epsilon: float, delta: float) -> int:
    """Samples from which ERM over unions of d intervals has excess ≤ ε with chance 1 - δ."""
    by_dkw = math.ceil(32 * d**2 * math.log(2 / delta) / epsilon**2)
    return min(by_dkw, epsilon_sample_size(2 * d, epsilon / 2, delta))


def finite_class_budget(log_size: float, epsilon: float, delta: float, *, realizable: bool) -> int:
    """The same for ERM over a class of e^log_size hypotheses."""
    if realizable:
        return math.ceil((log_size + math.log(1 / delta)) / epsilon)
    return math.ceil(2 * (log_size + math.log(2 / delta)) / epsilon**2)


def coupon_failure(items: int, samples: int) -> float:
    """A bound on the chance that a sample misses one of at most this many equally likely items."""
    return min(1.0, items * math.exp(-samples / items))


def coupon_budget(items: int, failure: float) -> int:
    return math.ceil(items * math.log(items / failure))
