"""A lie that agrees with itself in all rounds: the honest answers of another population."""

import contextlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pacgym.agents.search.array_prover import ArrayProver
from pacgym.agents.search.space import NoisySpace
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.box import Box
from pacgym.core.lies import LieSpace
from pacgym.core.message import Message, bounded
from pacgym.core.moves import Moves
from pacgym.core.roles import Prompt, Prover
from pacgym.errors import InputError
from pacgym.lies.of_message import plain_lies
from pacgym.threats.per_trial import alike, gathered


@dataclass(frozen=True, eq=False)
class _Masses(Message):
    masses: Floats = bounded(0, 1, np.shape, total=1)


@dataclass(frozen=True, eq=False)
class Pretender(ArrayProver):
    """Answers as if the population's cells had these `masses`, which are (trials or 1, cells)."""

    masses: Floats
    stored_as = "pretended."

    def _lies(self, masses: Floats) -> LieSpace:
        """About the true population, if its class allows no such masses."""
        found = self.target.population
        with contextlib.suppress(InputError):
            found = found.from_arrays("pretended", found.arrays() | {"masses": masses})
        # Only its true messages are needed, and this form costs no trial to build.
        return plain_lies(self.target.setup, found, released=True)

    @cached_property
    def _parts(self) -> list[tuple[Ints, LieSpace]]:
        groups = alike(each.tobytes() for each in self.masses)
        return [(rows, self._lies(self.masses[rows[0]])) for rows in groups]

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        if len(self._parts) == 1:
            return self._parts[0][1].true_message(prompt)
        found = [lies.true_message(prompt.take(rows)).flat() for rows, lies in self._parts]
        box = Box(self.target.setup.game.message, prompt.settings)
        return box.message(gathered([rows for rows, _ in self._parts], found))


class _PretendedSpace(NoisySpace):
    """A point is the masses of a population. Its harm may depend on the verifier's coins."""

    def __init__(self, target: Target) -> None:
        super().__init__(target.setup, target.lies)
        self._target, self._scalable, self._actions = target, None, False
        self.truth = target.population.arrays()["masses"]
        self.box = Box(_Masses, self.truth)
        self.moves = Moves(target.setup.settings, target.population, self.box)

    def prover(self, x: Floats) -> Prover:
        return Pretender(self._target, np.atleast_2d(x))

    def point(self, prover: Prover) -> Floats:
        return prover.masses if isinstance(prover, Pretender) else np.nan * self.truth[None]


class Pretence(Target):
    """The same target, to an attack that chooses only which population to answer for."""

    one_message = draws_coins = True

    @cached_property
    def space(self) -> _PretendedSpace:
        return _PretendedSpace(self)
