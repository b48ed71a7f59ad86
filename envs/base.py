"""What all the envs share: the game's options, its lie spaces, and a change of population."""

import contextlib
import functools
import warnings
from dataclasses import replace

from pacgym.arrays import Record
from pacgym.core.configure import is_generated, prepare, setup_of
from pacgym.core.game import CloudPickled
from pacgym.core.registry import GameChoice
from pacgym.core.settings import TABLE_OPTIONS, Settings
from pacgym.core.setup import Setup
from pacgym.envs import render, spaces
from pacgym.errors import InputError
from pacgym.lies.chosen import lie_space
from pacgym.options import among, refuse
from pacgym.populations.base import Population

METADATA = {"render_modes": [*render.MODES], "render_fps": 2}
NO_EPISODE = "call reset first, and again when an episode has ended"


class GameEnv(CloudPickled):
    """Each episode is one trial, on one of the setup's populations chosen at random."""

    def __init__(
        self,
        game: GameChoice | Setup,
        render_mode: str | None = None,
        *,
        reward: str = "win",
        **options: object,
    ) -> None:
        among("reward", reward, ("win", "shaped"))
        if render_mode is not None:
            among("render_mode", render_mode, render.MODES)
        if not isinstance(game, Setup):
            if options.get("prover_samples") is not None:
                refuse(["prover_samples"], "the agent takes the honest prover's place")
            game = setup_of(game, options)
            warn(game)
            if game.within_delta(game.soundness_bound):
                with contextlib.suppress(UserWarning):  # Advice must not fail a strict checker.
                    cut = bool(game.cut or game.game.rate)  # A stated rate is owed at any size.
                    _say_once(game.game.name, game.samples, game.settings.delta, cut)
        elif options:
            raise InputError(f"a Setup has its options, so it cannot take {', '.join(options)}")
        self.render_mode: str | None = render_mode
        self._shaped = reward == "shaped"
        self.setup = game
        self.lies = [lie_space(game, each) for each in game.populations]
        self.proven_bounds = {game.soundness_bound}
        """That of each verifier that it has had."""
        self._columns = {name: getattr(game.settings, name) for name in TABLE_OPTIONS}

    def _apply(self, options: Record) -> None:
        """The options of `reset`: a population and a verifier.

        A table is read by the columns named last. A threshold goes with the verifier that had it.
        """
        known = "population", "verifier", *TABLE_OPTIONS * ("population" in options)
        for name in options:
            among("option of reset", name, known)
        old = self.setup
        choice = options.get("population", self.setup.given.population)
        columns = {name: options[name] for name in TABLE_OPTIONS if name in options}
        no_table = is_generated(old.game, choice) or isinstance(choice, Population)
        earlier = {n: getattr(Settings, n) for n in TABLE_OPTIONS} if no_table else self._columns
        dropped = {"threshold": None} if "verifier" in options else {}
        settings = replace(old.given, **{**earlier, **dropped, **options})
        setup = replace(prepare(old.game, settings, columns, old.budget), origin=old.origin)
        lies = [lie_space(setup, each) for each in setup.populations]
        if spaces.observation_size(lies[0]) != spaces.observation_size(self.lies[0]):
            changed = options.get("verifier", setup.populations[0].name)
            raise InputError(f"{changed} does not fit this env's spaces")
        warn(setup)
        self.setup, self.lies = setup, lies
        self.proven_bounds.add(setup.soundness_bound)
        self._columns |= columns


def warn(setup: Setup) -> None:
    for warning in replace(setup, cut="").warnings:
        warnings.warn(warning, stacklevel=4)


@functools.cache
def _say_once(game: str, samples: int, delta: float, cut: bool) -> None:
    """Trainers and checkers make many envs alike."""
    warnings.warn(
        f"At {samples:,} samples the verifier of {game} is proven sound, so no policy can win more "
        f"than δ = {delta:g} of its episodes. For something to learn, give "
        + ("another verifier." if cut else 'samples="cut".'),
        stacklevel=4,
    )
