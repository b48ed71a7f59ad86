"""PPO as an attack."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pacgym.agents.attacks.base import Candidate
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.lies import LieSpace
from pacgym.core.message import Message
from pacgym.core.roles import FixedProver, Prompt, Prover
from pacgym.envs import spaces


class NetworkProver:
    """A frozen network that plays its mean move."""

    def __init__(self, weights: Mapping[str, Floats], lies: LieSpace, rounds: int) -> None:
        from pacgym.agents.ppo.network import frozen_policy

        self.weights, self._lies, self._rounds = weights, lies, rounds
        self._policy = frozen_policy(weights, lies.features_per_cell)

    def __reduce__(self) -> tuple[object, ...]:
        return NetworkProver, (self.weights, self._lies, self._rounds)

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        observations = spaces.observe(self._lies, prompt, self._rounds)
        return spaces.decode(self._lies, prompt, self._policy(observations))


def learned(weights: Mapping[str, Floats], target: Target) -> Prover:
    """A network as a frozen prover. Where it always sees the same, that is one message."""
    prover = NetworkProver(weights, target.lies, target.setup.rounds)
    if target.one_message:
        return FixedProver(
            prover.respond(None, Prompt(target.setup.settings, 1), np.random.default_rng(0))
        )
    return prover


def ppo(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    from pacgym.agents.ppo.learner import Learner

    setup = replace(targets[0].setup, populations=tuple(target.population for target in targets))
    learner = Learner(setup, trials, int(rng.integers(2**63)))
    # A policy can drift off a lie that works, so it is also entered at a few points on the way.
    marks = {-(-learner.updates * part // 4) for part in (1, 2, 3, 4)}
    while learner.done < learner.updates:
        learner.update()
        targets[0].spend(learner.lanes)
        if learner.done in marks:
            weights = learner.network.weights()
            yield from (Candidate("ppo", target, learned(weights, target)) for target in targets)
