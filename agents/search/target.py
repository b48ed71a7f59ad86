"""Where attacks try their lies. It shows them the verifier's yes or no, and nothing else of it."""

import copy
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import TypeAlias

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.independence import play_independently
from pacgym.core.lies import ScalableLies
from pacgym.core.message import Message
from pacgym.core.play import ROUNDING, Exchange, Result, draw, play, reach
from pacgym.core.roles import FixedProver, Prover
from pacgym.core.setup import Setup
from pacgym.core.user_prover import UserProver
from pacgym.core.usercode import is_built_in
from pacgym.populations.base import Population, Sample

_CHUNK_ENTRIES = 2**17

Spend: TypeAlias = Callable[[int], None]
"""Is told of each number of trials that is played."""


def _threaded(
    chunk: Callable[[int, int], list[Result]], sizes: Iterable[tuple[int, int]], workers: int
) -> Iterator[list[Result]]:
    """In order, and with only a few chunks in memory. The compiled loops release the GIL."""
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[list[Result]]] = deque()
        for number, size in sizes:
            pending.append(pool.submit(chunk, number, size))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


class Target:
    """One population against the verifier, with a count of the trials spent."""

    def __init__(self, setup: Setup, population: Population, spend: Spend = lambda n: None) -> None:
        self.setup, self.population, self.spend = setup, population, spend
        self.lies = setup.lies(population)
        self.leader: Message | None = None
        """The best fixed lie known here, for a search to start from."""

    def spending(self, spend: Spend) -> "Target":
        """The same target, reporting its trials elsewhere."""
        other = copy.copy(self)
        other.spend = spend
        return other

    @property
    def scalable(self) -> ScalableLies:
        assert isinstance(self.lies, ScalableLies)
        return self.lies

    @cached_property
    def one_message(self) -> bool:
        """Whether a prover speaks once, and is shown nothing first."""
        rng = np.random.default_rng(0)
        return (
            self.setup.rounds == 1 and not Exchange(self.setup, self.draw(1, rng), rng).prompt.data
        )

    @property
    def can_win(self) -> bool:
        return self.lies.most_harm > self.setup.settings.epsilon + ROUNDING

    @property
    def chunk(self) -> int:
        """How many trials to play at once, so that memory is flat in their number."""
        blocks = self.setup.tester.blocks if self.setup.tester else 1
        return max(1, _CHUNK_ENTRIES // (self.lies.cells * blocks))

    def chunks(self, trials: int, times: int = 1) -> Iterator[int]:
        size = times * self.chunk
        return (min(size, trials - start) for start in range(0, trials, size))

    def draw(self, trials: int, rng: Rng) -> Sample:
        return draw(self.setup, self.population, trials, rng)

    def play(self, prover: Prover, sample: Sample, rng: Rng) -> Result:
        result = play(self.setup, self.population, prover, sample, rng)
        self.spend(sample.trials)
        return result

    def fresh(
        self, prover: Prover, trials: int, rng: Rng, *, counted: bool = True
    ) -> Iterator[Result]:
        """Fresh trials, a chunk at a time. Each chunk has a seed of its own.

        Those that are not `counted` are quicker in users' code, but may not be independent.
        """
        setup, population, root = self.setup, self.population, rng.integers(2**63, size=2).tolist()

        def chunk(number: int, size: int) -> Iterable[Result]:
            own = np.random.default_rng([*root, number])
            if counted:
                return play_independently(setup, population, prover, size, own)
            return [play(setup, population, prover, draw(setup, population, size, own), own)]

        # One message for all trials takes little memory, so its chunks can be larger.
        times = 24 if isinstance(prover, FixedProver) and not setup.user_code else 1
        sizes = enumerate(self.chunks(trials, times))
        chunks: Iterable[Iterable[Result]] = itertools.starmap(chunk, sizes)
        # Users' code need not be safe to call from two threads.
        alone = (
            setup.workers == 1
            or setup.user_code
            or not is_built_in(prover)
            or isinstance(prover, UserProver)
        )
        if not alone and trials > times * self.chunk:
            chunks = _threaded(lambda *each: list(chunk(*each)), sizes, setup.workers)
        for result in itertools.chain.from_iterable(chunks):
            self.spend(len(result.accepted))
            yield result

    def reach(self, message: Message, sample: Sample, rng: Rng, steps: int) -> Floats:
        """The largest multiple of the lie that each trial accepts."""
        multiples = reach(self.setup, self.scalable, message, sample, rng, steps)
        self.spend(steps * sample.trials)
        return multiples
