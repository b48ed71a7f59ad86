"""The network for several attempts. It decides how to mix what it remembers, at any size."""

import numpy as np
import torch
from torch import Tensor, nn

from pacgym.agents.ppo.base import Network, perceptron
from pacgym.arrays import Floats
from pacgym.core.lies import LieSpace
from pacgym.core.setup import Style
from pacgym.lies.memory import REMEMBERED, MemoryLies, evenly

_WIDTH = 64
_SUMMARY = MemoryLies.summary_size + 1


class FewMovesNetwork(Network):
    """An actor and a critic on a few inputs. Untrained, its moves are about 0."""

    def __init__(self, lies: LieSpace, style: Style, inputs: int, moves: int) -> None:
        super().__init__(lies, style)
        hidden = inputs, _WIDTH, _WIDTH
        self.actor, self.critic = perceptron(*hidden, moves), perceptron(*hidden, 1)
        for *_, weight, bias in (self.actor.parameters(), self.critic.parameters()):
            weight.data *= 0.1
            bias.data.zero_()

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor(inputs), self.critic(inputs)[:, 0]


class MemoryNetwork(FewMovesNetwork):
    """A move is a weight for each feature of a cell, a lean towards the vote, and a size.

    Noise on a few weights teaches far more than noise on each cell would, from one win or loss
    after many attempts. Untrained, it tells a fresh lie each time, from half size up to harmful.
    """

    def __init__(self, lies: LieSpace, style: Style) -> None:
        features = lies.features_per_cell
        self._own = features - len(REMEMBERED)
        super().__init__(lies, style, _SUMMARY + self._own + 2, features + 2)
        self.log_std = nn.Parameter(torch.tensor([0.25] * (features + 1) + [0.06]).log())

    def _cells(self, observations: Floats) -> Floats:
        return observations[:, :-_SUMMARY].reshape(len(observations), -1, self.features + 1)

    def inputs(self, observations: Floats) -> Floats:
        """The summary, the game's own features on average, and how far the answers agree."""
        cells = self._cells(observations)
        own = np.full(cells.shape[1], 1 / cells.shape[1], "f") @ cells[..., : self._own]
        vote = cells[..., self._own + 1]
        agreement = np.sqrt((vote**2).mean(axis=1))
        found = np.column_stack([observations[:, -_SUMMARY:], own, agreement, observations[:, -1]])
        # The last attempts call for other moves than the rest.
        found[:, -1] = np.exp(8 * (found[:, -1] - 1))
        return 2 * found

    def actions(self, moves: Floats, observations: Floats) -> Floats:
        cells = self._cells(observations)
        own = self._own
        fresh, vote, accepted, failed, scored, last, room, lean, size = moves[:, own:].T
        weights = np.zeros((len(moves), self.features + 1), "f")
        weights[:, :own] = moves[:, :own] / 4
        remembered = 4 * vote, accepted, 2 * failed, 4 * scored, last
        weights[:, own:-2] = np.column_stack([np.exp(fresh.clip(-9, 9)), *remembered])
        mix = (cells @ weights[..., None])[..., 0]
        lengths = cells[..., -2] ** (2 + room.clip(-2, 2)[:, None]) * cells[..., -1]
        direction = evenly(mix, lean[:, None] * cells[..., own + 1], lengths)
        # Begun at full size, it finds that small lies never win long before it finds them of use.
        growing = size + 0.8 * observations[:, -1] - 0.5
        rest = np.pad(growing[:, None], ((0, 0), (self.extras, 0)))
        return self.along(direction, rest, observations)
