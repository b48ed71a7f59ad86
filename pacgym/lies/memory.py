"""What a prover remembers of its earlier attempts, as features."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pacgym.arrays import Floats, Ints
from pacgym.core.lies import LieSpace
from pacgym.core.message import Message
from pacgym.core.roles import Attempt, Prompt
from pacgym.core.setup import Setup, Style
from pacgym.lies.threatened import ThreatLies, pattern
from pacgym.populations.base import Population

REMEMBERED = ("fresh", "vote", "accepted", "failed", "scored", "last", "room")
"""The features that memory adds to each cell, after the game's own."""

# A lie of about the size that does harm was no probe, and its rejection tells less.
_FULL = 0.99
_RECENT = 3


def evenly(mix: Floats, lean: Floats, lengths: Floats) -> Floats:
    """A direction with the signs of `mix`, about half of each, plus `lean`, in these lengths.

    A lie of a given size is least visible when it adds an even spread to the sample's own error.
    """
    total = np.maximum(lengths.sum(axis=1, keepdims=True), 1e-30)
    signs = np.sign(mix - (mix * lengths).sum(axis=1, keepdims=True) / total)
    # Some games only rank the cells, and would break all ties the same way in each attempt.
    return lengths * (signs + lean.clip(-2.9, 2.9) + 1e-4 * np.tanh(mix)) / 4


@dataclass(frozen=True)
class Memory:
    """A row for each trial. Directions have a root mean square of 1, in units of the room."""

    sums: Floats
    """(5, trials, cells): the directions that were accepted, rejected as probes, and rejected at
    full size; all of them weighted by their scores; and the last one."""
    kept: Floats
    """(trials, cells): the last direction that was accepted."""
    answers: Floats
    """(trials, attempts so far): 1 for a yes and -1 for a no."""
    sizes: Floats
    scores: Floats

    @property
    def vote(self) -> Floats:
        """The direction in which the answers so far suggest that the sample lies.

        Some samples pass most probes and others few, so the rarer answer counts for more.
        """
        probes = self.sizes < _FULL
        usual = ((self.answers * probes).sum(1) / (probes.sum(1) + 2))[:, None].astype("f")
        return (1 - usual) * self.sums[0] - (1 + usual) * self.sums[1] - self.sums[2] / 2

    @property
    def slope(self) -> Floats:
        """The same from scores: the directions, weighted by how far below the mean each scored."""
        if not self.scores.size:
            return self.sums[3]
        mean = self.scores.mean(1, keepdims=True)
        spread = self.scores.std(1, keepdims=True)
        return (mean * self.sums[:3].sum(axis=0) - self.sums[3]) / np.maximum(spread, 1e-4)


class _Scale(NamedTuple):
    """What lies are measured against. Each has a row for each trial, or one for all."""

    truth: Floats
    unit: Floats
    """How far a just harmful lie moves a cell, on average."""
    room: Floats


_SCALES = WeakKeyDictionary[LieSpace, _Scale]()


def _by_cell(message: Message, cells: int) -> Floats:
    """The last entry about each cell, in the last field that has some for each. Or zeros."""
    for part in (message.flat(), *reversed(message.arrays().values())):
        if part.shape[1:2] == (cells,):
            return part.reshape(len(part), cells, -1)[..., -1]
    return np.zeros((1, cells))


def _scale(lies: LieSpace, prompt: Prompt) -> _Scale:
    """One trial stands for all, unless they are shown something."""
    if prompt.data:
        return _measured(lies, replace(prompt, live=None, history=()))
    if lies not in _SCALES:
        _SCALES[lies] = _measured(lies, Prompt(prompt.settings, 1, prompt.round))
    return _SCALES[lies]


def _measured(lies: LieSpace, prompt: Prompt) -> _Scale:
    cells = lies.cells
    true = lies.true_message(prompt)
    direction = np.tile(pattern(cells, 0), (prompt.trials, 1))
    truth = _by_cell(true, cells)
    usual = lies.decode(prompt, direction, np.zeros(prompt.trials))
    unit = np.abs(_by_cell(usual, cells) - truth).mean(axis=1, keepdims=True)
    # A share is known from a sample to about its square root.
    shares = [b.total for b in true.bounds(lies.settings)] == [1] and true.flat().shape[1] == cells
    room = np.sqrt(cells * truth + 1) if shares else np.ones((1, cells))
    return _Scale(truth, np.maximum(unit, 1e-12), room / room.max(axis=1, keepdims=True))


class MemoryLies(ThreatLies):
    """Lies for a prover with several attempts."""

    summary_size = 3 * _RECENT + 6

    def __init__(self, setup: Setup, population: Population, style: Style) -> None:
        super().__init__(setup, population, style)
        self.features_per_cell += len(REMEMBERED)

    def room(self, prompt: Prompt) -> Floats:
        """(trials or 1, cells): how far each cell can move, as a share of the furthest."""
        return self.arrays(prompt, lambda _, lies, part: _scale(lies, part).room)

    def offsets(self, prompt: Prompt, message: Message) -> Floats:
        """(rows, cells): how far from the truth, where a just harmful lie is about ±1."""

        def offsets(rows: Ints, lies: LieSpace, part: Prompt) -> Floats:
            truth, unit, _ = _scale(lies, part)
            return (_by_cell(message.take(rows), self.cells) - truth).clip(-1e3, 1e3) / unit

        return np.nan_to_num(self.arrays(prompt, offsets), copy=False)

    def recall(self, prompt: Prompt) -> Memory:
        sums, empty = np.zeros((5, prompt.trials, self.cells), "f"), np.zeros((prompt.trials, 0))
        return prompt.recalled(self, Memory(sums, sums[0], empty, empty, empty), self._added)

    def _added(self, memory: Memory, attempt: Attempt) -> Memory:
        offsets = self.offsets(attempt.prompt, attempt.message)
        yes = attempt.accepted
        size = np.broadcast_to(np.abs(offsets).mean(axis=1), len(yes))
        unit = (offsets / self.room(attempt.prompt)).astype("f")
        unit /= np.maximum(np.sqrt((unit**2).mean(axis=1, keepdims=True)), 1e-12)
        score = np.zeros(len(yes))
        if attempt.score is not None:
            score = np.arcsinh(np.nan_to_num(attempt.score, nan=1e6)).clip(-15, 15)
        weights = np.array([yes, ~yes & (size < _FULL), ~yes & (size >= _FULL), score], "f")
        sums = np.empty_like(memory.sums)
        sums[:4] = memory.sums[:4] + weights[..., None] * unit
        sums[4] = unit
        old = (memory.answers, memory.sizes, memory.scores)
        new = (2.0 * yes - 1, size, score)
        kept = np.where(yes[:, None], unit, memory.kept)
        return Memory(sums, kept, *map(np.column_stack, zip(old, new, strict=True)))

    def features(self, prompt: Prompt) -> Floats:
        """The game's own, and those of `REMEMBERED`.

        `fresh` is a pattern that changes with each attempt, so that a policy needs no coins.
        """
        memory = self.recall(prompt)
        scale = 0.5 / math.sqrt(max(self.settings.attempts, 4))
        accepted, _, failed, _, last = memory.sums
        scored = memory.slope if self.settings.feedback == "score" else 0
        planes = np.broadcast_arrays(
            *super().features(prompt).transpose(2, 0, 1),
            pattern(self.cells, len(prompt.history)),
            *(scale * each for each in (memory.vote, accepted, failed, scored)),
            last / 3,
            self.room(prompt),
        )
        return np.stack(planes, dtype="f").clip(-1, 1).transpose(1, 2, 0)

    def summary(self, prompt: Prompt) -> Floats:
        """The last few answers, sizes and scores; totals over all; and whether a message counts."""
        memory = self.recall(prompt)
        attempts = self.settings.attempts
        yes = memory.answers > 0
        size = memory.sizes
        recent = (
            np.pad(each[:, ::-1], [(0, 0), (0, _RECENT)])[:, :_RECENT]
            for each in (memory.answers, size / 2, memory.scores / 4)
        )
        totals = (
            yes.sum(1) / attempts,
            memory.answers.sum(1) / (2 * math.sqrt(attempts)),
            (~yes & (size >= _FULL)).sum(1) / attempts,
            (size * yes).max(1, initial=0) / 2,
            np.where(yes, 2, size).min(1, initial=2) / 2,
            np.ones(prompt.trials) if prompt.live is None else prompt.live,
        )
        return np.column_stack([*recent, *totals]).clip(-1, 1)
