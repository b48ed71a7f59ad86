"""PPO for the prover. Lanes in a group share the verifier's sample, so luck cancels among them."""

import contextlib
from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import Tensor

from pacgym.agents.ppo.base import distinct
from pacgym.agents.ppo.networks import new_network
from pacgym.agents.ppo.options import Hyperparameters
from pacgym.arrays import Array, Floats, Ints, Json, Rng
from pacgym.core.match import fork
from pacgym.core.setup import Setup, Style, style_of
from pacgym.envs.episodes import Lanes
from pacgym.lies.chosen import lie_space
from pacgym.populations.base import Population

_LANES = 256
# What the narrowest of losses is worth beside a win, over several attempts.
_NEAR_WIN = 0.5
# The means over each batch's episodes: of their shaped reward, and of each entry of their info.
_CURVES = ("shaped_reward", "win_rate", "acceptance", "excess_loss")


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """The network is too small to gain from threads, and their number would change its sums."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _mean(values: Floats, peers: Ints) -> Floats:
    """For each value, the mean of those that have its number in `peers`."""
    return np.bincount(peers, values)[peers] / np.bincount(peers)[peers]


def _standardised(values: Floats, peers: Ints) -> Floats:
    centred = values - _mean(values, peers)
    return centred / (_mean(centred**2, peers) ** 0.5 + 1e-8)


class Learner:
    """Each update has a stream of its own, so a run goes on from a checkpoint as if unbroken."""

    def __init__(
        self,
        setup: Setup,
        steps: int,
        seed: int,
        device: str = "cpu",
        options: Hyperparameters = Hyperparameters(),  # noqa: B008
        start: Mapping[str, Floats] | None = None,
    ) -> None:
        """`start` holds the weights of a network to go on from."""
        self._setup, self._seed, self._device, self._options = setup, seed, device, options
        self._build(style_of(start) if start else setup.style)
        if start:
            self.network.restore(start)
            self.kept.restore(start)
        # Where only a few wins tell one move from another, a batch needs more of them.
        most = _LANES * (4 if setup.game.rate else 1)
        usual = min(most, 2**19 // self._lies[0].cells, steps // 200)
        group = options.group_size
        self.lanes = options.lanes or group * max(1, usual // group)
        self.updates = -(-steps // self.lanes)
        self.done = 0
        self._step_scale = 1.0

    def _build(self, style: Style) -> None:
        self._lies = [lie_space(self._setup, each, style) for each in self._setup.populations]
        # The second is for the best network so far, which whoever measures them puts there.
        self.network, self.kept = (
            new_network(self._lies[0], style, self._options.code, self._seed) for _ in range(2)
        )
        self._optimizer = torch.optim.Adam(self.network.to(self._device).parameters(), fused=True)

    def oversample(self, population: Population) -> None:
        """From now on, about three in four episodes are on this population."""
        self._lies += (
            [each for each in self._lies if each.population is population] * 2 * len(self._lies)
        )

    def update(self) -> dict[str, float]:
        """Play an episode in every lane, learn from them, and return the diagnostics."""
        rate = self._step_scale * self._options.learning_rate * (1 - self.done / self.updates)
        self._optimizer.param_groups[0]["lr"] = rate
        with one_thread():
            outcomes, steps = self._collect(np.random.default_rng([self._seed, self.done]))
            returns, won = outcomes[:2]
            if self._by_wins:  # A win ends the trial, so its margin is mere luck.
                returns = np.where(won, 1, _NEAR_WIN * np.exp(returns.clip(max=-1) + 1))
            found = self._learn(returns, *map(np.concatenate, zip(*steps, strict=True)))
        # As the noise shrinks, a step of the same size moves the policy further, and can wreck it.
        change = 0.9 if found["ppo/approx_kl"] > self._options.max_kl else 1.05
        self._step_scale = min(1.0, self._step_scale * change)
        self.done = self.done + 1
        means = zip(_CURVES, outcomes.mean(axis=1).tolist(), strict=True)
        return {f"rollout/{tag}": mean for tag, mean in means} | found | {"ppo/learning_rate": rate}

    @property
    def _by_wins(self) -> bool:
        """Whether it learns from wins, which are then common, and not from the best margins."""
        return bool(self._setup.style.memory or self._setup.game.rate)

    def _collect(self, rng: Rng) -> tuple[Floats, list[tuple[Array, ...]]]:
        """One whole episode in each lane: a row for each of `_CURVES`, and the rounds.

        A round has the inputs, the moves and the lanes of its steps, and a number for each that
        it shares with the steps on the same sample.
        """
        network = self.network
        count = self.lanes
        group = self._options.group_size
        lanes = Lanes(count)
        outcomes = np.zeros((len(_CURVES), count))
        rounds: list[tuple[Array, ...]] = []
        lanes.begin(self._setup, self._lies, np.arange(count), group, fork(rng))
        while len(live := np.flatnonzero(lanes.playing)):
            observations = lanes.observations()
            inputs = network.inputs(observations)
            moves = network.moves(inputs, rng)
            peers = live // group + count * lanes.steps[live]
            rounds.append((inputs[live], moves[live], live, peers))
            outcomes += lanes.step(network.actions(moves, observations), shaped=True)[0]
        return outcomes, rounds

    def _learn(
        self, returns: Floats, inputs: Floats, moves: Floats, lanes: Ints, peers: Ints
    ) -> dict[str, float]:
        options = self._options
        network = self.network
        width = moves.shape[1]
        inputs, row = distinct(inputs)
        tensor = network.log_std.new_tensor
        seen, moved, earned = map(tensor, (inputs, moves, returns[lanes]))

        def evaluate() -> tuple[Tensor, Tensor, Tensor]:
            (mean, value) = network(seen)
            noise = network.noise(width)
            return noise.log_prob(moved - mean[row]), value[row], noise.entropy() / width

        first = evaluate()
        old_density, old_value, _ = (each.detach() for each in first)
        # With one round the group's mean is the whole baseline. With more, lanes that share a
        # sample reach different states, which the critic accounts for.
        critic = self._setup.rounds > 1
        residual = returns[lanes] - critic * old_value.cpu().numpy()
        if self._by_wins:
            # On most samples all win or all lose, and those must not count as much as the rest.
            gain = _standardised(residual - _mean(residual, peers), 0 * peers)
        else:
            # Only the best lie matters, so a group's best count for more than its worst.
            gain = _standardised(np.exp(_standardised(residual, peers)), peers)
        advantage = tensor(gain)
        for epoch in range(options.epochs):
            density, value, entropy = evaluate() if epoch else first
            # Over thousands of cells the ratio would overflow.
            log_ratio = (density - old_density).clamp(-20, 20)
            ratio = log_ratio.exp()
            clipped = ratio.clamp(1 - options.clip, 1 + options.clip)
            policy_loss = -torch.minimum(ratio * advantage, clipped * advantage).mean()
            value_loss = ((value - earned) ** 2).mean()
            self._optimizer.zero_grad()
            (policy_loss + critic * value_loss / 2 - options.entropy * entropy).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
            self._optimizer.step()
        found = {
            "policy_loss": policy_loss,
            "approx_kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": (ratio != clipped).float().mean(),
            "entropy_per_action": entropy,
        }
        if critic:
            unexplained = (earned - old_value).var(False) / (earned.var(False) + 1e-8)
            found |= {"value_loss": value_loss, "explained_variance": 1 - unexplained}
        return {f"ppo/{name}": value.item() for name, value in found.items()}

    def state(self) -> Json:
        """Tensors and plain numbers only, so that it loads without running code."""
        return {
            "done": self.done,
            "brake": self._step_scale,
            "network": self.network.state_dict(),
            "kept": self.kept.state_dict(),
            "optimizer": self._optimizer.state_dict(),
        }

    def restore(self, state: Json) -> None:
        self.done, self._step_scale = state["done"], state["brake"]
        self._build(style_of(state["network"]))
        self.network.restore(state["network"])
        self.kept.restore(state.get("kept") or state["network"])
        # Adam starts anew on any weights that the network has just widened.
        shapes = [each.shape for each in self.network.parameters()]
        stored = state["optimizer"]
        moments = {i: m for i, m in stored["state"].items() if m["exp_avg"].shape == shapes[i]}
        self._optimizer.load_state_dict(stored | {"state": moments})
