"""The proven gate of each metric, and a flawed one. docs/proofs.md has the proofs."""

import math
from dataclasses import replace
from functools import partial
from typing import cast

from pacgym.arrays import Floats
from pacgym.core.game import Guarantee, VerifierSpec
from pacgym.errors import InputError
from pacgym.protocols.model.metrics import STEPS, Metric, calibration
from pacgym.protocols.model.protocol import HoldoutVerifier, Ladder, ModelEvidence, objection
from pacgym.protocols.model.settings import ModelSettings
from pacgym.protocols.shared.gate import Gate
from pacgym.theory.numerics import least


def _bias(settings: ModelSettings, samples: int) -> float:
    """How much a sample can overstate the metric, on average."""
    return math.sqrt((STEPS + 1) / samples) if settings.metric == "calibration" else 0.0


class MetricGate(Gate):
    """The metric on the sample, less the honest model's true one."""

    evidence = ModelEvidence
    settings: ModelSettings

    def usual_cut(self) -> float:
        return (self.settings.epsilon + _bias(self.settings, cast(int, self.settings.samples))) / 2

    def metric(self) -> Metric:
        return self.settings.measure

    def statistic(self, evidence: ModelEvidence) -> Floats:
        return self.metric()(evidence.table, evidence.counts, evidence.scores) - evidence.level


class TenBins(MetricGate):
    def metric(self) -> Metric:
        return partial(calibration, width=STEPS // 10)


def failure(settings: ModelSettings, samples: int) -> float:
    """The bound on either error."""
    epsilon, share = settings.epsilon, settings.least_group
    if settings.metric == "error":
        bound = math.exp(-samples * epsilon**2 / 2)
    elif settings.metric == "calibration":
        bound = math.exp(-samples * max(epsilon - _bias(settings, samples), 0) ** 2 / 8)
    else:
        assert share
        each = math.exp(samples * math.log1p(share * math.expm1(-(epsilon**2) / 8)))
        bound = 2 * math.floor(1 / share + 1e-9) * each
    return max(bound, 1e-300)


def guarantee(settings: ModelSettings) -> Guarantee:
    if settings.user_code:
        return Guarantee(0, 1)
    budget = least(lambda samples: failure(settings, samples) <= settings.delta)
    return Guarantee.of_learner(budget, partial(failure, settings))


def _by_error(settings: ModelSettings) -> ModelSettings:
    return settings if settings.metric else replace(settings, metric="error")


def _by_calibration(settings: ModelSettings) -> ModelSettings:
    if settings.metric not in (None, "calibration"):
        raise InputError("ten-bins checks calibration, so it takes no other --metric")
    return replace(settings, metric="calibration")


PAPER = VerifierSpec(
    "paper",
    "accepts a model whose metric on the sample is about ε/2 over the honest one's, or less",
    HoldoutVerifier,
    guarantee,
    MetricGate,
    objection=objection,
    adapt=_by_error,
    discreet=True,
)
VERIFIERS = (
    PAPER,
    replace(
        PAPER,
        name="ladder",
        summary="as paper, but with several attempts a model must also improve a leaderboard",
        verifier=Ladder,
        discreet=True,
    ),
    PAPER.with_flaw(
        "ten-bins", "measures calibration in ten bins", tester=TenBins, adapt=_by_calibration
    ),
)
