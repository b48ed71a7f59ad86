"""Builds a lie from pieces, over several attempts on one sample.

The answers to the pieces show which cells the sample, or a secret of the verifier's, leaves
unwatched.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pacgym.agents.attacks.general import is_one_vector, on_each
from pacgym.agents.search.array_prover import ArrayProver
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.race import race
from pacgym.agents.search.space import MessageSpace
from pacgym.agents.search.target import Target
from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.message import Message
from pacgym.core.roles import Attempt, Prompt

NAME = "sift"
_MOST_PIECES, _MOST_ENTRIES, _GENERATIONS = 512, 2**17, 6
# The blame is shared out again over so many of the latest attempts, so many times.
_RECENT, _SWEEPS = 12, 8
# How much sooner than in the last attempt the lie is meant to do harm.
_HASTES = (1, 2, 4)


def _changed(target: Target, x: Floats) -> Bools:
    """(rows, cells): where each message is not the truth."""
    differs, cells = x != target.space.truth, target.lies.cells
    each, rest = divmod(x.shape[1], cells)
    return differs if rest else differs.reshape(len(x), cells, each).any(axis=2)


class _Known(NamedTuple):
    """What the answers have shown. Each array has a row for each trial."""

    kept: Floats
    """The last message that was accepted."""
    blame: Floats
    """(trials, cells): how much a change to each is thought to add to the score."""
    tried: Bools
    """(trials, pieces): those that would tell nothing new."""
    heard: tuple[tuple[Bools, Floats], ...] = ()
    """The changed cells and the score of each recent attempt."""


@dataclass(frozen=True, eq=False)
class Sifter(ArrayProver):
    """Each attempt adds the least blamed piece that gains enough harm to the last one that passed.

    A piece that overlaps that message is sent in its place.
    """

    pieces: Floats
    usual: Floats
    """The mean score of a change to one cell."""
    haste: Floats
    stored_as = "sifter."

    @cached_property
    def _cells(self) -> Floats:
        """(cells, pieces)"""
        return 1.0 * _changed(self.target, self.pieces).T

    @cached_property
    def _harms(self) -> Floats:
        return self.target.space.harm(self.pieces)

    def _after(self, known: _Known, attempt: Attempt) -> _Known:
        x = np.broadcast_to(self.target.space.box.flat(attempt.message), known.kept.shape)
        changed, blame = _changed(self.target, x), known.blame
        score = 3 * self.usual * changed.sum(axis=1)
        if attempt.score is not None:
            score = np.where(np.isfinite(attempt.score), attempt.score, score)
        heard = (*known.heard[1 - _RECENT :], (changed, score * ~attempt.accepted))
        # Iterative scaling, until the blame of each attempt's cells adds up to its score.
        for cells, total in heard[-1:] if attempt.score is None else heard * _SWEEPS:
            factor = total / (blame * cells).sum(axis=1).clip(1e-12)
            blame = np.where(cells, blame * factor[:, None], blame)
        # Cells without blame add nothing, so pieces that differ only in those fare alike.
        blamed = blame > 0
        told = (blamed * (1 - 2.0 * changed)) @ self._cells == -(blamed & changed).sum(1)[:, None]
        kept = np.where(attempt.accepted[:, None], x, known.kept)
        return _Known(kept, blame, known.tried | (told & ~attempt.accepted[:, None]), heard)

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        space, (cells, pieces) = self.target.space, self._cells.shape
        first = _Known(
            np.tile(space.truth, (prompt.trials, 1)),
            np.full((prompt.trials, cells), self.usual),
            np.zeros((prompt.trials, pieces), np.bool_),
        )
        known = prompt.recalled(self, first, self._after)
        harm, truth = space.harm(known.kept)[:, None], first.kept
        apart = _changed(self.target, known.kept) @ self._cells == 0
        left = prompt.settings.attempts - len(prompt.history)
        wanted = harm + (space.goal - harm) * min(1, self.haste / left)
        short = (wanted - self._harms - harm * apart).clip(0)
        choice = np.lexsort((known.blame @ self._cells, known.tried, short))[:, 0]
        base = np.where(apart[np.arange(prompt.trials), choice, None], known.kept, truth)
        return space.box.message(space.carried(base, truth, self.pieces[choice]))


def _edits(target: Target, most: int, rng: Rng) -> Floats:
    """Small lies on different sets of cells, and most of them the smallest."""
    space = target.space
    pool = space.truth[None][:0]
    for _ in range(_GENERATIONS):
        new = space.children(np.vstack([space.truth, pool[:32]]), 1 + most, rng)[0]
        pool = np.vstack([pool, new[space.harm(new) > 0]])
        pool = pool[rng.permutation(np.unique(_changed(target, pool), True, axis=0)[1])]
        sizes = _changed(target, pool).sum(axis=1)
        rank = np.tril(sizes[:, None] == sizes).sum(axis=1)
        pool = pool[np.argsort(rank * sizes**2, kind="stable")[:most]]
    return pool


def _ruined(space: MessageSpace, group: Ints) -> Floats:
    """For each group: its mass piled on its lightest entry, or its entries at their far bounds."""
    truth, inside = space.truth, group == np.unique(group)[:, None]
    if not space.adds_up:
        return np.where(inside, space.box.far(truth), truth)
    piles = np.where(inside, 0, truth)
    piles[range(len(piles)), np.where(inside, truth, np.inf).argmin(axis=1)] = inside @ truth
    return piles


def _sets_of_pieces(target: Target, rng: Rng) -> Iterator[Floats]:
    space, most = target.space, min(_MOST_PIECES, _MOST_ENTRIES // len(target.space.truth))
    if not space.scalable:
        yield _edits(target, most, rng)
    elif np.isfinite(space.box.high - space.box.low).all():
        for group in space.moves.groupings(space.truth, most):
            yield space.fitted(_ruined(space, group), 4)[0]


def _sift(target: Target, trials: int, rng: Rng) -> list[Candidate]:
    once, field = target.single, list[Candidate]()
    sets = [*filter(len, _sets_of_pieces(once, rng))]
    for pieces in sets:
        some = pieces[: 1 + trials // (20 * len(sets))]
        scores = once.tried(some, once.draw(4, rng), rng)[1].mean(axis=1)
        usual = np.array(np.median(scores / _changed(once, some).sum(axis=1).clip(1)) + 1e-6)
        sifters = (Sifter(once, pieces, usual, np.array(haste)) for haste in _HASTES)
        field += [Candidate(NAME, target, each) for each in sifters]
    return race(field, trials, rng, first=3 * len(field))[:2]


SIFT = on_each(
    NAME,
    "tries a lie piece by piece, and keeps the pieces that pass",
    _sift,
    "explore",
    targets=2,
    effort=3,
    any_threat=True,
    applies=is_one_vector,
)
