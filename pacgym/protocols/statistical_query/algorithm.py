"""Statistical-query algorithms (Definition B.3), written as generators."""

from collections.abc import Callable, Generator
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from pacgym import limits
from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.loading import blamed
from pacgym.errors import UserCodeError

Steps: TypeAlias = Generator[ArrayLike, Any, ArrayLike]


@dataclass(frozen=True)
class Algorithm:
    run: Callable[[int, Rng], Steps]
    """A generator function of the domain's size n and of coins.

    It yields batches, each a (queries, n) array of booleans, and is sent their answers. It returns
    its hypothesis as the loss, in [0, 1], that this has on each of the n cells.
    """
    batches: int
    """The most batches, b."""
    baseline: Callable[[Floats, float], float]
    """From the true masses and τ: the expected loss under the worst oracle, or an upper bound."""
    atoms: int | None = None
    """The largest partition size, s. None allows n."""
    randomised: bool = False

    def __post_init__(self) -> None:
        limits.whole("batches", self.batches, 1, 1000)
        if self.atoms is not None:
            limits.whole("atoms", self.atoms, 2, limits.CELLS)

    @property
    def __name__(self) -> str:
        return getattr(self.run, "__name__", "algorithm")


def algorithm(
    *,
    batches: int,
    baseline: Callable[[Floats, float], float],
    atoms: int | None = None,
    randomised: bool = False,
) -> Callable[[Callable[[int, Rng], Steps]], Algorithm]:
    """Make a generator function an `Algorithm`, whose fields these are."""
    return lambda run: Algorithm(run, batches, baseline, atoms, randomised)


@lru_cache(maxsize=1024)
def _atoms(queries: bytes, n: int) -> tuple[Ints, Floats]:
    """Each cell's atom (Definition B.6), by first cell, and the atoms that each query holds."""
    matrix = np.frombuffer(queries, np.bool_).reshape(-1, n)
    seen: dict[bytes, int] = {}
    atom = np.array([seen.setdefault(column.tobytes(), len(seen)) for column in matrix.T])
    return atom, 1.0 * matrix[:, np.unique(atom, return_index=True)[1]]


class _NoCoins:
    def __getattr__(self, name: str) -> None:
        raise TypeError("it uses rng, so it must be declared with randomised=True")


class Run:
    """An algorithm after some answers: `asking` its next batch, or ended with its `losses`."""

    def __init__(
        self,
        algorithm: Algorithm,
        n: int,
        coins: int | Rng = 0,
        answers: tuple[Floats | None, ...] = (None,),
        steps: Steps | None = None,
    ) -> None:
        """`steps` is a generator that has had all answers but the last. Generators cannot be
        copied, so without one the algorithm runs again from the seed `coins`.
        """
        self._start = (algorithm, n, coins)
        self._answers = answers
        self._name = algorithm.__name__
        self._following: dict[bytes, Run] = {}
        self.asking = True
        self.losses = np.zeros(n)
        self.atom: Ints = np.zeros(n, np.int64)
        with blamed(f"the algorithm {self._name}"):
            unheard = answers[-1:] if steps else answers
            rng = np.random.default_rng(coins) if algorithm.randomised and not steps else _NoCoins()
            steps = steps or algorithm.run(n, cast(Rng, rng))
            try:
                for each in unheard:
                    queries = np.asarray(steps.send(copy(each)))
            except StopIteration as stop:
                self.asking = False
                self.losses = np.array(stop.value, dtype=np.float64)
        self._steps: Steps | None = steps
        if not self.asking:
            if self.losses.shape != (n,) or not 0 <= self.losses.min() <= self.losses.max() <= 1:
                self._refuse(f"must return {n} losses, each in [0, 1]")
            return
        if len(answers) > algorithm.batches:
            self._refuse(f"asked more than its batches={algorithm.batches}")
        if queries.dtype != np.bool_ or queries.shape[1:] != (n,) or not len(queries):
            self._refuse(f"must yield booleans of shape (queries, {n})")
        self.atom, self.queries = _atoms(queries.tobytes(), n)
        if (size := self.queries.shape[1]) > (algorithm.atoms or n):
            self._refuse(
                f"asked a batch of partition size {size}, over its atoms={algorithm.atoms}"
            )

    def _refuse(self, problem: str) -> None:
        raise UserCodeError(f"the algorithm {self._name} {problem}")

    def __reduce__(self) -> tuple[object, ...]:
        return Run, (*self._start, self._answers)

    def after(self, masses: Floats) -> "Run":
        """Once it is told the atoms' masses. Trials that tell it the same get the same run."""
        if not self.asking:
            return self
        if (key := masses.tobytes()) not in self._following:
            answers = np.minimum(self.queries @ masses[: self.queries.shape[1]], 1)
            self._following[key] = Run(*self._start, (*self._answers, answers), self._steps)
            self._steps = None
        return self._following[key]
