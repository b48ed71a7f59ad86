"""What the learner needs of a network."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import LowRankMultivariateNormal

from pacgym.arrays import Floats, Ints, Record, Rng
from pacgym.core.lies import LieSpace
from pacgym.core.setup import Style


class Network(nn.Module):
    """`forward` maps inputs to a mean move and a value, and `actions` makes actions of moves."""

    log_std: Tensor

    def __init__(self, lies: LieSpace, style: Style) -> None:
        super().__init__()
        self.features = lies.features_per_cell
        self.extras = lies.extras
        self.raw = style.raw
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

    @torch.no_grad()
    def moves(self, inputs: Floats, rng: Rng | None = None) -> Floats:
        """The mean move for each row, with the noise of exploration if there is a generator."""
        seen, row = distinct(inputs)
        mean = self(self.log_std.new_tensor(seen))[0].cpu().numpy()[row]
        if rng is None:
            return mean
        noise = self.noise(mean.shape[1])
        factor = noise.cov_factor.cpu().numpy()
        variance = noise.cov_diag.cpu().numpy()
        single, broad = (rng.standard_normal((len(row), size), "f") for size in factor.shape)
        return mean + variance**0.5 * single + broad @ factor.T

    def act(self, observations: Floats) -> Floats:
        return self.actions(self.moves(self.inputs(observations)), observations)

    def restore(self, state: Record) -> None:
        """It keeps its own style, which `style_of` reads from any form that was stored."""
        weights = {name: torch.as_tensor(state[name]) for name in state if name != "extra_entries"}
        self.load_state_dict(weights | {"style": self.style})

    def weights(self) -> dict[str, Floats]:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}


def perceptron(*widths: int) -> nn.Sequential:
    """Linear layers from one width to the next, with tanh between them."""
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.Tanh())]
    return nn.Sequential(*layers[:-1])


def distinct(observations: Floats) -> tuple[Floats, Ints]:
    """The distinct rows and where each row went. Most lanes see the same as many others."""
    seen: dict[bytes, int] = {}
    row = np.array([seen.setdefault(each.tobytes(), len(seen)) for each in observations])
    return observations[np.unique(row, return_index=True)[1]], row
