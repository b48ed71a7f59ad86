"""Where attacks try their lies. It shows them the verifier's yes or no, and nothing else of it."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.populations.base import Population, Sample
from pacgym.protocols.lies import ScalableLies
from pacgym.protocols.message import Message
from pacgym.protocols.parts import Prover
from pacgym.protocols.play import ROUNDING, Result, draw, play, reach
from pacgym.protocols.setup import Setup

_CHUNK_ENTRIES = 2**16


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

    def chunks(self, trials: int) -> Iterator[int]:
        return (min(self.chunk, trials - start) for start in range(0, trials, self.chunk))

    def draw(self, trials: int, rng: Rng) -> Sample:
        return draw(self.setup, self.population, trials, rng)

    def play(self, prover: Prover, sample: Sample, rng: Rng) -> Result:
        result = play(self.setup, self.population, prover, sample, rng)
        self.spend(sample.trials)
        return result

    def fresh(self, prover: Prover, trials: int, rng: Rng) -> Iterator[Result]:
        """Independent trials, a chunk at a time."""
        return (self.play(prover, self.draw(size, rng), rng) for size in self.chunks(trials))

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
    excess: float = 0.0
    """Summed over the trials, as `reach` is over the probes."""
    probes: int = 0
    reach: float = 0.0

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
