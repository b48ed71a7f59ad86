"""Trials whose outcome is blurred a little, so that the verifier's errors have a gradient."""

import math
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch.nn.functional import logsigmoid

from pacgym.agents.verifier.cases import Cases
from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.setup import Setup
from pacgym.core.testers import TolerantTester
from pacgym.populations.sampling import multinomial, sampler
from pacgym.theory.blend import Blending

# The blur of U as a share of its threshold, and of the harm as a share of ε/√cells.
_TEST_BLUR, _HARM_BLUR = 0.07, 0.12


def tensor(array: Floats) -> torch.Tensor:
    return torch.from_numpy(np.array(array, dtype=np.float32))


class Relaxed:
    """The verifier's rule in torch, against some cases."""

    def __init__(self, setup: Setup, cases: Cases, rng: Rng) -> None:
        verifier = cast(Blending, setup.verifier())
        layers = {name: tensor(each) for name, each in verifier.rule.layers.items()}
        self.rule = replace(verifier.rule, layers=layers, library="torch")
        self._setup, self._cases, self._rng, self._slopes = setup, cases, rng, verifier.slopes

    def play(self, rows: Ints, draws: int) -> tuple[torch.Tensor, Floats]:
        """Each case's error: its logarithm, blurred; and as the referee counts it."""
        setup, cases, rule, rng = self._setup, self._cases, self.rule, self._rng
        setup.budget.charge(len(rows) * draws)
        samples = setup.samples
        epsilon = setup.settings.epsilon
        own = setup.settings.prover_samples
        masses = cases.truth[rows] ** 2
        claimed = cases.claim[rows]
        honest = cases.honest[rows]
        if own and honest.any():
            claimed[honest] = np.sqrt(multinomial(own, masses[honest], 1, rng) / own)
        noise = np.stack([sampler(samples, each)(draws, rng) / samples - each for each in masses])
        roots = [tensor(each).requires_grad_() for each in (cases.truth[rows], claimed)]
        truth, claim = ((r**2 / (r**2).sum(-1, keepdim=True))[:, None] for r in roots)
        # Real counts, whose noise follows the population as a multinomial's covariance does.
        scaled = tensor(noise) * ((truth + 1e-12) / (truth.detach() + 1e-12)).sqrt()
        seen = truth + scaled - truth * scaled.sum(-1, keepdim=True)
        estimate = rule.estimate(claim, seen)
        excess, by_truth, by_estimate = map(
            tensor, self._slopes(truth.detach().numpy(), estimate.detach().numpy(), samples)
        )
        change = (by_truth * truth + by_estimate * estimate).sum(-1)
        harm = (
            (excess - epsilon + change - change.detach()) * rule.cells**0.5 / (_HARM_BLUR * epsilon)
        )
        cut = cast(TolerantTester, setup.tester).threshold
        room = (cut - rule.statistic(claim, seen)) / (_TEST_BLUR * max(abs(cut), 1e-9))
        won = logsigmoid(room) + logsigmoid(harm)
        is_honest = torch.from_numpy(honest)[:, None]
        erred = torch.where(is_honest, won.logaddexp(logsigmoid(-room)), won)
        counted = torch.where(room >= 0, harm > 0, is_honest)
        self._played = rows, roots
        return erred.logsumexp(1) - math.log(draws), counted.double().mean(1).numpy()

    def climb(self, pace: float) -> None:
        """Move the cases that were played last up the gradients that they have been given."""
        rows, roots = self._played
        # A lie of TV ε changes the roots by about ε in all. Populations differ by far more.
        steps = pace * np.array([0.05, 0.1 * self._setup.settings.epsilon])
        by_truth, by_claim = (np.asarray(root.grad) for root in roots)
        self._cases.climb(rows, by_truth, by_claim, steps)
