"""A game's scripts, for a prover that knows another population in each trial."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import cast

import numpy as np

from pacgym.agents.attacks.base import Attack, Candidate
from pacgym.agents.search.race import race
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.game import Script
from pacgym.core.lie_spaces import lie_space
from pacgym.core.lies import ScalableLies
from pacgym.core.match import fork
from pacgym.core.message import Message
from pacgym.core.noise import dilution
from pacgym.core.play import begin
from pacgym.core.roles import FixedProver, Prompt, Prover
from pacgym.core.setup import Style
from pacgym.core.threats.lies import KnownLies, Probing

# A sample is off by itself, so the best lie about it is often smaller than a harmful one.
_MULTIPLES = (0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1)


@dataclass(frozen=True)
class PerTrial:
    """Runs a script on what it knows in each trial, and sends a multiple of one of its lies."""

    lies: KnownLies
    script: Script
    place: int
    multiple: float

    def arrays(self) -> dict[str, Floats]:
        return {"place": np.array(self.place), "multiple": np.array(self.multiple)}

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        return self.lies.messages(prompt, partial(self._message, rng))

    def _message(self, rng: Rng, rows: Ints, wrapped: Probing, prompt: Prompt) -> Message:
        rng = fork(rng)  # A user's script may copy or jump it.
        lies, truth = wrapped.inner, wrapped.inner.true_message
        # The same coins in every round, so that a lie of several rounds stays one lie.
        coins = rng if self.lies.single_round else np.random.default_rng(self.place)
        found = list(islice(self.script.propose(lies, coins), self.place + 1))
        if not found:
            return truth(prompt)
        prover: Prover = FixedProver(found[-1]) if isinstance(found[-1], Message) else found[-1]
        raw = prover.respond(lies.population, prompt, rng)
        message = self.lies.kind.read(raw, prompt.settings, prompt.trials)
        if self.multiple == 1 or not isinstance(lies, ScalableLies):
            return message
        return lies.scale(message, np.full(message.rows, self.multiple))


def known_lies(target: Target) -> KnownLies:
    return cast(KnownLies, lie_space(target.setup, target.population, Style()))


def _proposed(
    script: Script, targets: Sequence[Target], trials: int, rng: Rng
) -> Iterator[Candidate]:
    for target in targets:
        lies, size = known_lies(target), dilution(target.setup)
        prompt = begin(target.setup, target.population, target.draw(1, rng), rng).prompt
        ((_, example, _),) = lies.each(prompt)
        for place, _ in enumerate(script.propose(example.inner, rng)):
            yield Candidate(script.name, target, PerTrial(lies, script, place, size))


def per_trial(script: Script) -> Attack:
    return Attack(script.name, script.summary, partial(_proposed, script))


def resized(candidates: Sequence[Candidate], trials: int, rng: Rng) -> list[Candidate]:
    """Each script among these, at the multiple where it does best."""
    field = [each for each in candidates if isinstance(each.prover, PerTrial)]
    found = []
    for each in field:
        sizes = [
            Candidate(each.attack, each.target, replace(cast(PerTrial, each.prover), multiple=m))
            for m in (dilution(each.target.setup) * part for part in _MULTIPLES)
        ]
        found += race(sizes, trials // len(field), rng)[:2]
    return found
