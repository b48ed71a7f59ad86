"""Where attacks try their lies. It shows them the verifier's yes or no, and nothing else of it."""

import copy
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.populations.base import Population, Sample
from pacgym.protocols.lies import ScalableLies
from pacgym.protocols.message import Message
from pacgym.protocols.parts import FixedProver, Prover
from pacgym.protocols.play import ROUNDING, Result, draw, play, reach
from pacgym.protocols.setup import Setup
from pacgym.protocols.usercode import UserProver

_CHUNK_ENTRIES = 2**17


def _threaded(
    chunk: Callable[[int, int], Result], sizes: Iterable[tuple[int, int]], workers: int
) -> Iterator[Result]:
    """In order, and with only a few chunks in memory. The compiled loops release the GIL."""
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        for number, size in sizes:
            pending.append(pool.submit(chunk, number, size))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


class Arena:
    """One population against the verifier, with a count of the trials spent."""

    def __init__(
        self, setup: Setup, population: Population, spend: Callable[[int], None] = lambda n: None
    ) -> None:
        self.setup, self.population, self.spend = setup, population, spend
        self.lies = setup.lies(population)
        self.leader: Message | None = None
        """The best fixed lie known here, for a search to start from."""

    def spending(self, spend: Callable[[int], None]) -> "Arena":
        """The same arena, reporting its trials elsewhere."""
        other = copy.copy(self)
        other.spend = spend
        return other

    @property
    def scalable(self) -> ScalableLies:
        assert isinstance(self.lies, ScalableLies)
        return self.lies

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

    def fresh(self, prover: Prover, trials: int, rng: Rng) -> Iterator[Result]:
        """Independent trials, a chunk at a time. Each chunk has a seed of its own."""
        setup, population, root = self.setup, self.population, rng.integers(2**63, size=2).tolist()

        def chunk(number: int, size: int) -> Result:
            own = np.random.default_rng([*root, number])
            return play(setup, population, prover, draw(setup, population, size, own), own)

        # One message for all trials takes little memory, so its chunks can be larger.
        times = 24 if isinstance(prover, FixedProver) and not setup.user_code else 1
        sizes = enumerate(self.chunks(trials, times))
        results: Iterable[Result] = itertools.starmap(chunk, sizes)
        # Users' code need not be safe to call from two threads.
        alone = setup.workers == 1 or setup.user_code or isinstance(prover, UserProver)
        if not alone and trials > times * self.chunk:
            results = _threaded(chunk, sizes, setup.workers)
        for result in results:
            self.spend(len(result.accepted))
            yield result

    def reach(self, message: Message, sample: Sample, rng: Rng, steps: int) -> Floats:
        """The largest multiple of the lie that each trial accepts."""
        multiples = reach(self.setup, self.scalable, message, sample, rng, steps)
        self.spend(steps * sample.trials)
        return multiples


@dataclass
class Entrant:
    """A frozen prover on one population, with its record on the search stream."""

    attack: str
    arena: Arena
    prover: Prover
    improving: bool = False
    """Whether the search that found it was still gaining when its trials ran out."""
    trials: int = 0
    wins: int = 0
    probes: int = 0
    reach: float = 0.0
    """The multiple of the lie that was accepted, up to 1, summed over the probes."""

    @property
    def rate(self) -> float:
        return self.wins / max(self.trials, 1)

    @property
    def nearness(self) -> float:
        return self.reach / max(self.probes, 1)


@dataclass(frozen=True)
class Attack:
    """Spends a budget of trials on some arenas, and returns frozen provers."""

    name: str
    summary: str
    run: Callable[[Sequence[Arena], int, Rng], Iterable[Entrant]]
    stage: Literal["scout", "follow", "search"] = "scout"
    """Scouts go first, to every population. The others go to the most promising ones, in turn."""
    arenas: int = 3
    """How many of those it wants."""
    effort: int = 0
    """Its part of the trials for attacks; 0 if it needs none."""
    default: bool = True


def blocks(order: Ints, number: int) -> Ints:
    """Each cell's block, when the cells in this order are cut into equal blocks."""
    block = np.empty(len(order), dtype=np.int64)
    block[order] = np.arange(len(order)) * number // len(order)
    return block
