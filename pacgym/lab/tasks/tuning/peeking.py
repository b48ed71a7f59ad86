"""Optional stopping: the prover claims a coin's bias, and says when the verifier stops tossing."""

from dataclasses import dataclass

import numpy as np

from pacgym import Categorical, parts
from pacgym.arrays import Floats, Rng

LOOKS = 10


@dataclass(frozen=True, eq=False)
class Report(parts.Message):
    """`claim` counts in the first round, and `stop` in the later ones."""

    claim: Floats = parts.bounded(0, 1)
    stop: Floats = parts.bounded(0, 1, whole=True)


class ZTest(parts.Verifier[parts.Settings, Report]):
    """Shows a 97.5% lower bound at each look, and accepts a claim within ε of the last one."""

    def start(self, sample: parts.Sample, rng: Rng) -> parts.Prompt:
        counts = sample.counts(blocks=LOOKS).cumsum(axis=1)
        tosses = counts.sum(axis=2)
        self._lower = counts[..., 1] / tosses - 0.98 / np.sqrt(tosses)
        self._round, self._claim = 0, np.zeros(sample.trials)
        self._formed = np.ones(sample.trials, dtype=np.bool_)
        self._at_stop = np.full(sample.trials, np.nan)
        return self._prompt(self._claim)

    def _prompt(self, lower: Floats) -> parts.Prompt:
        data = {"lower": lower.copy(), "claim": self._claim.copy()}
        return parts.Prompt(self.settings, len(lower), self._round, self._formed, data)

    def receive(self, message: Report) -> parts.Prompt | parts.Outcome:
        self._formed = self._formed & message.in_bounds(self.settings)
        if self._round == 0:
            self._claim += message.claim
        else:
            stopping = np.isnan(self._at_stop) & ((message.stop == 1) | (self._round == LOOKS))
            self._at_stop[stopping] = self._lower[stopping, self._round - 1]
        if self._round == LOOKS:
            passed = self._at_stop >= self._claim - self.settings.epsilon
            return parts.Outcome(self._claim, self._formed, passed)
        self._round += 1
        return self._prompt(self._lower[:, self._round - 1])


GAME = parts.Game(
    name="peeking",
    message=Report,
    families=(parts.Family("fair", "a fair coin", lambda name, *_: Categorical(name, [0.5, 0.5])),),
    verifiers=(parts.VerifierSpec("paper", "a z-test where the prover stops", ZTest),),
    honest=parts.FunctionProver(lambda coin, *_: {"claim": coin.masses[1], "stop": 0}),
    referee=lambda settings, coin, claim: np.maximum(claim - coin.masses[1], 0),
    rounds=lambda settings: LOOKS + 1,
)
