"""The lie spaces that any game has: they follow from its message's bounds and its prompts."""

from dataclasses import replace

import numpy as np

from pacgym.arrays import Array, Bools, Floats, Rng
from pacgym.core.box import Box
from pacgym.core.lies import JUST_OVER, LieSpace, Picture
from pacgym.core.message import Message
from pacgym.core.roles import FixedProver, FunctionProver, Prompt
from pacgym.core.setup import Setup
from pacgym.populations.base import Population
from pacgym.theory.line_search import bisect
from pacgym.threats.referee import Referee

_BISECTIONS = 26
# The honest trials that show which data the prompts have.
_LOOKS = 4
# Every cell is shown all of an array with up to so many entries.
_MOST_FOR_ALL = 32


def revealed(setup: Setup, population: Population) -> dict[str, Array]:
    """The largest example of each array of numbers that the prompts of a trial show."""
    found: dict[str, Array] = {}

    def noting(population: Population, prompt: Prompt, rng: Rng) -> object:
        for name, rows in prompt.data.items():
            if (array := rows[0, ...]).dtype.kind in "biuf":
                found[name] = max(found.get(name, array), array, key=np.size)
        return setup.game.honest.respond(population, prompt, rng)

    Referee(setup, population).play(FunctionProver(noting), _LOOKS, draws=_LOOKS)
    return found


class MessageLies(LieSpace):
    """Each cell is an entry of the message, and a lie moves the honest one within its bounds.

    Where one fixed message decides the trial, the move is scaled until its harm is ε(1 + size).
    Otherwise the size is the share of its range by which an entry moves at most.
    """

    def __init__(self, setup: Setup, population: Population, *, shows_data: bool) -> None:
        """Unless it `shows_data`, the features leave out what the verifier reveals."""
        super().__init__(setup.settings, population)
        self._honest, self._kind = setup.game.honest, setup.game.message
        self._box = Box(self._kind, setup.settings)
        self._rounds = setup.rounds
        self._referee = Referee(setup, population)
        self._revealed = revealed(setup, population) if shows_data else {}
        widths = (self._width(each.size) for each in self._revealed.values())
        self.features_per_cell = 2 + sum(widths)

    def _width(self, entries: int) -> int:
        """Each cell gets its own entries if they can be shared out, and else all or a part."""
        shared_out = entries % self.cells == 0 or entries > _MOST_FOR_ALL
        return -(-entries // self.cells) if shared_out else entries

    def _shown(self, prompt: Prompt, name: str, entries: int) -> Floats:
        """(trials, cells or 1, width), as x / (1 + |x|). What a round lacks is 0."""
        width = self._width(entries)
        found = np.zeros((prompt.trials, width if width == entries else self.cells * width))
        if name in prompt.data:
            given = prompt.data[name].reshape(prompt.trials, -1)[:, :entries]
            found[:, : given.shape[1]] = np.nan_to_num(1.0 * given).clip(-1e30, 1e30)
        return (found / (1 + np.abs(found))).reshape(prompt.trials, -1, width)

    @property
    def cells(self) -> int:
        return max(1, len(self._box.low))

    def _truth(self, prompt: Prompt) -> Floats:
        """The honest message, from a fixed seed. It has one row unless the prompt has data."""
        prompt = prompt if prompt.data else replace(prompt, trials=1, live=None)
        raw = self._honest.respond(self.population, prompt, np.random.default_rng(0))
        return self._kind.read(raw, self.settings, prompt.trials).flat()

    def _range(self, truth: Floats) -> tuple[Floats, Floats]:
        """Where each entry's range starts, and its length."""
        span = np.maximum(self._box.span(truth), 1e-300)
        return np.where(np.isfinite(self._box.low), self._box.low, -span / 2), span

    def features(self, prompt: Prompt) -> Floats:
        """Each honest entry, against its range and against the largest; then the prompt's data."""
        truth = self._truth(prompt)
        if not truth.size:
            return np.zeros((1, 1, self.features_per_cell))
        low, span = self._range(truth)
        ranged = 2 * (truth - low) / span - 1
        largest = np.maximum(np.abs(truth).max(axis=1, keepdims=True), 1e-300)
        parts = [np.stack([ranged, truth / largest], axis=-1).clip(-1, 1)]
        parts += [self._shown(prompt, name, a.size) for name, a in self._revealed.items() if a.size]
        shape = max(map(len, parts)), self.cells
        return np.concatenate([np.broadcast_to(p, (*shape, p.shape[2])) for p in parts], axis=2)

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Message:
        truth = self._truth(prompt)
        box = self._box
        if not direction.any():
            return box.message(truth)
        length = np.maximum(np.abs(direction).max(axis=1, keepdims=True), 1e-300)
        step = box.span(truth) * direction / length

        def moved(multiple: Floats) -> Message:
            return box.message(box.clipped(truth + multiple[:, None] * step))

        if self._rounds > 1 or prompt.data:
            return moved(size)
        goal = self.settings.epsilon * (1 + size) + JUST_OVER

        def harmful(multiple: Floats) -> Bools:
            return self._referee.harm(FixedProver(moved(multiple)), len(size)) > goal

        return moved(bisect(harmful, np.zeros(len(size)), 2, _BISECTIONS))

    def picture(self, prompt: Prompt, message: Message) -> Picture:
        truth = self._truth(prompt)[0]
        axes = ("entry of the message", "value")
        if not truth.size:
            return Picture(np.zeros(1), None, *axes)
        claim = message.flat()[0]
        changed = np.flatnonzero(claim != truth)
        if not changed.size:
            return Picture(truth, claim, *axes, "The claim is the honest one.")
        worst = changed[np.nan_to_num(np.abs(claim - truth)[changed], nan=np.inf).argmax()]
        words = (
            f"The claim differs from an honest one in {changed.size:,} of {truth.size:,} entries. "
            f"The largest change is in entry {worst}, from {truth[worst]:.4g} to "
            f"{claim[worst]:.4g}."
        )
        return Picture(truth, claim, *axes, words)


class RawLies(MessageLies):
    """Each entry of an action runs from its field's low bound, at -1, to its high one, at 1.

    Whole numbers are rounded, and a field with a total is divided by its sum. Nothing else is
    done for the agent. The first feature of each entry is the action that sends the honest one.
    """

    sized = False

    def _range(self, truth: Floats) -> tuple[Floats, Floats]:
        """An entry with no bound reaches twice as far from 0 as the largest honest one."""
        box = self._box
        reach = 2 * np.abs(truth).max(axis=1, keepdims=True, initial=0.5)
        low = np.where(np.isfinite(box.low), box.low, np.minimum(box.high, 0) - reach)
        high = np.where(np.isfinite(box.high), box.high, np.maximum(box.low, 0) + reach)
        return low, np.maximum(high - low, 1e-300)

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Message:
        box = self._box
        bounded = np.isfinite(box.low).all() and np.isfinite(box.high).all()
        low, span = (box.low, box.high - box.low) if bounded else self._range(self._truth(prompt))
        flat = low + span * (direction[:, : len(box.low)] + 1) / 2
        for bounds, part in zip(box.fields, box.slices, strict=True):
            if bounds.total is not None:
                flat[flat[:, part].sum(axis=1) == 0, part] = min(bounds.high, bounds.total)
        return box.message(box.clipped(flat))

    def true_message(self, prompt: Prompt) -> Message:
        return self._box.message(self._truth(prompt))


def plain_lies(setup: Setup, population: Population, *, released: bool = False) -> LieSpace:
    """The game's own lie space or else the default one, under no threat."""
    if setup.game.lies is None:
        return MessageLies(setup.plain, population, shows_data=not released)
    lies = setup.game.lies(setup.plain.settings, population)
    return lies.as_released() if released else lies
