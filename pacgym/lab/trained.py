"""A training run's network, for use from Python."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

from pacgym.agents.policy import OF_THE_AGENT, Policy
from pacgym.arrays import Floats
from pacgym.core.configure import prepare
from pacgym.core.lie_spaces import lie_space
from pacgym.core.lies import LieSpace
from pacgym.core.registry import GameChoice, find, names
from pacgym.core.settings import ABOUT_THE_DATA
from pacgym.core.setup import style_of
from pacgym.core.usercode import UserCode, is_user_code
from pacgym.errors import InputError
from pacgym.lab.storage import checkpoint, store
from pacgym.options import PathChoice, as_path, split

# They change nothing in how a network reads a cell, and may name files that are gone.
_NOT_THE_NETWORKS = ("verifier", "threshold", *ABOUT_THE_DATA)


class Trained(Policy):
    """Commands play it as they play its `folder`. Called, it gives the network's mean move."""

    def __init__(self, folder: Path, game: GameChoice | None, network: object = None) -> None:
        self.network = None if network is None else UserCode(network)
        record = checkpoint.load(folder)
        with store.reading(folder / checkpoint.NAME, "checkpoint"):
            self.folder, self._game = folder, game or str(record["game"])
            self._own_game = game is None and record["game"] not in names()
            self._settings = {
                name: value
                for name, value in record["settings"].items()
                if name not in _NOT_THE_NETWORKS
                and not (isinstance(value, str) and is_user_code(value))
            }
        own = {name: self._settings[name] for name in OF_THE_AGENT if name in self._settings}
        super().__init__(self._move, {"game": self._game, **own})

    def __reduce__(self) -> tuple[object, ...]:
        return Trained, (
            self.folder,
            None if self._own_game else self._game,
            self.network and self.network.target,
        )

    @cached_property
    def _network(self) -> tuple[Callable[[Floats], Floats], LieSpace]:
        from pacgym.agents.ppo.networks import frozen_network

        if self._own_game:
            raise InputError(f"{self.folder} is a run of your own game: name it, with game=...")
        game = find(self._game)
        weights = checkpoint.weights(self.folder, game)
        setup = prepare(game, *split(self._settings, game.settings))
        lies = lie_space(setup, setup.populations[0], style := style_of(weights))
        return frozen_network(weights, lies, style, self.network).act, lies

    def _move(self, observation: Floats) -> Floats:
        (network, lies), seen = self._network, np.asarray(observation, np.float32)
        if (
            seen.ndim not in (1, 2)
            or (seen.shape[-1] - lies.summary_size) % (lies.features_per_cell + 1) != 1
        ):
            raise InputError(f"an array of shape {seen.shape} is no observation of this run's env")
        return network(np.atleast_2d(seen)).reshape(*seen.shape[:-1], -1)


def load(folder: PathChoice, *, game: GameChoice | None = None, network: object = None) -> Trained:
    """A run of `train`, as a prover and as a function from an observation to an action.

    It runs no code of yours. To call a run of your own game as a function, name the `game`. For a
    run of your own module, name the `network` again.
    """
    return Trained(as_path("the run's folder", folder).resolve(), game, network)
