"""Randomness for a batch of trials that must be independent of each other."""

import numpy as np

from pacgym.arrays import Rng

_DRAWS = frozenset(name for name in dir(np.random.Generator) if not name.startswith("_"))


class WatchedRng(np.random.Generator):
    """Notes whether it was drawn from in a way that several of the trials could share."""

    def __init__(self, rng: Rng, trials: int) -> None:
        super().__init__(rng.bit_generator)
        self.plain, self.trials, self.shared = rng, trials, False

    def __getattribute__(self, name: str) -> object:
        if name in _DRAWS:
            self.shared = True
        return super().__getattribute__(name)


def for_each_trial(rng: Rng, trials: int) -> Rng:
    """The same stream, for code that is known to draw afresh for each of these trials."""
    if not isinstance(rng, WatchedRng):
        return rng
    rng.shared |= trials != rng.trials
    return rng.plain
