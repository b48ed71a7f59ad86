"""A user's torch module as the policy."""

import torch
from torch import Tensor, nn

from pacgym.agents.ppo.base import Network, perceptron
from pacgym.core.lies import LieSpace
from pacgym.core.setup import Style
from pacgym.core.usercode import UserCode
from pacgym.envs import spaces
from pacgym.errors import UserCodeError

_WIDTH = 64


class OwnNetwork(Network):
    """`code(observation_size, action_size)` makes a module from observations to mean actions."""

    def __init__(self, lies: LieSpace, style: Style, code: UserCode) -> None:
        super().__init__(lies, style)
        observations = spaces.observation_size(lies)
        actions = spaces.action_size(lies)
        if isinstance(code.target, nn.Module):
            raise UserCodeError(
                "network must be a class or function that makes the module from "
                "(observation_size, action_size), so that the seed fixes its first weights"
            )
        self._code = code
        self.module = code.call(code.target, observations, actions)
        if not isinstance(self.module, nn.Module):
            raise UserCodeError(f"{code.name} made a {type(self.module).__name__}, not a module")
        # Dropout and batch statistics would tie trials together, and make PPO's ratio wrong.
        self.module.eval()
        self.sizes = nn.Buffer(torch.tensor([observations, actions]))
        self.critic = perceptron(observations, _WIDTH, 1)
        self.log_std = nn.Parameter(torch.full((actions,), -1.2))
        self(torch.zeros(2, observations))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        mean = self._code.call(self.module, observations.clone())
        shape = len(observations), len(self.log_std)
        if not isinstance(mean, Tensor) or mean.shape != shape or not mean.isfinite().all():
            raise UserCodeError(f"{self._code.name} must return a finite tensor of shape {shape}")
        return mean, self.critic(observations)[:, 0]
