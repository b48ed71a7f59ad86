"""Statistical-query algorithms (Definition B.3), written as generators."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pacgym import limits
from pacgym.arrays import Floats, Ints, Rng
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


class Execution:
    """One run of an algorithm. It waits at each batch until it is told the atoms' masses."""

    def __init__(self, algorithm: Algorithm, n: int, rng: Rng | None) -> None:
        self._algorithm, self._n, self._asked = algorithm, n, 0
        self.atom: Ints = np.zeros(n, dtype=np.int64)
        self.losses: Floats | None = None
        """The output, once there is one."""
        self._steps: Steps | None = None
        self._coins: Any = rng if algorithm.randomised else _NoCoins()
        self._history: list[tuple[Floats | None, object]] = []
        self._advance(None)

    def __reduce__(self) -> tuple[object, ...]:
        """A generator cannot be copied, so a copy runs the algorithm again up to here."""
        rng = self._coins if self._algorithm.randomised else None
        return _resumed, (self._algorithm, self._n, rng, self._history)

    def answer(self, masses: Floats) -> None:
        if self.losses is None:
            self._advance(np.minimum(self.queries @ masses[: self.queries.shape[1]], 1))

    def _fault(self, problem: str) -> UserCodeError:
        return UserCodeError(f"the algorithm {self._algorithm.__name__} {problem}")

    def _advance(self, answers: Floats | None) -> None:
        algorithm, n = self._algorithm, self._n
        self._history.append((answers, algorithm.randomised and self._coins.bit_generator.state))
        try:
            self._steps = self._steps or algorithm.run(n, self._coins)
            try:
                queries = np.asarray(self._steps.send(answers))
            except StopIteration as stop:
                self.losses = np.array(stop.value, dtype=np.float64)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise self._fault(f"raised {type(error).__name__}: {error}") from error
        if self.losses is not None:
            if self.losses.shape != (n,) or not 0 <= self.losses.min() <= self.losses.max() <= 1:
                raise self._fault(f"must return {n} losses, each in [0, 1]")
            self.atom = np.zeros(n, dtype=np.int64)
            return
        self._asked += 1
        if self._asked > algorithm.batches:
            raise self._fault(f"asked more than its batches={algorithm.batches}")
        if queries.dtype != np.bool_ or queries.shape[1:] != (n,) or not len(queries):
            raise self._fault(f"must yield booleans of shape (queries, {n})")
        self.atom, self.queries = _atoms(queries.tobytes(), n)
        if self.queries.shape[1] > (algorithm.atoms or n):
            raise self._fault(
                f"asked a batch of partition size {self.queries.shape[1]}, "
                f"over its atoms={algorithm.atoms}"
            )


def _resumed(algorithm: Algorithm, n: int, rng: Rng | None, history: list[Any]) -> Execution:
    def wind(state: Any) -> None:
        if rng:
            rng.bit_generator.state = state

    now = rng and rng.bit_generator.state
    wind(history[0][1])
    run = Execution(algorithm, n, rng)
    for answers, state in history[1:]:
        wind(state)
        run._advance(answers)
    wind(now)
    return run
