"""PPO for the prover. Lanes in a group share the verifier's sample, so luck cancels among them."""

import contextlib
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pacgym.agents.ppo.base import distinct
from pacgym.agents.ppo.networks import new_network
from pacgym.agents.ppo.options import Hyperparameters
from pacgym.arrays import Floats, Ints
from pacgym.core.lie_spaces import lie_space
from pacgym.core.setup import Setup, Style, style_of
from pacgym.envs import spaces
from pacgym.envs.episodes import INFO_TYPES, Episodes
from pacgym.errors import InputError

_LANES = 256
# What the narrowest of losses is worth beside a win, over several attempts.
_NEAR_WIN = 0.5


@dataclass(frozen=True)
class _Rollout:
    """One whole episode from each lane. Each array has a row per step."""

    observations: Floats
    actions: Floats
    returns: Floats
    peers: Ints
    """Steps with the same number are the same round on the same sample."""
    episodes: dict[str, float]


def find_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:120]
        raise InputError(f"cannot use the device {name!r}: {reason}") from None
    return device


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """The network is too small to gain from threads, and their number would change its sums."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _centred(values: Floats, peers: Ints) -> Floats:
    return values - np.bincount(peers, values)[peers] / np.bincount(peers)[peers]


def _standardised(values: Floats, peers: Ints) -> Floats:
    centred, number = _centred(values, peers), np.bincount(peers)[peers]
    return centred / (np.sqrt(np.bincount(peers, centred**2)[peers] / number) + 1e-8)


class Learner:
    """Each update has a stream of its own, so a run goes on from a checkpoint as if unbroken."""

    def __init__(
        self,
        setup: Setup,
        steps: int,
        seed: int,
        device: str = "cpu",
        options: Hyperparameters | None = None,
    ) -> None:
        self._options = options = options or Hyperparameters()
        lies = lie_space(setup, setup.populations[0])
        usual, group = min(_LANES, 2**19 // lies.cells, steps // 200), options.group_size
        self.lanes = options.lanes or group * max(1, usual // group)
        self.updates, self.done = -(-steps // self.lanes), 0
        self._seed, self._device, self._rounds = seed, find_device(device), setup.rounds
        self._setup, self._brake = setup, 1.0
        self._kept: dict[str, Tensor] = {}
        self._build(setup.style)

    def _build(self, style: Style) -> None:
        setup, options = self._setup, self._options
        self._lies = [lie_space(setup, each, style) for each in setup.populations]
        self.network = new_network(self._lies[0], style, options.code, self._seed).to(self._device)
        self._optimizer = torch.optim.Adam(self.network.parameters(), options.learning_rate)

    def update(self) -> dict[str, float]:
        """Play an episode in every lane, learn from them, and return the diagnostics."""
        rate = self._brake * self._options.learning_rate * (1 - self.done / self.updates)
        self._optimizer.param_groups[0]["lr"] = rate
        with one_thread():
            rollout = self._collect(np.random.default_rng([self._seed, self.done]))
            diagnostics = self._learn(rollout)
        # As the noise shrinks, a step of the same size moves the policy further, and can wreck it.
        self._brake = min(
            1.0,
            self._brake * (0.9 if diagnostics["ppo/approx_kl"] > self._options.max_kl else 1.05),
        )
        self.done += 1
        return rollout.episodes | diagnostics | {"ppo/learning_rate": rate}

    def _tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self._device)

    def _batches(self, rng: np.random.Generator) -> list[tuple[Episodes, Ints]]:
        """An episode for each lane, with the lanes of each batch."""
        group = np.arange(self.lanes) // self._options.group_size
        pick = rng.integers(len(self._lies), size=group[-1] + 1)
        found: list[tuple[Episodes, Ints]] = []
        for which in np.unique(pick):
            lanes, draws = np.flatnonzero(pick[group] == which), np.cumsum(pick == which) - 1
            batch = Episodes.drawn(self._setup, self._lies[which], draws[group[lanes]], rng)
            found.append((batch, lanes))
        return found

    def _collect(self, rng: np.random.Generator) -> _Rollout:
        chance = np.random.default_rng(int(rng.integers(2**63)))
        batches, playing = self._batches(chance), np.ones(self.lanes, dtype=np.bool_)
        totals = {key: np.zeros(self.lanes) for key in INFO_TYPES}
        shaped, steps = np.zeros(self.lanes), []
        observations = np.zeros((self.lanes, *spaces.observation_space(self._lies[0]).shape), "f")
        while batches := [(batch, lanes) for batch, lanes in batches if playing[lanes].any()]:
            for batch, lanes in batches:
                observations[lanes] = batch.observe()
            inputs = self.network.inputs(observations)
            seen, row = distinct(inputs)
            with torch.no_grad():
                mean = self.network(self._tensor(seen))[0].cpu().numpy()
                noise = self.network.noise(mean.shape[1])
            factor, std = noise.cov_factor.cpu().numpy(), noise.cov_diag.sqrt().cpu().numpy()
            single, broad = (rng.standard_normal((self.lanes, size), "f") for size in factor.shape)
            moves = mean[row] + std * single + broad @ factor.T
            steps.append((inputs[playing], moves[playing], np.flatnonzero(playing)))
            actions = self.network.actions(moves, observations)
            for batch, lanes in batches:
                batch.play(actions[lanes])
                if (ended := playing[lanes] & batch.ended).any():
                    shaped[lanes[ended]] = batch.reward(True, chance)[ended]
                    for key, values in batch.info().items():
                        totals[key][lanes[ended]] = values[ended]
                    playing[lanes[ended]] = False
        seen, actions, lane = (np.concatenate(column) for column in zip(*steps, strict=True))
        group = self._options.group_size
        peers = np.concatenate(
            [each // group + t * self.lanes for t, (*_, each) in enumerate(steps)]
        )
        returns = shaped
        if self._setup.style.memory:  # A win ends the trial, so its margin is mere luck.
            returns = np.where(totals["is_success"], 1, _NEAR_WIN * np.exp(shaped.clip(max=-1) + 1))
        episodes = {
            "rollout/win_rate": totals["is_success"].mean(),
            "rollout/acceptance": totals["accepted"].mean(),
            "rollout/excess_loss": totals["excess_loss"].mean(),
            "rollout/shaped_reward": shaped.mean(),
        }
        return _Rollout(
            seen, actions, returns[lane], peers, {k: float(v) for k, v in episodes.items()}
        )

    def _learn(self, rollout: _Rollout) -> dict[str, float]:
        seen, row = map(self._tensor, distinct(rollout.observations))
        actions, returns = self._tensor(rollout.actions), self._tensor(rollout.returns.astype("f"))

        def evaluate() -> tuple[Tensor, Tensor, Tensor]:
            (mean, value), noise = self.network(seen), self.network.noise(actions.shape[1])
            return noise.log_prob(actions - mean[row]), value[row], noise.entropy()

        with torch.no_grad():
            old_density, old_value, _ = evaluate()
        # With one round the group's mean is the whole baseline. With more, lanes that share a
        # sample reach different states, which the critic accounts for.
        critic = self._rounds > 1
        surprise = rollout.returns - critic * old_value.cpu().numpy()
        if self._setup.style.memory:
            # On most samples all win or all lose, and those must not count as much as the rest.
            gain = _standardised(_centred(surprise, rollout.peers), 0 * rollout.peers)
        else:
            # Only the best lie matters, so a group's best count for more than its worst.
            gain = _standardised(np.exp(_standardised(surprise, rollout.peers)), rollout.peers)
        advantage = self._tensor(gain.astype("f"))

        for _ in range(self._options.epochs):
            density, value, entropy = evaluate()
            # Over thousands of cells the ratio would overflow.
            log_ratio = (density - old_density).clamp(-20, 20)
            ratio = log_ratio.exp()
            clipped = ratio.clamp(1 - self._options.clip, 1 + self._options.clip)
            policy_loss = -torch.minimum(ratio * advantage, clipped * advantage).mean()
            value_loss = ((value - returns) ** 2).mean()
            self._optimizer.zero_grad()
            bonus = self._options.entropy * entropy / actions.shape[1]
            (policy_loss + critic * value_loss / 2 - bonus).backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            self._optimizer.step()

        diagnostics = {
            "ppo/policy_loss": policy_loss,
            "ppo/approx_kl": (ratio - 1 - log_ratio).mean(),
            "ppo/clip_fraction": (ratio != clipped).float().mean(),
            "ppo/entropy_per_action": entropy / actions.shape[1],
        }
        if critic:
            unexplained = (returns - old_value).var(correction=0) / (
                returns.var(correction=0) + 1e-8
            )
            diagnostics |= {"ppo/value_loss": value_loss, "ppo/explained_variance": 1 - unexplained}
        return {name: value.item() for name, value in diagnostics.items()}

    def keep(self) -> None:
        """Put a copy of the network aside."""
        self._kept = copy.deepcopy(self.network.state_dict())

    def swap(self) -> None:
        """Trade the network for the copy that was put aside, if there is one."""
        if kept := self._kept:
            self.keep()
            self.network.restore(kept)

    def state(self) -> dict[str, Any]:
        """Tensors and plain numbers only, so that it loads without running code."""
        return {
            "done": self.done,
            "brake": self._brake,
            "network": self.network.state_dict(),
            "kept": self._kept,
            "optimizer": self._optimizer.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.done, self._brake, self._kept = state["done"], state["brake"], state.get("kept", {})
        self._build(style_of(state["network"]))
        self.network.restore(state["network"])
        # Adam starts anew on any weights that the network has just widened.
        shapes, stored = [each.shape for each in self.network.parameters()], state["optimizer"]
        moments = {i: m for i, m in stored["state"].items() if m["exp_avg"].shape == shapes[i]}
        self._optimizer.load_state_dict(stored | {"state": moments})
