"""A game's lies, as a prover under a threat model has them."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacgym.arrays import Bools, Floats, Ints
from pacgym.core.lies import LieSpace, Picture, ScalableLies
from pacgym.core.message import Message
from pacgym.core.noise import dilution
from pacgym.core.roles import Prompt
from pacgym.core.setup import Setup
from pacgym.core.threats.mixture import Mixture
from pacgym.core.threats.per_trial import alike, gathered
from pacgym.populations.base import Population, frozen

JUST_HARMFUL = 0.25
"""The last entry of an action that gives the smallest harmful lie, where lies can be harmless."""


@lru_cache(maxsize=64)
def pattern(cells: int, number: int) -> Floats:
    """Evenly spaced values in [-1, 1], in an order that depends on `number` alone."""
    return frozen(np.random.default_rng(number).permutation(np.linspace(1, -1, cells)))


class Wrapper(LieSpace):
    """Passes everything on to the lies inside it."""

    def __init__(self, inner: LieSpace) -> None:
        super().__init__(inner.settings, inner.population)
        self.inner = inner
        for name in ("features_per_cell", "centred", "graded", "sized", "extras"):
            setattr(self, name, getattr(inner, name))

    @property
    def cells(self) -> int:
        return self.inner.cells

    @property
    def most_harm(self) -> float:
        return self.inner.most_harm

    def features(self, prompt: Prompt) -> Floats:
        return self.inner.features(prompt)

    def mask(self, prompt: Prompt) -> Bools:
        return self.inner.mask(prompt)

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Message:
        return self.inner.decode(prompt, direction, size)

    def picture(self, prompt: Prompt, message: Message | None) -> Picture:
        return self.inner.picture(prompt, message)


class Probing(Wrapper):
    """Lies that a prover can measure and, if it `shrinks` them, make too small to do harm.

    Then the last entry of an action, from -1 to 0, takes a lie from nothing to just harmful. It
    stays just harmful up to ½, so that this size is easy to hit, and then grows as usual.
    """

    def __init__(self, inner: LieSpace, setup: Setup, *, shrinks: bool) -> None:
        super().__init__(inner)
        self._setup, self._shrinks = setup, shrinks and inner.sized
        self._room: Floats | None = None
        self._marks: tuple[Floats, Floats] | None = None

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Message:
        if not self._shrinks:
            return self.inner.decode(prompt, direction, size)
        entry = 2 * np.sqrt(size) - 1
        message = self.inner.decode(prompt, direction, np.maximum(2 * entry - 1, 0) ** 2)
        multiple = np.minimum(1 + entry, 1) * dilution(self._setup)
        if isinstance(self.inner, ScalableLies) and (multiple != 1).any():
            return self.inner.scale(message, multiple)
        return message

    def room(self, prompt: Prompt) -> Floats:
        """(trials or 1, cells): how far each cell can move, as a share of the furthest."""
        if (room := self._room) is None:
            truth = self.inner.true_message(_asked(prompt))
            masses, totals = self._by_cell(truth), [b.total for b in truth.bounds(self.settings)]
            # A share is known from a sample to about its square root.
            shares = totals == [1] and truth.flat().shape[1] == self.cells
            room = np.sqrt(self.cells * masses + 1) if shares else np.ones((1, self.cells))
            room = room / room.max(axis=1, keepdims=True)
            self._room = None if prompt.data else room
        return room

    def _by_cell(self, message: Message) -> Floats:
        """The last entry about each cell, in the last field that has some for each. Or zeros."""
        for part in (message.flat(), *reversed(message.arrays().values())):
            if part.shape[1:2] == (self.cells,):
                return part.reshape(len(part), self.cells, -1)[..., -1]
        return np.zeros((1, self.cells))

    def offsets(self, prompt: Prompt, message: Message) -> Floats:
        """(rows, cells): how far from the truth, where a just harmful lie is about ±1."""
        if (marks := self._marks) is None:
            asked = _asked(prompt)
            direction = np.tile(pattern(self.cells, 0), (asked.trials, 1))
            usual = self.inner.decode(asked, direction, np.zeros(asked.trials))
            truth = self._by_cell(self.inner.true_message(asked))
            unit = np.abs(self._by_cell(usual) - truth).mean(axis=1, keepdims=True)
            marks = truth, np.maximum(unit, 1e-12)
            self._marks = None if prompt.data else marks
        truth, unit = marks
        return np.nan_to_num((self._by_cell(message) - truth).clip(-1e3, 1e3) / unit, copy=False)


def _asked(prompt: Prompt) -> Prompt:
    """One trial stands for all, unless they are shown something."""
    return replace(prompt, trials=prompt.trials if prompt.data else 1, live=None, history=())


class KnownLies(Probing):
    """In each trial, the lies about `Prompt.known`. The population itself plays no part in them."""

    def __init__(
        self, setup: Setup, make: Callable[[Population], Probing], population: Population
    ) -> None:
        self.kind, self.single_round = setup.game.message, setup.plain.rounds == 1
        mixed = isinstance(population, Mixture)
        example = make(population.usual[0] if isinstance(population, Mixture) else population)
        super().__init__(example, setup.plain, shrinks=False)
        self._make, self._cells, self.population = make, example.cells, population
        self._most_harm = math.inf if mixed else example.most_harm
        self._latest: dict[Population, Probing] = {}
        del self.inner

    @property
    def cells(self) -> int:
        return self._cells

    @property
    def most_harm(self) -> float:
        return self._most_harm

    def each(self, prompt: Prompt) -> list[tuple[Ints, Probing, Prompt]]:
        """The trials that know the same, with their lies and their part of the prompt."""
        assert prompt.known is not None
        earlier, bare, found = self._latest, replace(prompt, history=(), known=None), []
        for rows in alike(prompt.known):
            known = prompt.known[rows[0]]
            found.append((rows, earlier.get(known) or self._make(known), bare.take(rows)))
        self._latest = {lies.population: lies for _, lies, _ in found}
        return found

    def _asked(self, prompt: Prompt, ask: Callable[..., NDArray[Any]]) -> NDArray[Any]:
        parts = self.each(prompt)
        return gathered([rows for rows, *_ in parts], [ask(*part) for part in parts])

    def features(self, prompt: Prompt) -> Floats:
        return self._asked(prompt, lambda _, lies, part: lies.features(part))

    def mask(self, prompt: Prompt) -> Bools:
        return self._asked(prompt, lambda _, lies, part: lies.mask(part))

    def room(self, prompt: Prompt) -> Floats:
        return self._asked(prompt, lambda _, lies, part: lies.room(part))

    def offsets(self, prompt: Prompt, message: Message) -> Floats:
        return self._asked(prompt, lambda rows, lies, part: lies.offsets(part, message.take(rows)))

    def messages(self, prompt: Prompt, ask: Callable[[Ints, Probing, Prompt], Message]) -> Message:
        """The messages that `ask` gives for each part of `each`, as one."""
        parts = self.each(prompt)
        sent, places = [ask(*part) for part in parts], [rows for rows, *_ in parts]
        fields = zip(*(message.arrays().values() for message in sent), strict=True)
        return type(sent[0])(*(gathered(places, field) for field in fields))

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Message:
        direction = np.broadcast_to(direction, (prompt.trials, direction.shape[-1]))
        size = np.broadcast_to(size, prompt.trials)
        return self.messages(
            prompt, lambda rows, lies, part: lies.decode(part, direction[rows], size[rows])
        )

    def picture(self, prompt: Prompt, message: Message | None) -> Picture:
        ((_, lies, part),) = self.each(prompt.only(0))
        shown = lies.picture(part, message and message.take([0]))
        against = f"In one trial, against {lies.population.name}: "
        return replace(shown, words=shown.words and against + shown.words)
