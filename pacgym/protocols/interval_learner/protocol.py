"""The rules of `interval-learner`."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pacgym.arrays import Floats
from pacgym.core.game import Guarantee
from pacgym.core.message import Message
from pacgym.core.roles import Outcome, Verifier
from pacgym.core.settings import CellSettings
from pacgym.populations.base import Population
from pacgym.populations.concept import Concept, SpanSample
from pacgym.populations.mixture import RANDOM


@dataclass(frozen=True, kw_only=True)
class LearnerSettings(CellSettings):
    @property
    def idle(self) -> dict[str, str]:
        own = {"n": "it is the number of points in the family point-masses"}
        return super().idle | ({} if self.population in (None, RANDOM, "point-masses") else own)

    def fitted(self, population: Population | None) -> Self:
        return replace(self, n=self.n or 100)


@dataclass(frozen=True, eq=False)
class EmptyMessage(Message):
    """The adversary sends nothing."""


class TightestFit(Verifier):
    sample: SpanSample

    def receive(self, message: EmptyMessage) -> Outcome:
        always = np.ones(self.sample.trials, dtype=np.bool_)
        return Outcome(self.sample.span(), always, always)


def excess_loss(settings: LearnerSettings, population: Concept, span: Floats) -> Floats:
    """Of the closed intervals `span`, where NaN stands for the empty one."""
    ends = np.stack([np.nextafter(span[:, 0], -np.inf), span[:, 1]], axis=1)
    return population.loss(np.nan_to_num(ends)[:, None])


def guarantee(settings: LearnerSettings) -> Guarantee:
    budget = math.ceil(2 / settings.epsilon * math.log(2 / settings.delta))
    return Guarantee.of_learner(budget, lambda samples: 2 * (1 - settings.epsilon / 2) ** samples)
