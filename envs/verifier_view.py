"""What an agent in the verifier's place observes: what the game's own verifier was given."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.match import Match, Result
from pacgym.core.setup import Setup
from pacgym.errors import InputError
from pacgym.populations.base import Population, Sample


class _RecordedSample:
    """Answers as a sample does, and appends each answer to `reads`, with counts as shares."""

    def __init__(self, sample: Sample, reads: list[object]) -> None:
        self._sample, self._reads = sample, reads

    def counts(self, partition: NDArray[np.generic] | None = None, blocks: int = 1) -> Ints:
        counts = self._sample.counts(partition, blocks)
        self._reads.append(counts / counts.sum(axis=-1, keepdims=True).clip(1))
        return counts

    def split(self, size: int) -> list["_RecordedSample"]:
        return [_RecordedSample(part, self._reads) for part in self._sample.split(size)]

    def __getattr__(self, name: str) -> object:
        # A copy is asked for attributes before it has a sample.
        found = getattr(object.__getattribute__(self, "_sample"), name)
        if not inspect.ismethod(found):
            return found

        def recorded(*given: object, **named: object) -> object:
            self._reads.append(answer := found(*given, **named))
            return answer

        return recorded


class RecordedMatch(Match):
    """One trial, which keeps the latest of each array that its verifier had."""

    def __init__(self, setup: Setup, population: Population, rng: Rng) -> None:
        self._reads: list[object] = []
        self.sample = population.sample(setup.samples, 1, rng)
        recorded: Any = _RecordedSample(self.sample, self._reads)
        super().__init__(setup, population, recorded, rng)
        self._opening = len(self._reads)
        self.arrays: dict[int | str, Floats] = {}
        """What it read from its sample, by number, and what it revealed, by name."""

    def send(self, raw: object) -> Result | None:
        del self._reads[self._opening :]
        revealed = self.prompt.data
        result = super().send(raw)
        for key, value in (dict(enumerate(self._reads)) | dict(revealed)).items():
            if (array := np.asarray(value)).dtype.kind in "biuf":
                self.arrays[key] = array.astype(np.float64).ravel()
        return result

    def padded(self, room: Mapping[int | str, int]) -> list[Floats]:
        """Each array, filled up with zeros."""
        if any(len(array) > room.get(key, 0) for key, array in self.arrays.items()):
            raise InputError("the verifier read or revealed more than with the honest prover")
        return [np.append(self.arrays.get(k, []), np.zeros(n))[:n] for k, n in room.items()]


def widths(setup: Setup) -> dict[int | str, int]:
    """The room that each array needs, from honest trials. Several, since one may end early."""
    found: dict[int | str, int] = {}
    rng = np.random.default_rng(0)
    test = setup.guarantee.test
    for population in 4 * setup.populations:
        match = RecordedMatch(setup, population, rng)
        result = None
        while result is None:
            result = match.send(setup.game.honest.respond(population, match.prompt, rng))
            for key, array in match.arrays.items():
                # A lie may lead to a finer partition, but not to one that the test cannot take.
                least = test.cells if test and isinstance(key, int) else 0
                found[key] = max(found.get(key, least), len(array))
    if not any(isinstance(key, int) for key in found):
        raise InputError(f"the verifier of {setup.game.name} reads no numbers from its sample")
    return found
