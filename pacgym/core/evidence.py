"""What a verifier puts to its test."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import ClassVar

import numpy as np

from pacgym.arrays import Floats, Ints, Json
from pacgym.populations.sampling import drawn_rows, shuffled_rows


class Evidence(ABC):
    """What a verifier holds in a batch of trials, as the keywords of a user's check."""

    keywords: ClassVar[tuple[str, ...]]
    """Beside `epsilon`, `delta` and `rng`, which every check may take."""
    on_request: ClassVar[tuple[str, ...]] = ()
    """Those that `**kwargs` does not get."""
    of_rows: ClassVar[tuple[str, ...]] = ()
    """Those that have an entry for each of the verifier's samples."""
    trials: int

    @abstractmethod
    def arguments(self, trial: int, names: Collection[str], seed: int) -> Json:
        """At least these keywords of one trial. The seed and the trial fix all that is drawn."""

    def without_new_values(self, trial: int, seed: int) -> "Evidence | None":
        """The same with real values in their place, if this trial's arguments hold new ones."""
        return None


class CellEvidence(Evidence):
    """A claimed table and the counts of a sample, or rows of cell numbers from each."""

    keywords = ("claim", "counts", "sample", "claimed")
    on_request = of_rows = ("sample", "claimed")

    def __init__(self, claim: Floats, counts: Ints, claimed: Ints | None = None) -> None:
        """`claimed` are the counts of the claim's rows, if those are not to be drawn."""
        self.trials = len(counts)
        self.counts = counts
        self._claimed = claimed
        self.claim = np.broadcast_to(claim, counts.shape)

    def arguments(self, trial: int, names: Collection[str], seed: int) -> Json:
        claim = self.claim[trial]
        counts = self.counts[trial]
        found = {"claim": claim.copy(), "counts": counts.copy()}
        if "sample" in names:
            found["sample"] = shuffled_rows(counts, np.random.default_rng([seed, trial, 0]))
        if "claimed" in names:
            rng = np.random.default_rng([seed, trial, 1])
            if self._claimed is None:
                found["claimed"] = drawn_rows(claim, int(counts.sum()), rng)
            else:
                found["claimed"] = shuffled_rows(self._claimed[trial], rng)
        return found
