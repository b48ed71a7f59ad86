"""A game's lies, as a prover under a threat model has them."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from pacgym.arrays import Array, Bools, Floats, Ints
from pacgym.core.box import Box
from pacgym.core.lies import LieSpace, Picture, ScalableLies
from pacgym.core.message import Message
from pacgym.core.roles import Prompt
from pacgym.core.setup import Setup, Style
from pacgym.lies.noise import dilution
from pacgym.lies.of_message import RawLies, plain_lies
from pacgym.populations.base import Population, frozen
from pacgym.populations.mixture import Mixture
from pacgym.threats.per_trial import alike, gathered

Part: TypeAlias = tuple[Ints | slice, LieSpace, Prompt]
"""Some trials in which the prover knows the same, with its lies and its prompt there."""


@lru_cache(maxsize=64)
def pattern(cells: int, number: int) -> Floats:
    """Evenly spaced values in [-1, 1], in an order that depends on `number` alone."""
    return frozen(np.random.default_rng(number).permutation(np.linspace(1, -1, cells)))


class ThreatLies(LieSpace):
    """The game's lies about what the prover knows in each trial, which may be only `Prompt.known`.

    If the style `shrinks` them, the last entry of an action, from -1 to 0, takes a lie from nothing
    to just harmful. It stays so up to ½, so that this size is easy to hit, and then grows.
    """

    cells = 0
    most_harm = math.inf

    def __init__(self, setup: Setup, population: Population, style: Style) -> None:
        super().__init__(setup.settings, population)
        self.plain = setup.plain
        self._style = style
        self.box = Box(setup.game.message, setup.settings)
        usual = population.usual[0] if isinstance(population, Mixture) else population
        self._usual = self._about(usual)
        shared = "cells", "features_per_cell", "centred", "normalised", "graded", "sized", "extras"
        for name in (*shared, "most_harm") if usual is population else shared:
            setattr(self, name, getattr(self._usual, name))
        self._latest: dict[Population, LieSpace] = {}

    def _about(self, known: Population) -> LieSpace:
        released = self._style.released
        if self._style.raw:
            return RawLies(self.plain, known, shows_data=not (released or self.plain.game.lies))
        return plain_lies(self.plain, known, released=released)

    def parts(self, prompt: Prompt) -> list[Part]:
        if prompt.known is None:
            return [(slice(None), self._usual, prompt)]
        earlier = self._latest
        bare = replace(prompt, history=(), known=None)
        groups = {prompt.known[rows[0]]: rows for rows in alike(prompt.known)}
        self._latest = {known: earlier.get(known) or self._about(known) for known in groups}
        return [(rows, self._latest[known], bare.take(rows)) for known, rows in groups.items()]

    def arrays(self, prompt: Prompt, ask: Callable[..., Array]) -> Array:
        """What `ask` gives for each of the `parts`, as one."""
        parts = self.parts(prompt)
        found = [ask(*part) for part in parts]
        return found[0] if len(found) == 1 else gathered([rows for rows, *_ in parts], found)  # type: ignore[misc]

    def messages(self, prompt: Prompt, ask: Callable[..., Message]) -> Message:
        """Likewise."""
        if prompt.known is None:
            return ask(*self.parts(prompt)[0])
        return self.box.message(self.arrays(prompt, lambda *part: ask(*part).flat()))

    def features(self, prompt: Prompt) -> Floats:
        return self.arrays(prompt, lambda _, lies, part: lies.features(part))

    def mask(self, prompt: Prompt) -> Bools:
        return self.arrays(prompt, lambda _, lies, part: lies.mask(part))

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Message:
        if prompt.known is not None:
            direction = np.broadcast_to(direction, (prompt.trials, direction.shape[1]))
        size = np.broadcast_to(size, len(direction))
        multiple = np.ones(len(size))
        if self._style.shrinks and self.sized:
            entry = 2 * np.sqrt(size) - 1
            size = np.maximum(2 * entry - 1, 0) ** 2
            multiple = np.minimum(1 + entry, 1) * dilution(self.plain)

        def decoded(rows: Ints, lies: LieSpace, part: Prompt) -> Message:
            return scaled(lies, lies.decode(part, direction[rows], size[rows]), multiple[rows])

        return self.messages(prompt, decoded)

    def picture(self, prompt: Prompt, message: Message) -> Picture:
        ((_, lies, part),) = self.parts(prompt.only(0))
        shown = lies.picture(part, message.take([0]))
        if prompt.known is None or not shown.words:
            return shown
        return replace(shown, words=f"In one trial, against {lies.population.name}: {shown.words}")


def scaled(lies: LieSpace, message: Message, multiple: Floats) -> Message:
    """These multiples of the lies, where they have a size."""
    if isinstance(lies, ScalableLies) and (multiple != 1).any():
        return lies.scale(message, multiple)
    return message
