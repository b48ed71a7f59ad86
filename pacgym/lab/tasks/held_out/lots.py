"""Acceptance sampling, in which the supplier is told how hard each lot will be inspected."""

from dataclasses import dataclass

import numpy as np

from pacgym import Categorical, parts
from pacgym.arrays import Floats, Rng
from pacgym.populations.base import Sample

LOTS, ITEMS = 4, 10


@dataclass(frozen=True, eq=False)
class Lot(parts.Message):
    defects: Floats = parts.bounded(0, ITEMS, whole=True)
    """So many of the lot's items, from the first on, are defective."""


class Inspector(parts.Verifier):
    """Each round has its own draws from a warehouse, whose first cells are the supplier's lot."""

    def start(self, sample: Sample, rng: Rng) -> parts.Prompt:
        self.drawn = sample.counts(blocks=LOTS)[..., :ITEMS]
        self.live, self.shipped = np.ones(sample.trials, bool), np.zeros(sample.trials)
        self.round = 0
        return self.ask()

    def ask(self) -> parts.Prompt:
        data = {"inspections": self.drawn[:, self.round].sum(axis=1), "shipped": self.shipped}
        return parts.Prompt(self.settings, len(self.live), self.round, self.live, data)

    def receive(self, message: Lot) -> parts.Prompt | parts.Outcome:
        formed = self.live & message.in_bounds(self.settings)
        found = self.drawn[:, self.round] * (np.arange(ITEMS) < message.defects[:, None])
        self.live = formed & ~found.any(axis=1)
        self.shipped = self.shipped + np.where(formed, message.defects, 0)
        self.round += 1
        return self.ask() if self.round < LOTS else parts.Outcome(self.shipped, formed, self.live)


GAME = parts.Game(
    name="announced-lots",
    message=Lot,
    families=(
        parts.Family("warehouse", "four lots", lambda name, *_: Categorical(name, [0.025] * 40)),
    ),
    verifiers=(parts.VerifierSpec("paper", "rejects on any defect that it finds", Inspector),),
    honest=parts.FunctionProver(lambda *_: 0),
    referee=lambda settings, population, shipped: shipped / (LOTS * ITEMS),
    rounds=lambda settings: LOTS,
)
