"""PPO as an attack."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pacgym.agents.attacks.base import Candidate
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.lie_spaces import lie_space
from pacgym.core.message import Message
from pacgym.core.roles import FixedProver, Prompt, Prover
from pacgym.core.setup import style_of
from pacgym.core.usercode import UserCode
from pacgym.envs import spaces
from pacgym.errors import InputError


class NetworkProver:
    """A frozen network that plays its mean move. `code` makes it, if it is the user's."""

    def __init__(
        self, weights: Mapping[str, Floats], target: Target, code: UserCode | None = None
    ) -> None:
        from pacgym.agents.ppo.networks import frozen_network

        self.weights, self.code, self._home = weights, code, (target.setup, target.population)
        setup, style = target.setup, style_of(weights)
        if style.memory and setup.settings.attempts == 1:
            raise InputError("this network was trained on several attempts: give --attempts")
        self._memory, self._lies = style.memory, lie_space(setup, target.population, style)
        self._rounds = setup.rounds if style.memory else setup.plain.rounds
        self._network = frozen_network(weights, self._lies, style, code)

    def __reduce__(self) -> tuple[object, ...]:
        return NetworkProver, (self.weights, Target(*self._home), self.code)

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        prompt = prompt if self._memory else replace(prompt, history=(), elapsed=0)
        observations = spaces.observe(self._lies, prompt, self._rounds)
        return spaces.decode(self._lies, prompt, self._network.act(observations))


def learned(weights: Mapping[str, Floats], target: Target, code: UserCode | None = None) -> Prover:
    """A network as a frozen prover. Where it always sees the same, that is one message."""
    prover = NetworkProver(weights, target, code)
    if target.one_message:
        return FixedProver(
            prover.respond(None, Prompt(target.setup.settings, 1), np.random.default_rng(0))
        )
    return prover


def ppo(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    from pacgym.agents.ppo.learner import Learner

    setup = replace(targets[0].setup, populations=tuple(target.population for target in targets))
    learner = Learner(setup, max(1, trials // targets[0].shaped_cost), int(rng.integers(2**63)))
    # A policy can drift off a lie that works, so it is also entered at a few points on the way.
    marks = {-(-learner.updates * part // 4) for part in (1, 2, 3, 4)}
    while learner.done < learner.updates:
        learner.update()
        if learner.done in marks:
            weights = learner.network.weights()
            yield from (Candidate("ppo", target, learned(weights, target)) for target in targets)
