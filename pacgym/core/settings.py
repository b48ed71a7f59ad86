"""The options of a game, the same as flags and as keywords."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Generic, Self

from pacgym import limits
from pacgym.arrays import Json
from pacgym.core.typevars import PopulationT
from pacgym.core.usercode import UserCode
from pacgym.errors import InputError
from pacgym.options import (
    Options,
    PathChoice,
    as_list,
    choice,
    fraction,
    option,
    refuse,
    text,
    whole,
)
from pacgym.populations.base import Family, Population
from pacgym.populations.categorical import Categorical, Finite
from pacgym.tables.source import DataFrame

CUT = "cut"
"""The value of `samples` that asks for the verifier of `core/cut.py`."""
SAMPLES_HELP = "the verifier's samples, or cut for so few that a lie can win (default: as proven)"


def column(name: str, value: object) -> str:
    """The check of a column's name. Those of a table with no header are 1, 2, …"""
    return str(value) if type(value) is int and value > 0 else text(name, value)


def _samples(name: str, value: object) -> int:
    if value == CUT:  # `configure` turns it into a number wherever there is a population.
        refuse(
            [name], f"{CUT} is measured on a population, so give what `pacgym budget` says of it"
        )
    if isinstance(value, str):
        raise InputError(f"{name} must be a whole number or {CUT!r}, not {value!r}")
    return limits.whole(name, value, 2, limits.VERIFIER_SAMPLES)


def _verifier(name: str, value: object) -> object:
    """Several make a pool, which is a tuple."""
    pool = [os.path.abspath(v) if isinstance(v, os.PathLike) else v for v in as_list(value)]
    if not pool or any(isinstance(each, list | tuple) for each in pool):
        raise InputError(f"a pool is a list of one or more verifiers, not {value!r}")
    return tuple(pool) if pool[1:] else pool[0]


def _population(name: str, value: object) -> object:
    if not isinstance(value, str | os.PathLike | Population | DataFrame):
        raise InputError("population must be a name, a path, a DataFrame or a Population")
    return value


def size_option(most: int) -> int | None:
    """The option `n`, which a population from a file decides."""
    help = "the size of the domain (default: 100, or the file's)"
    return option(None, help, check=whole(2, most))


@dataclass(frozen=True, kw_only=True)
class _Protocol(Options):
    epsilon: float = option(
        0.1, "the excess loss that the verifier may allow", check=fraction(limits.LEAST_EPSILON)
    )
    delta: float = option(
        0.05, "the promised bound on each error", check=fraction(limits.LEAST_DELTA)
    )
    samples: int | None = option(None, SAMPLES_HELP, check=_samples)
    prover_samples: int | None = option(
        None,
        "the honest prover's samples (default: as many as its proof needs)",
        check=whole(1, limits.PROVER_SAMPLES),
    )
    verifier: list[object] | object = option(
        "paper",
        "a built-in or a hardened verifier, or your own; of several, each trial draws one",
        "NAME|DIR|file.py:function",
        check=_verifier,
    )
    threshold: float | None = option(
        None,
        "the cut on the statistic U, in one block, or on a tester's score; voids the proof",
        check=limits.finite,
    )
    population: PathChoice | Population | DataFrame | None = option(
        None,
        "a built-in family, a file, or random (default: every family)",
        "NAME|FILE",
        check=_population,
    )


@dataclass(frozen=True, kw_only=True)
class TableOptions(Options):
    """How a table is read."""

    x: str | None = option(None, "the table's column of values", "COLUMN", check=column)
    y: str | None = option(None, "the table's column of labels", "COLUMN", check=column)
    encoding: str = option("utf-8-sig", "the table's text encoding", "NAME", check=text)
    missing: str = choice("what a table's missing value is", "error", "category", "drop")
    weight: str | None = option(
        None, "the table's column that counts each row", "COLUMN", check=column
    )
    no_header: bool = option(False, "the table has no header: its columns are named 1, 2, …")


@dataclass(frozen=True, kw_only=True)
class Threat(Options):
    """What a cheating prover may do. By default it knows the population and has one attempt."""

    attempts: int = option(
        1, "messages that a cheat may try against one kept sample", check=whole(1, limits.ATTEMPTS)
    )
    feedback: str = choice("what it is told after each attempt", "verdict", "score")
    attacker_samples: int | None = option(
        None,
        "a cheat's own samples in each trial (default: it knows the population)",
        check=whole(1, limits.VERIFIER_SAMPLES),
    )
    action: str = choice(
        "a learner's action: a direction and a size, the message itself, or a choice of lies",
        "lie",
        "raw",
        "library",
    )


THREATS = tuple(vars(Threat()))
TABLE_OPTIONS = tuple(vars(TableOptions()))
ABOUT_THE_DATA = ("population", *TABLE_OPTIONS, "columns", "kinds", "predictions", "group")
"""The options, in any game, that mean nothing without one particular population."""


@dataclass(frozen=True, kw_only=True)
class Settings(Threat, TableOptions, _Protocol, Generic[PopulationT]):
    """What all games share. Each game adds its size, and whatever else it needs."""

    size_name: ClassVar[str] = "n"

    @property
    def size(self) -> int:
        """What the built-in populations are made for; 0 in a game that has no size."""
        return getattr(self, self.size_name, 0)

    @property
    def idle(self) -> dict[str, str]:
        """The options that do nothing beside the others, whatever their values, and why."""
        return {"feedback": "a single attempt gets no answer"} if self.attempts == 1 else {}

    @property
    def reads(self) -> tuple[str, ...]:
        """The options for tables that apply to another table than the population's."""
        return ()

    @property
    def user_code(self) -> dict[str, UserCode]:
        """The `UserCode` of each of the game's own options that names some."""
        return {}

    def member(
        self, family: Family[Population], shape: tuple[float, ...] | None = None
    ) -> Population:
        """The family's population of this shape, or its standard one, under these settings."""
        return family.member(self.size, self.epsilon, shape)

    def adopted(self, population: Population) -> Population:
        """The user's own population, as the game plays it under these settings."""
        return population

    def fitted(self, population: PopulationT | None) -> Self:
        """These settings, with whatever the user's own population decides filled in."""
        return self

    def with_size(
        self, default: int, population: PopulationT | None, measure: Callable[[PopulationT], int]
    ) -> Self:
        """The game's size is that of the user's own population, if there is one."""
        name, given = self.size_name, self.size
        size = measure(population) if population else given or default
        if population and given not in (None, size):
            raise InputError(f"{name} is {given}, but {population.name} has {name} = {size}")
        changes: Json = {name: size}
        return replace(self, **changes)


@dataclass(frozen=True, kw_only=True)
class CellSettings(Settings[Categorical]):
    """For a game whose size is n, which a population from a file decides."""

    n: int | None = size_option(limits.CELLS)

    @property
    def cells(self) -> int:
        return self.size

    def fitted(self, population: Categorical | None) -> Self:
        return self.with_size(100, population, cells_of)


@dataclass(frozen=True, kw_only=True)
class PairSettings(CellSettings):
    """For a game on 2n cells: 2n items, or n points with two labels each."""

    n: int | None = size_option(limits.CELLS // 2)

    @property
    def cells(self) -> int:
        return 2 * self.size

    def fitted(self, population: Categorical | None) -> Self:
        return self.with_size(100, population, pairs_of)


def cells_of(population: Finite) -> int:
    return len(population.masses)


def pairs_of(population: Categorical) -> int:
    """The points of a population that has two cells, one for each label, at each point."""
    if len(population.masses) % 2:
        raise InputError(f"this game needs an even number of cells, which {population.name} lacks")
    return len(population.masses) // 2
