"""Random streams, from one seed."""

import zlib
from collections.abc import Iterator

import numpy as np

from pacgym.arrays import Rng


def stream(seed: int, purpose: str) -> Rng:
    """Each purpose has a stream of its own, so confirmation never meets what search has seen."""
    key = zlib.crc32(purpose.encode())
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(key,)))


def seeds(seed: int, purpose: str) -> Iterator[int]:
    """A seed for each of many measurements."""
    rng = stream(seed, purpose)
    while True:
        yield int(rng.integers(2**63))
