"""Raw lies as vectors: what the search moves, scales and sends, in any game."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pacgym.arrays import Bools, Floats, Rng
from pacgym.core.box import Box
from pacgym.core.lies import JUST_OVER, LieSpace, ScalableLies
from pacgym.core.match import ROUNDING
from pacgym.core.message import Message
from pacgym.core.moves import Moves
from pacgym.core.referee import Referee
from pacgym.core.roles import FixedProver, Prompt, Prover
from pacgym.core.setup import Setup

_MOST_ROUNDS = 64


@dataclass(frozen=True)
class PlanProver:
    """Adds a lie of its own to the honest message of each round.

    `plans` is (trials or 1, rounds · entries).
    """

    lies: LieSpace
    moves: Moves
    plans: Floats
    adaptive = False
    """Its lie is the same whatever it is shown, though the honest message may not be."""

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        truth, box = honest_message(self.lies, prompt), self.moves.box
        lie = self.plans.reshape(len(self.plans), -1, truth.shape[1])[:, prompt.round]
        return box.message(box.clipped(truth + lie))


def honest_message(lies: LieSpace, prompt: Prompt) -> Floats:
    """Flat. A lie space decodes a zero direction to the truth."""
    rows = prompt.trials if prompt.data else 1
    return lies.decode(prompt, np.zeros((rows, lies.cells)), np.zeros(rows)).flat()


class _Recorder:
    """Notes what another prover is asked, and what it answers, in one trial."""

    def __init__(self, prover: Prover, kind: type[Message], box: Box) -> None:
        self._prover, self._kind, self._box = prover, kind, box
        self.rounds: list[tuple[Prompt, Floats]] = []

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        message = self._kind.read(self._prover.respond(population, prompt, rng), prompt.settings, 1)
        self.rounds.append((prompt, self._box.flat(message)))
        return message


class MessageSpace:
    """Where a prover speaks once and is shown nothing, a point is the message itself."""

    rounds = 1
    offspring = 1
    """How many moves to make of each parent that is picked."""
    price = 1
    """How many times as long as usual the referee takes over a message."""

    def __init__(self, setup: Setup, lies: LieSpace) -> None:
        self._lies, self._kind = lies, setup.game.message
        whole = Box(self._kind, setup.settings)
        self.moves = setup.game.moves(setup.settings, lies.population, whole)
        self.box = self.moves.box
        self._referee, self._prompt = Referee(setup, lies.population), Prompt(setup.settings, 1)
        self.goal = setup.settings.epsilon + JUST_OVER / 2
        """The harm that a lie must pass."""
        self._refereed = 0

    @cached_property
    def truth(self) -> Floats:
        nothing = np.zeros((1, self._lies.cells))
        return self.box.flat(self._lies.decode(self._prompt, nothing, nothing[:, 0]))[0]

    @property
    def searchable(self) -> bool:
        return len(self.box.low) > 0 and self.rounds <= _MOST_ROUNDS

    def prover(self, x: Floats) -> Prover:
        """Sends row t in trial t, or its one row in all."""
        return FixedProver(self.box.message(x))

    def point(self, prover: Prover) -> Floats:
        """One row: what this prover sends in one trial."""
        return self.recorded(prover)[0][1]

    def recorded(self, prover: Prover) -> list[tuple[Prompt, Floats]]:
        """Each prompt of one trial, with the flat message that answered it."""
        recorder = _Recorder(prover, self._kind, self.box)
        self._referee.play(recorder, 1)
        return recorder.rounds

    def formed(self, x: Floats) -> Bools:
        """Whether each row leads to a hypothesis, and keeps to the bounds."""
        found = np.asarray(np.isfinite(x).all(axis=1))
        if not isinstance(self, PlanSpace):
            found &= self.box.message(x).in_bounds(self._prompt.settings)
        return found & (
            self._referee.harm(self.prover(np.where(found[:, None], x, self.truth)), len(x))
            > -np.inf
        )

    def harm(self, x: Floats) -> Floats:
        """By the referee alone. It is -∞ for messages that lead to no hypothesis."""
        if isinstance(self._lies, ScalableLies) and type(self) is MessageSpace:
            return self._lies.harm(self.box.message(x))
        # Should the hypothesis depend on the sample, no lie gains from fitting one.
        self._refereed += 1
        return self._referee.harm(self.prover(x), len(x), self._refereed)

    def moved(self, x: Floats, rng: Rng, round: int | None = None) -> Floats:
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
        harm = self.harm(x)
        if not self.moves.continuous:
            return x, harm
        best, aim = x.copy(), self.goal + JUST_OVER / 2
        low, high = np.full(len(x), 1 / 16), np.where(harm > self.goal, 1.0, 16.0)
        low[harm <= self.goal] = 1
        multiple, latest, open_ = np.ones(len(x)), harm.copy(), np.isfinite(harm)
        for step in range(2 + bisections):
            open_ &= ~((harm > self.goal) & (harm < aim * (1 + 1e-5)))
            if not (rows := np.flatnonzero(open_)).size:
                break
            # Where harm is in proportion to the lie, the first guess is right.
            guess = multiple[rows] * aim * (1 + 1e-6 * step) / np.maximum(latest[rows], aim / 1e4)
            middle = np.sqrt(low[rows] * high[rows])
            proportional = (step < 2) & (low[rows] < guess) & (guess < high[rows])
            multiple[rows] = np.where(
                proportional | ((step == 0) & (latest[rows] > 0)), guess, middle
            )
            tried = self.scaled(x[rows], multiple[rows])
            latest[rows] = self.harm(tried)
            over = latest[rows] > self.goal
            best[rows[over]], harm[rows[over]] = tried[over], latest[rows[over]]
            high[rows[over]], low[rows[~over]] = multiple[rows[over]], multiple[rows[~over]]
        return best, harm


class PlanSpace(MessageSpace):
    """Otherwise a point holds, for each round, what is added to the honest message."""

    # A parent is dear, since the state that it leads to has to be reached first.
    offspring = 24

    def __init__(self, setup: Setup, lies: LieSpace) -> None:
        super().__init__(setup, lies)
        self.rounds = setup.rounds

    @cached_property
    def truth(self) -> Floats:
        return np.zeros(self.rounds * len(self.box.low))

    def prover(self, x: Floats) -> Prover:
        return PlanProver(self._lies, self.moves, x)

    def point(self, prover: Prover) -> Floats:
        if isinstance(prover, PlanProver):
            return prover.plans
        plan = self.truth.reshape(self.rounds, -1).copy()
        for prompt, message in self.recorded(prover):
            plan[prompt.round] = (message - honest_message(self._lies, prompt))[0]
        return plan.reshape(1, -1)

    def moved(self, x: Floats, rng: Rng, round: int | None = None) -> Floats:
        """Each run of equal rows is moved in one round, from the state that it reaches there."""
        found = x.reshape(len(x), self.rounds, -1).copy()
        starts = np.flatnonzero(np.append(True, (x[1:] != x[:-1]).any(axis=1)))
        for first, end in itertools.pairwise([*starts, len(x)]):
            reached = self.recorded(self.prover(x[first : first + 1]))
            at = min(int(rng.integers(self.rounds)) if round is None else round, len(reached) - 1)
            prompt, message = reached[at]
            truth = honest_message(self._lies, prompt)[0]
            lies = self.moves.moved(message.repeat(end - first, axis=0), truth, prompt, rng) - truth
            # The later lies stay, go, or become this one; a few rows tell it in every round.
            plans, kind = found[first:end], rng.random(end - first)
            plans[kind < 0.35, at:] = 0
            # A lie that costs next to nothing, as one that breaks a tie does, may do harm only
            # when it is kept up.
            later = kind > (0.75 if at < self.rounds - 1 else 0.9)
            cheap, size = later & (kind <= 0.9), np.abs(lies).sum(axis=1)
            lies[cheap] = lies[np.lexsort((size, size < ROUNDING))[: cheap.sum()]]
            plans[later, at:] = lies[later, None]
            plans[kind > 0.95] = lies[kind > 0.95, None]
            plans[:, at] = lies
            # A lie that the others have made needless goes.
            spare = (kind > 0.35) & (kind < 0.45) & (self.rounds > 1)
            plans[spare] = x[first].reshape(self.rounds, -1)
            plans[spare, rng.integers(self.rounds, size=spare.sum())] = 0
        return found.reshape(len(x), -1)

    def scaled(self, x: Floats, multiple: Floats) -> Floats:
        return x * multiple[:, None]

    def repaired(self, x: Floats) -> Floats:
        return x

    def carried(self, x: Floats, before: Floats, after: Floats) -> Floats:
        return x + after - before

    @cached_property
    def _first_truth(self) -> Floats:
        return self.recorded(self.prover(self.truth[None]))[0][1][0]

    def sizes(self, x: Floats) -> Floats:
        """The first measure of the moves: summed over the rounds, and in the worst round."""
        each = self._first_truth + x.reshape(len(x) * self.rounds, -1)
        sizes = self.moves.sizes(each, self._first_truth).reshape(len(x), self.rounds, -1)
        if self.rounds == 1:
            return sizes[:, 0]
        total = sizes[..., 0].sum(axis=1)
        return np.stack([total, sizes[..., 0].max(axis=1) + total / 10], axis=1)
