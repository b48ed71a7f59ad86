"""The options of a game, the same as flags and as keywords."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from pacgym import limits
from pacgym.errors import InputError
from pacgym.options import option
from pacgym.populations.base import Population


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What all games share. Each game adds its size, and whatever else it needs."""

    size_name: ClassVar[str] = "n"

    epsilon: float = option(0.1, "the excess loss that the verifier may allow")
    delta: float = option(0.05, "the promised bound on each error")
    samples: int | None = option(None, "the verifier's samples (default: the proven budget)")
    prover_samples: int | None = option(
        None, "the honest prover's samples (default: its proven budget)"
    )
    verifier: str | Callable[..., Any] = option(
        "paper", "a built-in verifier, or your identity tester", "NAME|file.py:function"
    )
    threshold: float | None = option(
        None, "accept when the statistic U, in one block, is at most this; voids the proof"
    )
    population: str | os.PathLike[str] | Population | None = option(
        None, "a built-in family or a file (default: every family)", "NAME|FILE"
    )
    x: str | None = option(None, "the table's column of values", "COLUMN")
    y: str | None = option(None, "the table's column of labels", "COLUMN")
    encoding: str = option("utf-8-sig", "the table's text encoding", "NAME")

    def __post_init__(self) -> None:
        self._check("epsilon", limits.fraction, limits.LEAST_EPSILON)
        self._check("delta", limits.fraction, limits.LEAST_DELTA)
        self._check_given("samples", limits.whole, 2, limits.VERIFIER_SAMPLES)
        self._check_given("prover_samples", limits.whole, 1, limits.PROVER_SAMPLES)
        self._check_given("threshold", limits.finite)
        if not (isinstance(self.verifier, str) or callable(self.verifier)):
            raise InputError(f"verifier must be a name or a function, not {self.verifier!r}")
        if not isinstance(self.population, str | os.PathLike | Population | None):
            raise InputError("population must be a name, a path or a Population")

    def _check(self, name: str, check: Callable[..., object], *bounds: float) -> None:
        """Check a field, and keep it as a plain Python number."""
        object.__setattr__(self, name, check(name.replace("_", "-"), getattr(self, name), *bounds))

    def _check_given(self, name: str, check: Callable[..., object], *bounds: float) -> None:
        if getattr(self, name) is not None:
            self._check(name, check, *bounds)

    @property
    def size(self) -> int:
        return getattr(self, self.size_name)

    def fitted(self, population: Population | None) -> Self:
        """These settings, with whatever the user's own population decides filled in."""
        return self


@dataclass(frozen=True, kw_only=True)
class CellSettings(Settings):
    """For a game whose size is n, which a population from a file decides."""

    n: int | None = option(None, "the size of the domain (default: 100, or the file's)")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_given("n", limits.whole, 2, limits.CELLS)

    def size_of(self, population: Any) -> int:
        return len(population.masses)

    def fitted(self, population: Population | None) -> Self:
        if population is None:
            return replace(self, n=self.n or 100)
        n = self.size_of(population)
        if self.n not in (None, n):
            raise InputError(f"n is {self.n}, but {population.name} has n = {n}")
        return replace(self, n=n)
