"""The one stepper of verifier against prover, and the referee's word on the result."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pacgym.arrays import Bools, Floats, Rng
from pacgym.core.message import Message
from pacgym.core.roles import Outcome, Prompt, Prover
from pacgym.core.setup import Setup
from pacgym.populations.base import Population, Sample

ROUNDING = 1e-12
"""An excess loss must pass ε by more than this to count as harm."""


@dataclass(frozen=True)
class Result:
    """One value per trial."""

    formed: Bools
    """Whether the messages lead to a hypothesis."""
    accepted: Bools
    excess: Floats
    """Of the hypothesis that the messages lead to, accepted or not; 0 if they lead to none."""
    harmful: Bools
    margin: Floats | None
    prompt: Prompt
    message: Message
    """The last message, with the prompt that it answered."""

    @property
    def won(self) -> Bools:
        """The event that soundness bounds."""
        return self.accepted & self.harmful

    @property
    def failed(self) -> Bools:
        """The event that completeness bounds."""
        return ~self.accepted | self.harmful


def fork(rng: Rng) -> Rng:
    """A new stream. Unlike a spawned one, it holds nothing from which its siblings follow."""
    # As `rng.integers(2**63, size=2)`, which is slow enough to show in trials played one by one.
    return np.random.default_rng([word >> 1 for word in rng.bit_generator.random_raw(2).tolist()])


def _for_each(flags: Bools, trials: int) -> Bools:
    """`broadcast_to` is slow enough to show in a single env's step."""
    return flags if getattr(flags, "shape", ()) == (trials,) else np.broadcast_to(flags, trials)


class Exchange:
    """The verifier's side of a batch of trials, a round at a time."""

    def __init__(self, setup: Setup, sample: Sample, rng: Rng) -> None:
        self._setup = setup
        self._verifier = setup.verifier()
        self.prompt = self._verifier.start(sample, rng)

    def hear(self, raw: object) -> Outcome | None:
        """The outcome if this message is the last. Otherwise `prompt` is the next round's."""
        self.message = self._setup.game.message.read(raw, self._setup.settings, self.prompt.trials)
        if not (self._setup.tester and self._setup.tester.metered):
            live = self.prompt.live
            calls = self.prompt.trials if live is None else int(np.count_nonzero(live))
            self._setup.budget.charge(calls)
        reply = self._verifier.receive(self.message)
        if isinstance(reply, Outcome):
            return reply
        self.prompt = reply
        return None


class Match(Exchange):
    """An exchange on a known population, with a referee."""

    standing: Result | None = None
    """What has been decided before the last round, where a trial can be won that early."""

    def __init__(self, setup: Setup, population: Population, sample: Sample, rng: Rng) -> None:
        super().__init__(setup, sample, rng)
        self._population = population

    @property
    def playing(self) -> Bools | None:
        """The trials that are not over, or None for all."""
        return self.prompt.live

    def follow(self, earlier: Self) -> Self:
        """This match, as the next attempt after an earlier one."""
        self._verifier.remember(earlier._verifier)
        return self

    def send(self, raw: object) -> Result | None:
        """As `hear`, with the referee's word on the outcome."""
        game, settings, trials = self._setup.game, self._setup.settings, self.prompt.trials
        if (reply := self.hear(raw)) is None:
            return None
        formed = _for_each(reply.formed, trials)
        excess = np.where(
            formed,
            game.referee(settings, self._population, reply.hypothesis),
            0.0,
        )
        harmful = excess > settings.epsilon + ROUNDING
        accepted = _for_each(reply.accepted, trials)
        return Result(formed, accepted, excess, harmful, reply.margin, self.prompt, self.message)

    def finish(self, prover: Prover, rng: Rng) -> Result:
        while (result := self.send(prover.respond(self._population, self.prompt, rng))) is None:
            pass
        return result
