"""The options of `model`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from pacgym import limits
from pacgym.core.settings import Settings, sized
from pacgym.core.usercode import UserCode, is_user_code
from pacgym.errors import InputError
from pacgym.options import option, unknown
from pacgym.protocols.model.metrics import METRICS, Metric, UserMetric

_BUILT_IN_LEAST_GROUP = 0.02


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    predictions: str | None = option(None, "the table's column of honest scores", "COLUMN")
    group: str | None = option(None, "the table's column of groups", "COLUMN")
    metric: Any = option(
        None, f"{', '.join(METRICS)}, or yours (default: error)", "NAME|file.py:function"
    )
    least_group: float | None = option(
        None, "for parity, the promised share of the smallest group (default: the file's, or 0.02)"
    )
    n: int | None = option(None, "the number of rows (default: 400, or the file's)")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_given("n", limits.whole, 2, limits.CELLS)
        self._check_given("least_group", limits.fraction, 1e-12)
        if self.x is not None:
            raise InputError("model takes no --x: a check gets all the other columns")
        for name in ("predictions", "group"):
            if self.no_header and type(getattr(self, name)) is int:
                object.__setattr__(self, name, str(getattr(self, name)))
            if not isinstance(getattr(self, name), str | None):
                raise InputError(f"{name} must be a name, not {getattr(self, name)!r}")
        if not (isinstance(self.metric, str | None) or callable(self.metric)):
            raise InputError(f"metric must be a name or a function, not {self.metric!r}")
        if self.metric is not None and not self.user_code and self.metric not in METRICS:
            raise unknown("metric", self.metric, [*METRICS, "file.py:function"])

    @cached_property
    def user_code(self) -> dict[str, UserCode]:
        own = self.metric is not None and is_user_code(self.metric)
        return {"metric": UserCode(self.metric)} if own else {}

    @cached_property
    def measure(self) -> Metric:
        if self.user_code:
            return UserMetric.of(self.user_code["metric"])
        return METRICS[self.metric or "error"]

    @cached_property
    def takes_rows(self) -> bool:
        """Whether the user's check or metric asks for the table's other columns."""
        own = [UserCode(self.verifier)] if is_user_code(self.verifier) else []
        return any(code.asks_for("rows") for code in (*own, *self.user_code.values()))

    @property
    def idle(self) -> dict[str, str]:
        if self.metric == "parity":
            return super().idle
        return super().idle | {"least_group": "it is for the metric parity"}

    def fitted(self, population: Any) -> Self:
        least = _BUILT_IN_LEAST_GROUP
        if population is None and (self.predictions or self.group):
            raise InputError(
                "--predictions and --group name columns of a table: give it with --population"
            )
        if population is not None:
            least = min(smallest_group(population), 0.5)
            if self.takes_rows and population.withheld:
                population.withheld.frame()  # Once, and before any work is done.
        n = sized("n", self.n, 400, population, lambda each: len(each.masses))
        promised = (self.least_group or least) if self.metric == "parity" else None
        return replace(self, n=n, least_group=promised)


def smallest_group(population: Any) -> float:
    shares = population.table.groups.totals(population.masses)
    return float(shares[shares > 0].min())
