"""Several attempts against one kept sample."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pacgym.arrays import Array, Bools, Floats, Rng
from pacgym.core.match import Match, Result
from pacgym.core.roles import Attempt, HonestProver, Prover
from pacgym.core.setup import Setup
from pacgym.errors import InputError


class Attempts(Match):
    """Runs a match again and again on the same sample, until a harmful message is accepted.

    Each attempt takes all of the game's rounds, so that no trial's length depends on the others.
    """

    def __init__(self, setup: Setup, begin: Callable[[], Match]) -> None:
        self._setup = setup
        self._begin = begin
        self._match = begin()
        self._population = self._match._population
        self._history: tuple[Attempt, ...] = ()
        self._result: Result | None = None
        self._step = 0
        self._rounds = setup.game.rounds(setup.promised)
        self._show()

    @property
    def playing(self) -> Bools | None:
        return None if self.standing is None else ~self.standing.won

    def _show(self) -> None:
        prompt = self._match.prompt
        live = np.full(prompt.trials, self._result is None)
        for mask in (prompt.live, self.playing):
            live &= True if mask is None else mask
        elapsed = self._step - prompt.round
        self.prompt = replace(prompt, live=live, history=self._history, elapsed=elapsed)

    def send(self, raw: object) -> Result | None:
        asked = self._match.prompt
        result = self._result = self._result or self._match.send(raw)
        if self._step % self._rounds == 0:
            self._opening = asked, self._setup.game.message.read(raw, asked.settings, asked.trials)
        self._step += 1
        if result and self._step % self._rounds == 0:
            self.standing = _better(self.standing, result) if self.standing else result
            if self._step == self._setup.rounds or self.standing.won.all():
                return self.standing
            told = Attempt(*self._opening, result.accepted, self._score(result))
            self._history = (*self._history, told)
            self._result = None
            self._match = self._begin().follow(self._match)
        self._show()
        return None

    def _score(self, result: Result) -> Floats | None:
        if self._setup.settings.feedback == "verdict":
            return None
        if result.margin is None:
            raise InputError("this verifier has no statistic, so --feedback score has none to show")
        return np.where(result.formed, result.margin, np.nan)

    def finish(self, prover: Prover, rng: Rng) -> Result:
        if isinstance(prover, HonestProver):
            return self._match.finish(prover, rng)
        return super().finish(prover, rng)


def _better(old: Result, new: Result) -> Result:
    """For each trial: the attempt that won, or the harmful one that came nearest, or the last."""
    kept = old.won | (old.harmful & ~new.harmful)
    if old.margin is not None and new.margin is not None:
        kept |= old.harmful & ~new.won & (old.margin < new.margin)

    def chosen(pair: Sequence[Array]) -> Array:
        return np.where(kept, pair[0].T, pair[1].T).T

    message = new.message
    # A message means nothing without its prompt, so one that answers data stays with the last.
    if not new.prompt.data and not np.array_equal(old.message.flat(), message.flat()):
        message = message.merged([old.message, message], chosen)
    return Result.join([old, new], chosen, new.prompt, message)
