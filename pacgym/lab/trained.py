"""A training run's network, for use from Python."""

from functools import cached_property
from pathlib import Path

import numpy as np

from pacgym.agents.attacks.ppo import NetworkProver, learned
from pacgym.agents.policy import Policy
from pacgym.agents.search.candidates import Attack, given
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Json
from pacgym.core.configure import prepare
from pacgym.core.registry import GameChoice, find, names
from pacgym.core.roles import Prover
from pacgym.core.settings import ABOUT_THE_DATA
from pacgym.core.setup import Setup, style_of
from pacgym.core.usercode import UserCode, is_user_code
from pacgym.errors import InputError, reading
from pacgym.lab.storage import checkpoint
from pacgym.lab.storage.checkpoint import PRETRAINED
from pacgym.options import PathChoice, as_path, from_keywords
from pacgym.paths import relative

# They change nothing in how a network reads a cell, and may name files that are gone.
_NOT_THE_NETWORKS = ("verifier", "threshold", *ABOUT_THE_DATA)
_SHIPPED = Path(__file__).with_name(PRETRAINED)


class Trained(Policy):
    """The network of a run. Called, it gives the action of its mean move."""

    def __init__(
        self, run: PathChoice, game: GameChoice | None = None, network: object = None
    ) -> None:
        shipped = run == PRETRAINED
        self._code = None if network is None else UserCode(network)
        self.folder = folder = _SHIPPED if shipped else as_path("the run's folder", run).resolve()
        self.name = PRETRAINED if shipped else relative(folder)
        record = checkpoint.load(folder)
        with reading(folder / checkpoint.NAME, "checkpoint"):
            self._weights = {k: v.numpy() for k, v in record["learner"]["network"].items()}
            self._settings = {
                name: value
                for name, value in record["settings"].items()
                if name not in _NOT_THE_NETWORKS
                and not (isinstance(value, str) and is_user_code(value))
            }
            self._trained_on = str(record["game"])
        keywords: Json = {"action": self._settings.get("action", "lie")}
        if game or self._trained_on in names():  # A stored name never gets code run.
            keywords["game"] = game or self._trained_on
        super().__init__(self._move, keywords)

    def on(self, target: Target, code: object = None) -> Prover:
        game = target.setup.game.name
        if game != self._trained_on and not style_of(self._weights).library:
            raise InputError(f"{self.name} was trained on {self._trained_on}, not {game}")
        return learned(self._weights, target, self._code)

    def attack(self, setup: Setup, code: object = None) -> Attack:
        self.on(Target(setup, setup.populations[0]))  # What it cannot play is refused at once.
        return given(self.name, "a trained run", self.on)

    def to_train(self, setup: Setup) -> dict[str, Floats]:
        """The weights, if they can go on learning in this setup."""
        self.attack(setup)
        if setup.settings.action != self.action:
            raise InputError(f"{self.name} was trained with --action {self.action}, and keeps it")
        if setup.style.memory != style_of(self._weights).memory:
            raise InputError(f"{self.name} was trained on one attempt, and cannot learn on more")
        return self._weights

    @cached_property
    def _in_own_env(self) -> NetworkProver:
        if "game" not in self._keywords:
            raise InputError(f"{self.folder} is a run of your own game: name it, with game=...")
        game = find(self._keywords["game"])
        setup = prepare(game, from_keywords(game.settings, self._settings))
        return NetworkProver(self._weights, Target(setup, setup.populations[0]), self._code)

    def _move(self, observation: Floats) -> Floats:
        lies = self._in_own_env.lies
        seen = np.asarray(observation, np.float32)
        if (
            seen.ndim not in (1, 2)
            or (seen.shape[-1] - lies.summary_size) % (lies.features_per_cell + 1) != 1
        ):
            raise InputError(f"an array of shape {seen.shape} is no observation of this run's env")
        return self._in_own_env.network.act(np.atleast_2d(seen)).reshape(*seen.shape[:-1], -1)


def load(folder: PathChoice, *, game: GameChoice | None = None, network: object = None) -> Trained:
    """A run of `train`, or "pretrained", as a prover and a function from observation to action.

    It runs no code of yours. To call a run of your own game as a function, name the `game`. For a
    run of your own module, name the `network` again.
    """
    return Trained(folder, game, network)
