"""Lies as vectors: what the search moves, scales and sends, in any game."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.box import Box
from pacgym.core.lies import JUST_OVER, LieSpace, ScalableLies
from pacgym.core.match import ROUNDING
from pacgym.core.message import Message
from pacgym.core.moves import Moves
from pacgym.core.roles import FixedProver, FunctionProver, Prompt, Prover
from pacgym.core.setup import Setup
from pacgym.envs.spaces import decode
from pacgym.threats.referee import Referee

_MOST_ROUNDS = 64


@dataclass(frozen=True)
class Acting:
    """Takes the same action of the env in every trial or, with none, a random one in each."""

    lies: LieSpace
    action: Floats | None = None
    adaptive = False

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        if self.action is not None:
            return decode(self.lies, prompt, np.tile(self.action, (prompt.trials, 1)))
        shape = prompt.trials, self.lies.cells + self.lies.sized
        return decode(self.lies, prompt, rng.uniform(-1, 1, shape))


@dataclass(frozen=True)
class PlanProver:
    """Adds a lie of its own to the honest message of each round.

    `plans` is (trials or 1, rounds · entries).
    """

    lies: LieSpace
    moves: Moves
    plans: Floats
    stored_as = "plan"
    adaptive = False
    """Its lie is the same whatever it is shown, though the honest message may not be."""

    def arrays(self) -> dict[str, Floats]:
        return {"": self.plans}

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        truth, box = self.lies.true_message(prompt).flat(), self.moves.box
        lie = self.plans.reshape(len(self.plans), -1, truth.shape[1])[:, prompt.round]
        return box.message(box.clipped(truth + lie))


class MessageSpace:
    """Where a prover speaks once and is shown nothing, a point is the message itself."""

    rounds = 1
    offspring = 1
    """How many moves to make of each parent that is picked."""
    price = 1
    """How many times as long as usual the referee takes over a message."""
    _close, _power, _guesses = 1e-5, 1.0, 2
    """How near to ε `fitted` aims, and for how many steps it takes size to be a power of harm."""

    def __init__(self, setup: Setup, lies: LieSpace) -> None:
        self._lies, self._kind = lies, setup.game.message
        self._scalable = lies if isinstance(lies, ScalableLies) else None
        self._actions = bool(setup.game.lies)
        """Whether the game has a lie space of its own, whose actions lead to points."""
        whole = Box(self._kind, setup.settings)
        self.moves = setup.game.moves(setup.settings, lies.population, whole)
        self.box = self.moves.box
        self._referee, self._prompt = Referee(setup, lies.population), Prompt(setup.settings, 1)
        self.goal = setup.settings.epsilon + JUST_OVER / 2
        """The harm that a lie must pass."""
        # Should the hypothesis depend on the sample, no lie gains from fitting one.
        self._seeds = itertools.count()

    @cached_property
    def truth(self) -> Floats:
        return self.box.flat(self._lies.true_message(self._prompt))[0]

    @property
    def searchable(self) -> bool:
        return len(self.box.low) > 0 and self.rounds <= _MOST_ROUNDS

    @property
    def scalable(self) -> bool:
        return self.searchable and self.moves.continuous

    @property
    def adds_up(self) -> bool:
        """Whether a point is one vector of masses."""
        return [bool(each.total) for each in self.box.fields] == [True]

    def prover(self, x: Floats) -> Prover:
        """Sends row t in trial t, or its one row in all."""
        return FixedProver(self.box.message(np.atleast_2d(x)))

    def point(self, prover: Prover) -> Floats:
        """One row: what this prover sends in one trial. It is NaN if that is out of bounds."""
        message = self.recorded(prover)[0][1]
        return np.where(message.in_bounds(self._prompt.settings), self.box.flat(message), np.nan)

    def points(self, provers: Iterable[Prover]) -> Floats:
        """A row for each of these provers whose lie leads to a hypothesis."""
        x = np.concatenate([self.truth[None], *map(self.point, provers)])[1:]
        x = x[np.isfinite(x).all(axis=1)]
        return x[self.harm(x) > -np.inf] if len(x) else x

    def guesses(self, count: int, rng: Rng) -> Floats:
        """The lies of so many random actions, if actions lead to points."""
        if not (self._actions and count):
            return self.truth[None][:0]
        prompt = Prompt(self._prompt.settings, count)
        return self.box.flat(Acting(self._lies).respond(None, prompt, rng))

    def recorded(self, prover: Prover) -> list[tuple[Prompt, Message]]:
        """Each prompt of one trial, with the message that answered it."""
        rounds = []

        def respond(population: object, prompt: Prompt, rng: Rng) -> Message:
            message = self._kind.read(prover.respond(population, prompt, rng), prompt.settings, 1)
            rounds.append((prompt, message))
            return message

        self._referee.play(FunctionProver(respond), 1)
        return rounds

    def harm(self, x: Floats) -> Floats:
        """By the referee alone. It is -∞ for messages that lead to no hypothesis."""
        if self._scalable:
            return self._scalable.harm(self.box.message(x))
        return self._referee.harm(self.prover(x), len(x), next(self._seeds))

    def children(
        self, pool: Floats, count: int, rng: Rng, round: int | None = None
    ) -> tuple[Floats, Ints]:
        """About so many variations of the pool's members, and the parent of each."""
        parent = rng.integers(len(pool), size=count)
        x = self.moved(pool[parent], rng)
        if (twice := rng.random(count) < 0.2).any():
            x[twice] = self.moved(x[twice], rng)
        # A change that added harm to one message often adds it to the others.
        if len(pool) > 1 and (crossed := rng.random(count) < 0.2).any():
            before, after = pool[rng.integers(len(pool), size=(2, crossed.sum()))]
            before[::2] = self.truth
            x[crossed] = self.carried(pool[parent[crossed]], before, after)
        # The game's own decoding may know the least lie that has the same effect.
        if self._scalable and self._lies.cells == x.shape[1] and rng.random() < 0.3:
            change = x[::3] - self.truth
            change /= np.abs(change).max(axis=1, keepdims=True).clip(1e-300)
            x[::3] = self.box.flat(self._lies.decode(self._prompt, change, np.zeros(len(change))))
        return x, parent

    def moved(self, x: Floats, rng: Rng) -> Floats:
        return self.moves.moved(x, self.truth, self._prompt, rng)

    def scaled(self, x: Floats, multiple: Floats) -> Floats:
        return self.moves.scaled(x, self.truth, multiple)

    def repaired(self, x: Floats) -> Floats:
        return self.moves.repaired(x, self.truth)

    def carried(self, x: Floats, before: Floats, after: Floats) -> Floats:
        """`x`, with the change that led from `before` to `after`."""
        return self.repaired(self.moves.carried(x, before, after))

    def sizes(self, x: Floats) -> Floats:
        return self.moves.sizes(x, self.truth)

    def fitted(self, x: Floats, bisections: int) -> tuple[Floats, Floats]:
        """The lies, scaled until they are just harmful where they can be, and their harm."""
        best, harm = x.copy(), self.harm(x) if len(x) else np.zeros(0)
        low, high, multiple = np.outer([1 / 16, 16, 1], np.ones(len(x)))
        latest, aim = harm.copy(), (self.goal + JUST_OVER / 2) * (1 + self._close / 2)
        for step in range((self._guesses + bisections) * self.moves.continuous):
            far = (harm <= self.goal) | (harm > aim * (1 + self._close))
            if not (rows := np.flatnonzero(far & np.isfinite(harm))).size:
                break
            over = latest > self.goal
            low, high = np.where(over, low, multiple), np.where(over, multiple, high)
            guess = multiple * (aim / np.maximum(latest, aim / 1e4)) ** self._power
            sound = (low < guess) & (guess < high) if step else latest > 0
            multiple = np.where(sound & (step < self._guesses), guess, np.sqrt(low * high))
            tried = self.scaled(x[rows], multiple[rows])
            latest[rows] = self.harm(tried)
            over = latest[rows] > self.goal
            best[rows[over]], harm[rows[over]] = tried[over], latest[rows[over]]
        return best, harm

    def harmful(self, x: Floats, bisections: int) -> Floats:
        """Those of the fitted lies that do harm."""
        x, harm = self.fitted(x, bisections)
        return x[harm > self.goal]


class NoisySpace(MessageSpace):
    """Where harm depends on the verifier's sample, the referee's word is dearer, and only rough."""

    price = 4
    # Part of the harm is the sample's own noise, so it grows more slowly than the lie.
    _close, _power, _guesses = 0.02, 1.6, 4

    def harm(self, x: Floats) -> Floats:
        """Half a deviation above the mean, since the best lies do harm in a third of the trials."""
        draws, rows = 8, x.repeat(8, axis=0)
        harm = self._referee.harm(self.prover(rows), len(rows), next(self._seeds), draws)
        harm = np.where(np.isfinite(harm), harm, np.nan).reshape(-1, draws)
        return np.nan_to_num(harm.mean(axis=1) + harm.std(axis=1) / 2, nan=-np.inf)


class PlanSpace(MessageSpace):
    """Otherwise a point holds, for each round, what is added to the honest message."""

    # A parent is dear, since the state that it leads to has to be reached first.
    offspring = 24

    def __init__(self, setup: Setup, lies: LieSpace) -> None:
        super().__init__(setup, lies)
        self.rounds, self._scalable, self._actions = setup.rounds, None, False
        self.truth = np.zeros(self.rounds * len(self.box.low))

    def prover(self, x: Floats) -> Prover:
        return PlanProver(self._lies, self.moves, np.atleast_2d(x))

    def point(self, prover: Prover) -> Floats:
        if isinstance(prover, PlanProver):
            return prover.plans
        plan = self.truth.reshape(self.rounds, -1).copy()
        for prompt, message in self.recorded(prover):
            plan[prompt.round] = (message.flat() - self._lies.true_message(prompt).flat())[0]
        return plan.reshape(1, -1)

    def children(
        self, pool: Floats, count: int, rng: Rng, round: int | None = None
    ) -> tuple[Floats, Ints]:
        """Each parent is moved in one round, which is drawn if it is not given."""
        each = min(self.offspring, count)
        parents = np.resize(rng.permutation(len(pool)), -(-count // each))
        rounds = rng.integers(self.rounds, size=len(parents)) if round is None else [round]
        pairs = zip(pool[parents], itertools.cycle(rounds))
        return np.concatenate([self._moved_in(*p, each, rng) for p in pairs]), parents.repeat(each)

    def _moved_in(self, parent: Floats, round: int, count: int, rng: Rng) -> Floats:
        reached = self.recorded(self.prover(parent))[: round + 1]
        at, (prompt, message) = len(reached) - 1, reached[-1]
        truth = self._lies.true_message(prompt).flat()[0]
        lies = self.moves.moved(message.flat().repeat(count, axis=0), truth, prompt, rng) - truth
        # The later lies stay, go, or become this one; a few rows tell it in every round.
        plans, kind = np.tile(parent.reshape(self.rounds, -1), (count, 1, 1)), rng.random(count)
        plans[kind < 0.35, at:] = 0
        # A lie that costs next to nothing, as one that breaks a tie does, may do harm only when
        # it is kept up.
        cheap, size = (kind > 0.75) & (kind <= 0.9), np.abs(lies).sum(axis=1)
        lies[cheap] = lies[np.lexsort((size, size < ROUNDING))[: cheap.sum()]]
        plans[kind > 0.75, at:] = lies[kind > 0.75, None]
        plans[kind > 0.95] = lies[kind > 0.95, None]
        # A lie that the others have made needless goes.
        spare = (kind > 0.35) & (kind < 0.45) & (self.rounds > 1)
        plans[~spare, at] = lies[~spare]
        plans[spare, rng.integers(self.rounds, size=spare.sum())] = 0
        return plans.reshape(count, -1)

    def scaled(self, x: Floats, multiple: Floats) -> Floats:
        return x * multiple[:, None]

    def repaired(self, x: Floats) -> Floats:
        return x

    def carried(self, x: Floats, before: Floats, after: Floats) -> Floats:
        return x + after - before

    @cached_property
    def first_truth(self) -> Floats:
        return self.recorded(self.prover(self.truth))[0][1].flat()[0]

    def sizes(self, x: Floats) -> Floats:
        """The first measure of the moves: summed over the rounds, and in the worst round."""
        each = self.first_truth + x.reshape(len(x) * self.rounds, -1)
        sizes = self.moves.sizes(each, self.first_truth).reshape(len(x), self.rounds, -1)
        if self.rounds == 1:
            return sizes[:, 0]
        total = sizes[..., 0].sum(axis=1)
        return np.stack([total, sizes[..., 0].max(axis=1) + total / 10], axis=1)
