"""A game's own scripts, as attacks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from pacgym.agents.search.candidates import Attack, Candidate, Recipe
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.game import Script
from pacgym.core.lies import LieSpace
from pacgym.core.match import fork
from pacgym.core.message import Message
from pacgym.core.roles import FixedProver, Prompt, Prover
from pacgym.core.setup import Style
from pacgym.lies.noise import dilution, harm_noise
from pacgym.lies.threatened import ThreatLies, scaled
from pacgym.populations.base import Population
from pacgym.threats.play import begin


def scripted(script: Script, *, hides_population: bool = False) -> Attack:
    """If `hides_population`, it is run anew in each trial, on what the prover knows there.

    One that takes too long for that runs only when it is named.
    """
    if script.search:
        run = partial(_searched, script.name, script.search)
        return Attack(script.name, script.summary, run, effort=1, together=True)
    if hides_population:
        run = partial(_in_each_trial, script)
        return Attack(script.name, script.summary, run, default=not script.costly)
    run = partial(_once, script)
    return Attack(script.name, script.summary, run, "explore" if script.costly else "screen")


def _searched(
    name: str,
    search: Callable[..., Iterable[tuple[Population, Prover]]],
    targets: Sequence[Target],
    trials: int,
    rng: Rng,
) -> Iterator[Candidate]:
    setup = targets[0].setup
    # It also gets most of the share of the general attacks, which do not run beside it.
    calls = min(1.4 * trials * setup.rounds, setup.budget.left)
    for population, prover in search(setup, calls, rng) if trials else ():
        yield Candidate(name, Target(setup, population), prover)


def proposals(script: Script, lies: LieSpace, rng: Rng) -> Iterator[Prover]:
    return (FixedProver(a) if isinstance(a, Message) else a for a in script.propose(lies, rng))


def _once(script: Script, targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    for target in targets:
        state = rng.bit_generator.state
        provers = list(proposals(script, target.lies, rng))
        for place, prover in enumerate(provers):
            yield Candidate(script.name, target, prover, recipe=Recipe(state, place))
        # A script aims the claim just past ε, which is too little if the verifier dilutes it.
        if harm_noise(target.setup) and target.one_message:
            for x in target.space.harmful(target.space.points(provers), 1):
                yield Candidate(script.name, target, target.space.prover(x))


@dataclass(frozen=True)
class PerTrial:
    """Runs a script on what it knows in each trial, and sends a multiple of one of its lies."""

    lies: ThreatLies
    script: Script
    place: int
    multiple: float
    stored_as = "per-trial."

    def arrays(self) -> dict[str, Floats]:
        return {"place": np.array(self.place), "multiple": np.array(self.multiple)}

    def times(self, factor: float) -> "PerTrial":
        return replace(self, multiple=self.multiple * factor)

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        return self.lies.messages(prompt, partial(self._message, rng))

    def _message(self, rng: Rng, rows: Ints, lies: LieSpace, prompt: Prompt) -> Message:
        rng, plain = fork(rng), self.lies.plain  # A user's script may copy or jump the generator.
        # The same coins in every round, so that a lie of several rounds stays one lie.
        coins = rng if plain.rounds == 1 else np.random.default_rng(self.place)
        if not (found := list(islice(proposals(self.script, lies, coins), self.place + 1))):
            return lies.true_message(prompt)
        raw = found[-1].respond(lies.population, prompt, rng)
        message = plain.game.message.read(raw, prompt.settings, prompt.trials)
        return scaled(lies, message, np.full(message.rows, self.multiple))


def known_lies(target: Target) -> ThreatLies:
    return ThreatLies(target.setup, target.population, Style())


def _in_each_trial(
    script: Script, targets: Sequence[Target], trials: int, rng: Rng
) -> Iterator[Candidate]:
    for target in targets:
        lies, size = known_lies(target), dilution(target.setup)
        prompt = begin(target.setup, target.population, target.draw(1, rng), rng).prompt
        ((_, example, _),) = lies.parts(prompt)
        for place, _ in enumerate(script.propose(example, rng)):
            yield Candidate(script.name, target, PerTrial(lies, script, place, size))
