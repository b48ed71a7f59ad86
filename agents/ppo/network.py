"""The per-cell network. Its weights are shared by all cells, so it plays at any size."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import LowRankMultivariateNormal
from torch.nn.functional import normalize, pad

from pacgym.agents.ppo.base import Network, perceptron
from pacgym.arrays import Floats, Record
from pacgym.core.lies import LieSpace
from pacgym.core.setup import Style

_WIDTH = 32
_OCTAVES = 4
_BUMPS = 16
# The noise on single cells, on bumps, on the size and on any extras.
_INITIAL_STD = (0.5, 1.0, 0.3, 0.2)
_LEAST_STD = 0.05
# The root mean square of a normalised direction, which is well above the noise.
_LENGTH = 2.0


class CellNetwork(Network):
    """Maps an observation to a move, a number for each cell, extras and a size, and to a value."""

    def __init__(self, lies: LieSpace, style: Style) -> None:
        super().__init__(lies, style)
        self.centred = nn.Buffer(torch.tensor(float(lies.centred)))
        self.normalised = nn.Buffer(torch.tensor(float(lies.normalised)))
        self.graded = nn.Buffer(torch.tensor(float(lies.graded)))
        inputs = self.features + 1 + 2 * _OCTAVES + 1
        self.embed = perceptron(inputs, _WIDTH, _WIDTH).append(nn.Tanh())
        self.direction = perceptron(2 * _WIDTH, _WIDTH, 2)
        self.size = nn.Linear(_WIDTH, self.extras + 1)
        self.critic = perceptron(_WIDTH, _WIDTH, 1)
        self.log_std = nn.Parameter(torch.tensor(_INITIAL_STD[: 4 if self.extras else 3]).log())

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        rows = len(observations)
        cells = observations[:, :-1].reshape(rows, -1, self.features + 1)
        features, mask = cells[..., :-1], cells[..., -1:]
        place = torch.arange(cells.shape[1], device=cells.device)[:, None]
        # Waves and parity let alike cells be told apart, at coarse and at fine scales.
        angle = math.pi * (place + 0.5) / len(place) * 2 ** place.new_tensor(range(_OCTAVES))
        where = torch.cat([angle.sin(), angle.cos(), 2 * (place % 2) - 1], dim=1)
        progress = observations[:, None, -1:].expand_as(mask)
        hidden = self.embed(torch.cat([features, progress, where.expand(rows, -1, -1)], dim=2))
        used = mask.sum(1).clamp(min=1)
        pooled = (hidden * mask).sum(1) / used
        direction = self.direction(torch.cat([hidden, pooled[:, None].expand_as(hidden)], dim=2))
        # Good lies have sharp signs, about half of each, and smooth lengths: an output for each.
        side = direction[..., :1]
        length = (2 * self.graded * direction[..., 1:].tanh()).exp()
        side = side - self.centred * (side * mask).sum(1, keepdim=True) / used[:, None]
        move = ((4 * side).tanh() * length * mask)[..., 0]
        if self.normalised:
            move = _LENGTH * used.sqrt() * normalize(move)
        mean = torch.cat([move, self.size(pooled)], dim=1)
        return mean, self.critic(pooled.detach())[:, 0]

    def noise(self, width: int) -> LowRankMultivariateNormal:
        """The exploration around the mean move.

        Noise on single cells averages out over a stretch of them, so a few broad bumps are added.
        """
        # A raw lie is just harmful only if the network itself gets its size right.
        cells = width - self.extras - 1
        least = _LEAST_STD / (5 if self.raw else 1)
        single, broad, size, *extra = self.log_std.clamp(math.log(least), 1).exp()
        place = torch.linspace(0, _BUMPS - 1, cells, device=size.device)[:, None]
        bumps = (1 - (place - torch.arange(_BUMPS, device=size.device)).abs()).clamp(min=0)
        factor = broad * pad(bumps, (0, 0, 0, self.extras + 1))
        variance = torch.cat([single.expand(cells), torch.stack([*extra * self.extras, size])]) ** 2
        return LowRankMultivariateNormal(torch.zeros_like(variance), factor, variance, False)

    def actions(self, moves: Floats, observations: Floats) -> Floats:
        rest = -self.extras - 1
        return self.along(moves[:, :rest], moves[:, rest:], observations)

    def restore(self, state: Record) -> None:
        """Fills in what format 1 may lack: a network was centred and graded, and its extras 0."""
        state = {"centred": 1, "graded": 1, "normalised": 0, **state}
        if len(state["size.bias"]) == 1 <= self.extras:
            state["size.weight"] = np.pad(state["size.weight"], [(self.extras, 0), (0, 0)])
            state["size.bias"] = np.pad(state["size.bias"], (self.extras, 0))
            state["log_std"] = np.append(state["log_std"], math.log(_INITIAL_STD[3]))
        super().restore(state)
