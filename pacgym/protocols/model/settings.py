"""The options of `model`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

from pacgym import limits
from pacgym.core.settings import Settings, cells_of, column
from pacgym.core.usercode import UserCode, is_user_code, name_or_function
from pacgym.errors import InputError
from pacgym.options import fraction, option, whole
from pacgym.protocols.model.metrics import METRICS, Metric, users_metric

_BUILT_IN_LEAST_GROUP = 0.02


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    predictions: str | None = option(
        None, "the table's column of honest scores", "COLUMN", check=column
    )
    group: str | None = option(None, "the table's column of groups", "COLUMN", check=column)
    metric: str | Callable[..., float] | None = option(
        None,
        f"{', '.join(METRICS)}, or yours (default: error)",
        "NAME|file.py:function",
        check=name_or_function(METRICS),
    )
    least_group: float | None = option(
        None,
        "for parity, the promised share of the smallest group (default: the file's, or 0.02)",
        check=fraction(1e-12),
    )
    n: int | None = option(
        None, "the number of rows (default: 400, or the file's)", check=whole(2, limits.CELLS)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.x is not None:
            raise InputError("model takes no --x: a check gets all the other columns")

    @cached_property
    def user_code(self) -> dict[str, UserCode]:
        return {} if self.metric in (None, *METRICS) else {"metric": UserCode(self.metric)}

    @cached_property
    def measure(self) -> Metric:
        if code := self.user_code.get("metric"):
            return partial(users_metric, code, code.keywords(("y_true", "y_score", "rows")))
        return METRICS[str(self.metric or "error")]

    @cached_property
    def takes_rows(self) -> bool:
        """Whether the user's check or metric asks for the table's other columns."""
        own = [UserCode(self.verifier)] if is_user_code(self.verifier) else []
        return any(code.asks_for("rows") for code in (*own, *self.user_code.values()))

    @property
    def idle(self) -> dict[str, str]:
        own = {} if self.metric == "parity" else {"least_group": "it is for the metric parity"}
        return super().idle | own

    def fitted(self, population: Any) -> Self:
        least = _BUILT_IN_LEAST_GROUP
        if population is None and (self.predictions or self.group):
            raise InputError(
                "--predictions and --group name columns of a table: give it with --population"
            )
        if population is not None:
            least = min(population.smallest_group, 0.5)
            if self.takes_rows and population.withheld:
                population.withheld.frame()  # Once, and before any work is done.
        promised = (self.least_group or least) if self.metric == "parity" else None
        return replace(self.with_size(400, population, cells_of), least_group=promised)
