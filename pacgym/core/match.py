"""The one stepper of verifier against prover, and the referee's word on the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pacgym.arrays import Array, Bools, Floats, Rng
from pacgym.core.message import Merge, Message
from pacgym.core.roles import Outcome, Prompt, Prover
from pacgym.core.setup import Setup
from pacgym.errors import UserCodeError
from pacgym.populations.base import Population, Sample

ROUNDING = 1e-12
"""An excess loss must pass ε by more than this to count as harm."""
# It stands for a loss that is infinite or NaN. Neither is within ε, and a result can hold neither.
_LARGEST_LOSS = 1e30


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

    @classmethod
    def join(cls, results: Sequence[Self], merge: Merge, prompt: Prompt, message: Message) -> Self:
        """One result of several. Where only some have margins, the others' are NaN."""
        columns = zip(*((r.formed, r.accepted, r.excess, r.harmful) for r in results), strict=True)
        formed, accepted, excess, harmful = map(merge, columns)
        margin = None
        if any(each.margin is not None for each in results):
            margin = merge([np.full(1, np.nan) if r.margin is None else r.margin for r in results])
        return cls(formed, accepted, excess, harmful, margin, prompt, message)


def fork(rng: Rng) -> Rng:
    """A new stream. Unlike a spawned one, it holds nothing from which its siblings follow."""
    # As `rng.integers(2**63, size=2)`, which is slow enough to show in trials played one by one.
    return np.random.default_rng([word >> 1 for word in rng.bit_generator.random_raw(2).tolist()])


def _for_each(name: str, values: ArrayLike, trials: int, kind: type | None = None) -> Array:
    """A copy with a row for each trial. With a `kind`, each row must be one value of that kind."""
    given = np.asarray(values)
    rows = np.empty(trials, kind) if kind else np.empty((trials, *given.shape[1:]), given.dtype)
    try:
        np.copyto(rows, given)
    except (TypeError, ValueError):
        raise UserCodeError(
            f"{name} must have one {kind.__name__ if kind else 'row'} for each of {trials:,} "
            f"trial(s), or one for all, not {given.dtype} of shape {given.shape}"
        ) from None
    return rows


class Exchange:
    """The verifier's side of a batch of trials, a round at a time.

    The two parties get copies of what passes between them, so that neither can change or read
    what the other keeps.
    """

    prompt: Prompt
    _delivered = 0

    def __init__(self, setup: Setup, sample: Sample, rng: Rng) -> None:
        self._setup = setup
        self._verifier = setup.verifier()
        self._ask(self._verifier.start(sample, rng))

    def _ask(self, prompt: object) -> None:
        if not isinstance(prompt, Prompt):
            raise UserCodeError(
                "a verifier's start returns a Prompt, and its receive a Prompt or an Outcome, not "
                f"{type(prompt).__name__}"
            )
        if prompt.live is not None:
            prompt = replace(prompt, live=_for_each("live", prompt.live, prompt.trials, bool))
        if prompt.data:
            data = {k: _for_each(f"data[{k!r}]", v, prompt.trials) for k, v in prompt.data.items()}
            prompt = replace(prompt, data=data)
        self.prompt = prompt

    def deliver(self, raw: object) -> Outcome | None:
        """The outcome if this message is the last. Otherwise `prompt` is the next round's."""
        setup = self._setup
        trials = self.prompt.trials
        live = self.prompt.live
        self.message = setup.game.message.read(raw, setup.settings, trials)
        if not (setup.tester and setup.tester.metered):
            setup.budget.charge(trials if live is None else int(np.count_nonzero(live)))
        reply = self._verifier.receive(self.message)
        if isinstance(reply, Outcome):
            return reply
        self._ask(reply)
        self._delivered += 1
        if self._delivered >= setup.game.rounds(setup.promised):
            raise UserCodeError(
                f"the verifier asks for more than the {self._delivered:,} message(s) that the "
                "game's `rounds` allows"
            )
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
        """As `deliver`, with the referee's word on the outcome."""
        if outcome := self.deliver(raw):
            return self._refereed(outcome)
        if self._verifier.standing:
            self.standing = self._refereed(self._verifier.standing)
        return None

    def _refereed(self, outcome: Outcome) -> Result:
        setup = self._setup
        trials = self.prompt.trials
        formed = _for_each("an Outcome's formed", outcome.formed, trials, bool)
        accepted = formed & _for_each("an Outcome's passed", outcome.passed, trials, bool)
        loss = setup.game.referee(setup.settings, self._population, outcome.hypothesis)
        loss = np.fmin(_for_each("the referee's loss", loss, trials, float), _LARGEST_LOSS)
        excess = np.where(formed, loss, 0.0)
        harmful = excess > setup.settings.epsilon + ROUNDING
        return Result(formed, accepted, excess, harmful, outcome.margin, self.prompt, self.message)

    def finish(self, prover: Prover, rng: Rng) -> Result:
        while (result := self.send(prover.respond(self._population, self.prompt, rng))) is None:
            pass
        return result
