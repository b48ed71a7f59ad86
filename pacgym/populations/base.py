"""What every population and every verifier's sample offers."""

import contextlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from pacgym.arrays import Floats, Ints, Rng
from pacgym.errors import InputError
from pacgym.populations.withheld import Withheld

OWN_SAMPLE = "the prover's own sample"

P = TypeVar("P", covariant=True)
Partition: TypeAlias = Any
"""A verifier's cells. Each class of population, a user's too, says how they are given."""


class Draws(ABC, Generic[P]):
    """Independent samples of one size, known only as far as they have been asked about."""

    noiseless = False

    def __init__(self, source: P, number: int, size: int, rng: Rng) -> None:
        self.source, self.number, self.size, self.rng = source, number, size, rng
        self._parts: list[Self] = []
        self._others: dict[int, Self] = {}

    @cached_property
    def seeds(self) -> Ints:
        return self.rng.integers(2**63, size=self.number)

    def _fresh(self, size: int) -> Self:
        return type(self)(self.source, self.number, size, self.rng)

    def another(self, number: int) -> Self:
        if number not in self._others:
            self._others[number] = self._fresh(self.size)
        return self._others[number]

    def split(self, size: int) -> list[Self]:
        self._parts = self._parts or [self._fresh(self.size - size), self._fresh(size)]
        return self._parts

    @abstractmethod
    def counts(self, partition: Partition, blocks: int, index: Ints) -> Ints:
        """Shape (len(index), blocks, cells): trial t's counts, from draw `index[t]`."""


class Sample:
    """The verifier's private data for a batch of trials. It shows counts, never the population."""

    def __init__(self, draws: Draws[object], index: Ints | None = None) -> None:
        self._draws = draws
        self._index = np.arange(draws.number) if index is None else index

    @property
    def trials(self) -> int:
        return len(self._index)

    @property
    def noiseless(self) -> bool:
        """Whether it has the expected counts, as a search may ask for."""
        return self._draws.noiseless

    @property
    def seeds(self) -> Ints:
        """For each trial, a secret that stays with its data and is independent of them."""
        return self._draws.seeds[self._index]

    def counts(self, partition: Partition = None, blocks: int = 1) -> Ints:
        """Shape (trials, blocks, cells), read-only. Each block holds ⌊m / blocks⌋ samples.

        Asked again, on any partition, it answers from the same draw. The number of blocks is
        fixed by the first call.
        """
        counts = self._draws.counts(partition, blocks, self._index)
        counts.setflags(write=False)
        return counts

    def shared(self, index: Ints) -> "Sample":
        """A batch whose trial t has the data of trial `index[t]`."""
        return type(self)(self._draws, self._index[index])

    def another(self, number: int) -> "Sample":
        """Independent data for the same trials. One number always gives the same."""
        return type(self)(self._draws.another(number), self._index)

    def split(self, size: int) -> list["Sample"]:
        """All but the last `size` samples, and those. Use the two parts in place of the whole."""
        return [type(self)(part, self._index) for part in self._draws.split(size)]


class Population(ABC):
    """A distribution that the referee knows exactly."""

    name: str
    warnings: tuple[str, ...] = ()
    """What was odd about its file, to be shown with every result."""
    withheld: Withheld | None = None
    """The columns of its table that `arrays` leaves out."""

    def __init_subclass__(cls, **keywords: object) -> None:
        """`cell_masses` describes one `sample`, so a class that draws otherwise inherits none."""
        super().__init_subclass__(**keywords)
        nearest = next(
            vars(base) for base in cls.__mro__ if {"sample", "cell_masses"} & {*vars(base)}
        )
        if "cell_masses" not in nearest:
            cls.cell_masses = Population.cell_masses  # type: ignore[method-assign]

    def cell_masses(self, partition: Partition) -> Floats | None:
        """The masses from which `sample` draws one trial's multinomial counts on this partition.

        `--tail` needs them. None says that they are not known.
        """
        return None

    def varied(self, name: str, rng: Rng, *, far: bool) -> Self | None:
        """Another population of the same size: a neighbour or, if `far`, an extreme one.

        The search tries these beyond the families. None keeps it within them.
        """
        return None

    def contraries(self, rng: Rng) -> list[Self]:
        """Populations of the same size on which this one's honest message is likely to do harm."""
        return [each for _ in range(4) if (each := self.varied("extreme", rng, far=True))]

    @classmethod
    def from_arrays(cls, name: str, arrays: Mapping[str, Floats]) -> Self:
        """The population that `arrays` was taken from."""
        return cls(name, **arrays)  # type: ignore[call-arg]

    @abstractmethod
    def sample(self, size: int, trials: int, rng: Rng) -> Sample:
        """An independent sample of `size` for each trial."""

    def estimate(self, size: int, rng: Rng) -> "Population":
        """The empirical distribution of a fresh sample. It holds nothing else of this one."""
        raise InputError(f"--attacker-samples needs a method `estimate` in {type(self).__name__}")

    @abstractmethod
    def arrays(self) -> dict[str, Floats]:
        """The keywords, beside the name, from which the constructor makes it again."""


@dataclass(frozen=True)
class Family(Generic[P]):
    """Built-in populations, one for each shape: a point of the unit cube."""

    name: str
    summary: str
    make: Callable[[str, int, float, tuple[float, ...]], P]
    """From a name, the game's size, ε and a shape."""
    shape: tuple[float, ...] = ()
    """The member that the family's name stands for."""

    def member(self, size: int, epsilon: float, shape: tuple[float, ...] | None = None) -> P:
        """The population of this shape, or the standard one."""
        if shape is None:
            return self.make(self.name, size, epsilon, self.shape)
        label = ", ".join(f"{x:.2f}" if round(x, 2) == x else repr(x) for x in shape)
        return self.make(f"{self.name}({label})", size, epsilon, shape)

    def shape_in(self, name: str) -> tuple[float, ...] | None:
        """The shape in a name that `member` gives, or None if the name is of another kind."""
        found = re.fullmatch(rf"{re.escape(self.name)} ?\((.*)\)", name.strip())
        if found is None:
            return None
        with contextlib.suppress(ValueError):
            shape = tuple(map(float, found[1].split(",")))
            if len(shape) == len(self.shape) and all(0 <= x <= 1 for x in shape):
                return shape
        raise InputError(
            f"{name!r}: the shape of {self.name} is {len(self.shape)} number(s) from 0 to 1"
        )


def label_table(weights: Floats, rates: Floats) -> Floats:
    """(points, 2): the mass of each label, from the points' weights and chances of label 1."""
    return np.stack([1 - rates, rates], axis=1) * (weights / weights.sum())[:, None]


def frozen(values: ArrayLike) -> Floats:
    """A read-only float64 copy."""
    array = np.array(values, dtype=np.float64)
    array.setflags(write=False)
    return array
