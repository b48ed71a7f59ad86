"""The game `coverage`: a check gives an interval, and the cheat wins if it misses the truth."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from pacgym import limits
from pacgym.arrays import Floats
from pacgym.core.usercode import UserCode, is_user_code, name_or_function
from pacgym.errors import InputError, UserCodeError
from pacgym.options import as_list, option, refuse
from pacgym.populations.urns import Urns
from pacgym.protocols.shared.rates import checks
from pacgym.protocols.shared.rates.game import rate_game, verifier
from pacgym.protocols.shared.rates.settings import RateSettings
from pacgym.theory.stopping import misses

_NEAR_MISS = 0.02


def _range(name: str, value: object) -> list[float]:
    ends = [limits.finite(name, each) for each in as_list(value)]
    if len(ends) != 2 or not 0 <= ends[0] <= ends[1] <= 1:
        raise InputError(f"{name} must be a low and a high end from 0 to 1, not {ends}")
    return ends


@lru_cache(maxsize=256)
def _target(code: UserCode, population: Urns) -> float:
    given = {"values": population.values.copy(), "masses": population.masses[0].copy()}
    keywords = {name: given[name] for name in code.keywords([*given])}
    try:
        return code.number(**keywords)
    except UserCodeError as error:
        mean = population.means[0]
        error.args = (f"{error} (at a mean of {mean:.6g}, which --mean-range can rule out)",)
        raise


@dataclass(frozen=True, kw_only=True)
class CoverageSettings(RateSettings):
    target: str | Callable[..., float] | None = option(
        None,
        "what the interval is for, from values and masses (default: the mean)",
        "file.py:function",
        check=name_or_function(()),
    )
    mean_range: list[float] | None = option(
        None, "a promise: the least and the most that the population's mean is", check=_range
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target is not None and not is_user_code(self.verifier):
            refuse(["target"], "the built-in verifiers give intervals for the mean")

    @cached_property
    def user_code(self) -> dict[str, UserCode]:
        return {} if self.target is None else {"target": UserCode(self.target)}

    @property
    def means(self) -> tuple[float, float]:
        least, most = self.mean_range or super().means
        return least, most

    def truth(self, population: Urns) -> float:
        code = self.user_code.get("target")
        return _target(code, population) if code else super().truth(population)

    def loss(self, population: Urns, ends: Floats) -> Floats:
        """A near miss loses a little, which guides the search. An end at 0 or 1 was cut there."""
        truth = self.truth(population)
        both = ends[:, :2]
        with np.errstate(all="ignore"):
            gap = np.where(np.isin(both, (0, 1)), np.inf, np.abs(both - truth)).min(axis=1)
            width = np.ptp(both, axis=1)
            nearness = np.fmax(0, 1 - 2 * gap / width) * np.isfinite(width)
        return np.where(misses(ends, truth, truth), 1, _NEAR_MISS * nearness)

    def honest_loss(self, population: Urns, ends: Floats) -> Floats:
        """How far its furthest finite end is. An interval with none says nothing, and fails."""
        finite = np.isfinite(last := ends[:, 2:])
        furthest = np.where(finite, np.abs(last - self.truth(population)), 0).max(axis=1)
        return np.where(finite.any(axis=1), furthest, 1)


GAME = rate_game(
    "coverage",
    "A check gives a confidence interval; the cheat chooses the population, and when to look.",
    CoverageSettings,
    verifier("wald", "the normal interval with the sample's own variance", checks.Wald),
    verifier("student", "the t interval, which is exact only for normal data", checks.Student),
    verifier("bootstrap", "percentiles of the means of 200 resamples", checks.Bootstrap),
)
