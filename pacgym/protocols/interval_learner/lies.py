"""Lies in `interval-learner`."""

import numpy as np

from pacgym.arrays import Floats
from pacgym.core.lies import LieSpace, Picture
from pacgym.core.roles import Prompt
from pacgym.populations.concept import Concept
from pacgym.protocols.interval_learner.protocol import EmptyMessage, LearnerSettings

_BINS = 100


class NoLies(LieSpace[LearnerSettings, Concept, EmptyMessage]):
    """Actions are ignored."""

    features_per_cell = 1
    centred = True
    cells = 1

    @property
    def most_harm(self) -> float:
        return float(self.population.masses[:, 1].sum())

    def features(self, prompt: Prompt) -> Floats:
        return np.full((1, 1, 1), min(self.most_harm, 1))

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> EmptyMessage:
        return EmptyMessage()

    def picture(self, prompt: Prompt, message: EmptyMessage) -> Picture:
        labels = self.population.quantiles((np.arange(_BINS) + 0.5) / _BINS)[1]
        words = f"There is no message. The target interval has mass {self.most_harm:.4g}."
        return Picture(labels, None, "percentile of x", "label", words)
