"""The options of a game, the same as flags and as keywords."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from pacgym import limits
from pacgym.core.usercode import UserCode
from pacgym.errors import InputError
from pacgym.options import option, unknown
from pacgym.populations.base import Population
from pacgym.tables.source import DataFrame

THREATS = ("attempts", "feedback", "attacker_samples", "action")
"""The options that are about a cheating prover alone."""
TABLE_OPTIONS = ("x", "y", "encoding", "missing", "weight", "no_header")
"""The options that say how a table is read."""
ABOUT_THE_DATA = ("population", *TABLE_OPTIONS, "columns", "kinds", "predictions", "group")
"""The options, in any game, that mean nothing without one particular population."""
_CHOICES = {
    "feedback": ("verdict", "score"),
    "action": ("lie", "raw"),
    "missing": ("error", "category", "drop"),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What all games share. Each game adds its size, and whatever else it needs."""

    size_name: ClassVar[str] = "n"

    epsilon: float = option(0.1, "the excess loss that the verifier may allow")
    delta: float = option(0.05, "the promised bound on each error")
    samples: int | None = option(None, "the verifier's samples (default: the proven budget)")
    prover_samples: int | None = option(
        None, "the honest prover's samples (default: as many as its proof needs)"
    )
    verifier: str | Callable[..., object] | object = option(
        "paper", "a built-in or a hardened verifier, or your own", "NAME|DIR|file.py:function"
    )
    threshold: float | None = option(
        None, "the cut on the statistic U, in one block, or on a tester's score; voids the proof"
    )
    population: str | os.PathLike[str] | Population | DataFrame | None = option(
        None, "a built-in family, a file, or random (default: every family)", "NAME|FILE"
    )
    x: str | None = option(None, "the table's column of values", "COLUMN")
    y: str | None = option(None, "the table's column of labels", "COLUMN")
    encoding: str = option("utf-8-sig", "the table's text encoding", "NAME")
    missing: str = option("error", "what a table's missing value is", "error|category|drop")
    weight: str | None = option(None, "the table's column that counts each row", "COLUMN")
    no_header: bool = option(False, "the table has no header: its columns are named 1, 2, …")
    attempts: int = option(1, "messages that a cheat may try against one kept sample")
    feedback: str = option("verdict", "what it is told after each attempt", "verdict|score")
    attacker_samples: int | None = option(
        None, "a cheat's own samples in each trial (default: it knows the population)"
    )
    action: str = option(
        "lie", "a learner's action: a direction and a size, or the message itself", "lie|raw"
    )

    def __post_init__(self) -> None:
        self._check("epsilon", limits.fraction, limits.LEAST_EPSILON)
        self._check("delta", limits.fraction, limits.LEAST_DELTA)
        self._check_given("samples", limits.whole, 2, limits.VERIFIER_SAMPLES)
        self._check_given("prover_samples", limits.whole, 1, limits.PROVER_SAMPLES)
        self._check_given("threshold", limits.finite)
        self._check("attempts", limits.whole, 1, limits.ATTEMPTS)
        self._check_given("attacker_samples", limits.whole, 1, limits.VERIFIER_SAMPLES)
        for name, known in _CHOICES.items():
            if getattr(self, name) not in known:
                raise unknown(name, getattr(self, name), known)
        if isinstance(self.verifier, os.PathLike):
            object.__setattr__(self, "verifier", os.path.abspath(self.verifier))
        if not (
            isinstance(self.verifier, str)
            or callable(self.verifier)
            or hasattr(self.verifier, "slip")
        ):
            raise InputError(f"verifier must be a name or a function, not {self.verifier!r}")
        if not isinstance(self.population, str | os.PathLike | Population | DataFrame | None):
            raise InputError("population must be a name, a path, a DataFrame or a Population")
        if self.no_header not in (True, False):
            raise InputError(f"no_header must be true or false, not {self.no_header!r}")
        for name in ("x", "y", "weight") if self.no_header else ():
            if type(getattr(self, name)) is int:
                object.__setattr__(self, name, str(getattr(self, name)))
        for name in ("x", "y", "weight", "encoding"):
            if not isinstance(getattr(self, name), str | None):
                raise InputError(f"{name} must be a name, not {getattr(self, name)!r}")

    def _check(self, name: str, check: Callable[..., object], *bounds: float) -> None:
        """Check a field, and keep it as a plain Python number."""
        object.__setattr__(self, name, check(name.replace("_", "-"), getattr(self, name), *bounds))

    def _check_given(self, name: str, check: Callable[..., object], *bounds: float) -> None:
        if getattr(self, name) is not None:
            self._check(name, check, *bounds)

    @property
    def size(self) -> int:
        """What the built-in populations are made for; 0 in a game that has no size."""
        return getattr(self, self.size_name, 0)

    @property
    def idle(self) -> dict[str, str]:
        """The options that do nothing beside the others, whatever their values, and why."""
        return {"feedback": "a single attempt gets no answer"} if self.attempts == 1 else {}

    @property
    def user_code(self) -> dict[str, UserCode]:
        """The `UserCode` of each of the game's own options that names some."""
        return {}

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

    @property
    def cells(self) -> int:
        return self.size

    def fitted(self, population: Any) -> Self:
        return replace(self, n=sized("n", self.n, 100, population, lambda each: len(each.masses)))


@dataclass(frozen=True, kw_only=True)
class PairSettings(CellSettings):
    """For a game on 2n cells: 2n items, or n points with two labels each."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_given("n", limits.whole, 2, limits.CELLS // 2)

    @property
    def cells(self) -> int:
        return 2 * self.size

    def fitted(self, population: Any) -> Self:
        return replace(self, n=sized("n", self.n, 100, population, pairs_of))


def pairs_of(population: Any) -> int:
    """The points of a population that has two cells, one for each label, at each point."""
    if len(population.masses) % 2:
        raise InputError(f"this game needs an even number of cells, which {population.name} lacks")
    return len(population.masses) // 2


def sized(
    name: str, given: int | None, default: int, population: Any, measure: Callable[[Any], int]
) -> int:
    """The game's size: that of the user's own population, if there is one."""
    if population is None:
        return given or default
    if given not in (None, size := measure(population)):
        raise InputError(f"{name} is {given}, but {population.name} has {name} = {size}")
    return size
