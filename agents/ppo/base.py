"""What the learner needs of a network."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import LowRankMultivariateNormal

from pacgym.arrays import Floats, Ints
from pacgym.core.setup import Style


class Network(nn.Module):
    """`forward` maps inputs to a mean move and a value, and `actions` makes actions of moves."""

    log_std: Tensor

    def __init__(self, features: int, extras: int, style: Style) -> None:
        super().__init__()
        self.features, self.extras, self.raw = features, extras, style.raw
        self.style = nn.Buffer(torch.tensor(style, dtype=torch.float32))

    def inputs(self, observations: Floats) -> Floats:
        """What `forward` reads of the observations."""
        return observations

    def noise(self, width: int) -> LowRankMultivariateNormal:
        """The exploration around a mean move of this width."""
        variance = (2 * self.log_std.clamp(-5, 1)).exp()
        zeros = torch.zeros_like(variance)
        return LowRankMultivariateNormal(zeros, zeros[:, None], variance, False)

    def actions(self, moves: Floats, observations: Floats) -> Floats:
        return moves.clip(-1, 1)

    def along(self, direction: Floats, size: Floats, observations: Floats) -> Floats:
        """The action for a direction, whose length means nothing, and columns of extras and sizes.

        A raw action starts from the first feature, which is the action of the honest message.
        """
        direction = direction / np.maximum(np.abs(direction).max(axis=1, keepdims=True), 1)
        if not self.raw:
            return np.concatenate([direction, size.clip(-1, 1)], axis=1)
        honest = observations[:, :: self.features + 1][:, : direction.shape[1]]
        return (honest + np.exp(size.clip(-9, 4) - 2) * direction).clip(-1, 1)

    def act(self, observations: Floats) -> Floats:
        """The actions of the mean moves."""
        seen, row = distinct(self.inputs(observations))
        with torch.no_grad():
            return self.actions(self(torch.from_numpy(seen))[0].numpy()[row], observations)

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """It keeps its own style, which `style_of` reads from any form that was stored."""
        weights = {name: value for name, value in state.items() if name != "extra_entries"}
        self.load_state_dict(weights | {"style": self.style})

    def weights(self) -> dict[str, Floats]:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}


def distinct(observations: Floats) -> tuple[Floats, Ints]:
    """The distinct rows and where each row went. Most lanes see the same as many others."""
    seen: dict[bytes, int] = {}
    row = np.array([seen.setdefault(each.tobytes(), len(seen)) for each in observations])
    return observations[np.unique(row, return_index=True)[1]], row
