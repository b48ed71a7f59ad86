"""Trials whose outcome is blurred a little, so that the verifier's errors have a gradient."""

import math
from dataclasses import replace
from typing import NamedTuple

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


class Errors(NamedTuple):
    log_rate: torch.Tensor
    """Of each case, blurred."""
    rate: Floats
    """Of each case, as the referee counts it."""
    truth: torch.Tensor
    claim: torch.Tensor
    """The two roots, which take the gradients."""


def tensor(array: Floats) -> torch.Tensor:
    return torch.from_numpy(np.array(array, dtype=np.float32))


class Relaxed:
    def __init__(self, setup: Setup) -> None:
        verifier, tester = setup.verifier(), setup.tester
        assert isinstance(verifier, Blending)
        assert isinstance(tester, TolerantTester)
        layers = {name: tensor(each) for name, each in verifier.rule.layers.items()}
        self.setup, self.rule = setup, replace(verifier.rule, layers=layers, library="torch")
        self._slopes, self._cut = verifier.slopes, tester.threshold

    def play(self, cases: Cases, rows: Ints, draws: int, rng: Rng) -> Errors:
        samples, settings, honest = self.setup.samples, self.setup.settings, cases.honest[rows]
        self.setup.budget.charge(len(rows) * draws)
        rule, masses, claimed = self.rule, cases.truth[rows] ** 2, cases.claim[rows]
        if honest.any():
            assert settings.prover_samples
            own = multinomial(settings.prover_samples, masses[honest], 1, rng)
            claimed[honest] = np.sqrt(own / settings.prover_samples)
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
        blur = _HARM_BLUR * settings.epsilon / math.sqrt(rule.cells)
        harm = (excess - settings.epsilon + change - change.detach()) / blur
        room = (self._cut - rule.statistic(claim, seen)) / (_TEST_BLUR * max(abs(self._cut), 1e-9))
        won = logsigmoid(room) + logsigmoid(harm)
        is_honest = torch.from_numpy(honest)[:, None]
        erred = torch.where(is_honest, torch.logaddexp(won, logsigmoid(-room)), won)
        counted = ((room >= 0) & (harm > 0)) | (is_honest & (room < 0))
        log_rate = erred.logsumexp(1) - math.log(draws)
        return Errors(log_rate, counted.double().mean(1).numpy(), *roots)

    def climb(self, cases: Cases, rows: Ints, errors: Errors, pace: float) -> None:
        """Move the cases up the gradients that `errors` has been given."""
        assert errors.truth.grad is not None
        assert errors.claim.grad is not None
        # A lie of TV ε changes the roots by about ε in all. Populations differ by far more.
        steps = pace * np.array([0.05, 0.1 * self.setup.settings.epsilon])
        cases.climb(rows, errors.truth.grad.double().numpy(), errors.claim.grad.numpy(), steps)
