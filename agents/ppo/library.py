"""The network that chooses from a library of lies. It serves any size, and any such game."""

import numpy as np
import torch
from torch import nn

from pacgym.agents.ppo.memory import FewMovesNetwork
from pacgym.arrays import Floats
from pacgym.core.lies import LieSpace
from pacgym.core.setup import Style

# Of the belief's deviation, and of being a script's lie. The mean's weight grows in a trial.
_UNTRAINED = np.array([0, 6, 0, 0, 0, 0, 0.15], "f")


class LibraryNetwork(FewMovesNetwork):
    """A move is a weight for each feature of a lie, and how far past the belief the size goes.

    Untrained, it takes the lie with the highest upper confidence bound, and tries a multiple of it
    that would be a surprise.
    """

    def __init__(self, lies: LieSpace, style: Style) -> None:
        super().__init__(lies, style, 4, lies.features_per_cell + 1)
        self.log_std = nn.Parameter(torch.full([self.features + 1], 0.2).log())

    def _lies(self, observations: Floats) -> Floats:
        return observations[:, :-2].reshape(len(observations), -1, self.features + 1)[..., :-1]

    def inputs(self, observations: Floats) -> Floats:
        """The belief in the best lie and in the average one, and how much of the trial is left."""
        means = 4 * self._lies(observations)[..., 0] + 1
        return np.column_stack([means.max(1), means.mean(1), 2 * observations[:, -2:] - 1])

    def actions(self, moves: Floats, observations: Floats) -> Floats:
        lies = self._lies(observations)
        (last, progress) = observations[:, -2:].T
        # A strong preference would keep to one kind of lie, so these weights move slowly.
        weights = moves[:, :-1] / 2 + _UNTRAINED
        weights[:, 0] = np.exp(2 * moves[:, 0]) * (2 + 4 * progress)
        scores = (lies @ weights[..., None])[..., 0]
        mean, deviation, *_, scripted = lies[np.arange(len(lies)), scores.argmax(axis=1)].T
        # A script's lie, such as a swap, may pass only whole. The last answer comes too late.
        whole = 9 * (scripted + last**4)
        multiple = np.exp((4 * mean + deviation + 0.4 + 2 * moves[:, -1] + whole).clip(max=0))
        return self.along(scores, (multiple - (multiple < 0.8))[:, None], observations)
