"""The options of a stated error rate, and the populations that they allow."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pacgym import limits
from pacgym.arrays import Floats, Ints
from pacgym.core.settings import THREATS, Settings
from pacgym.errors import InputError
from pacgym.options import as_list, changed_fields, fraction, option, refuse, whole
from pacgym.populations.base import Family, Population
from pacgym.populations.categorical import Categorical
from pacgym.populations.families import Shape
from pacgym.populations.mixture import RANDOM
from pacgym.populations.urns import Urns, spaced, with_mean
from pacgym.theory.stopping import MISS

_ROWS = whole(1, limits.LOOKED_ROWS)


def _looks(name: str, value: object) -> object:
    if isinstance(value, str) and not value.isdecimal():
        if value != "all":
            raise InputError(f"{name} must be a whole number or all, not {value!r}")
        return value
    return _ROWS(name, int(value) if isinstance(value, str) else value)


def _sizes(name: str, value: object) -> list[int]:
    sizes = [limits.whole(name, each, 1, limits.LOOKED_ROWS) for each in as_list(value)]
    if not sizes or sizes != sorted({*sizes}):
        raise InputError(f"{name} must be rising sizes, not {sizes}")
    return sizes


@dataclass(frozen=True, kw_only=True)
class RateSettings(Settings[Urns]):
    epsilon: float | None = option(  # type: ignore[assignment]
        None,
        "also judge completeness: how near the ends must be, or the effect that must be found",
        check=fraction(limits.LEAST_EPSILON),
    )
    samples: int | None = option(
        None, "the most rows that the check gets (default: 100)", check=whole(2, limits.LOOKED_ROWS)
    )
    n: int | None = option(
        None, "evenly spaced values from 0 to 1; 2 is a coin (default: 11)", check=whole(2, 1001)
    )
    looks: str | int | None = option(
        None, "run the check up to K times, when the cheat chooses", "K|all", check=_looks
    )
    look_at: list[int] | None = option(None, "run the check at these sizes", check=_sizes)
    without_replacement: int | None = option(
        None, "the population has so many members", check=whole(2, limits.MEMBERS)
    )

    # Each game makes options of some of these.
    groups = 1
    level = 0.5
    declares = False
    """Whether the check answers yes or no, and not with an interval."""

    @property
    def means(self) -> tuple[float, float]:
        """The least and the most that the cheat's population may have."""
        return 0.0, 1.0

    def truth(self, population: Urns) -> float:
        """What an interval must hold."""
        return float(population.means[0])

    def loss(self, population: Urns, ends: Floats) -> Floats:
        """1 for each trial that erred. A row starts with the ends that all its looks share."""
        raise NotImplementedError

    def honest_loss(self, population: Urns, ends: Floats) -> Floats:
        """Over ε for each trial that fails to be complete. A row ends with its last interval."""
        return np.zeros(len(ends))

    def for_honest(self, population: Urns) -> Urns:
        """The population near this one on which completeness is judged."""
        return population

    @property
    def one_sided(self) -> bool:
        return self.declares and self.groups == 1

    @property
    def rows(self) -> int:
        assert self.samples
        return self.samples

    @cached_property
    def sizes(self) -> Ints:
        """Those at which a look can be."""
        return np.array(range(1, self.rows + 1) if self.looks else self.look_at or [self.rows])

    @property
    def timed(self) -> int:
        """The looks whose sizes the cheat chooses."""
        return self.looks if isinstance(self.looks, int) else 0

    @property
    def rounds(self) -> int:
        return self.timed or len(self.sizes)

    def __post_init__(self) -> None:
        super().__post_init__()
        threats = changed_fields(self, *(each for each in THREATS if each != "action"))
        if isinstance(self.population, str) and self.population == RANDOM:
            threats.append("population random")
        refuse(threats, "the cheat chooses the population, and with --looks when the check runs")
        if self.looks and self.look_at:
            raise InputError("give --looks or --look-at, not both")
        if self.samples is None:
            return
        if max([self.timed, *(self.look_at or ())]) > self.rows:
            raise InputError(f"these looks need more than the {self.rows:,} rows of --samples")
        if self.rows > (members := self.without_replacement or self.rows):
            raise InputError(f"--samples {self.rows:,} is more than the {members:,} members")

    def fitted(self, population: Urns | None) -> Self:
        sized = self.with_size(11, population, lambda each: len(each.values))
        return replace(sized, samples=self.samples or max(2, *self.look_at or [100]))

    def adopted(self, population: Population) -> Population:
        if not isinstance(population, Categorical | Urns):
            raise InputError("this game needs a population of type Categorical")
        return self.urns(population.name, population.masses)

    def urns(self, name: str, masses: Floats) -> Urns:
        """One vector of masses serves both groups."""
        each = np.broadcast_to(masses, (self.groups, masses.shape[-1]))
        return Urns(name, each, self.without_replacement or 0)

    def member(self, family: Family[Any], shape: Shape | None = None) -> Urns:
        """A standard member is moved to an allowed mean: for a test, the level itself."""
        found = family.member(self.size, 0, shape)
        if shape:
            return self.urns(found.name, self.rounded(found.masses, up=False))
        return self.placed(found.name, found.masses, self.level if self.one_sided else None)

    def placed(self, name: str, masses: Floats, mean: float | None = None) -> Urns:
        """The groups' masses, moved to the allowed mean that is nearest to this or to their own."""
        (least, most) = self.means
        masses = np.atleast_2d(masses)
        mean = float(np.clip(masses[0] @ spaced(self.size) if mean is None else mean, least, most))
        masses = np.array([with_mean(each, mean) for each in masses])
        return self.urns(name, self.rounded(masses, up=mean - least < most - mean))

    def rounded(self, masses: Floats, *, up: bool) -> Floats:
        """Whole shares of the members, if there are any, with the mean rounded `up` or down."""
        if not (members := self.without_replacement):
            return masses
        below = masses.cumsum(axis=-1) * members
        return np.diff(np.floor(below + 1e-6) if up else np.ceil(below - 1e-6), prepend=0) / members

    def allows(self, population: Urns) -> bool:
        least, most = self.means
        return bool(least - MISS <= population.means[0] <= most + MISS)
