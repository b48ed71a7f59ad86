"""PPO as an attack."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pacgym.agents.attacks.base import Candidate
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.lies import ScalableLies
from pacgym.core.roles import FixedProver, Prover


def learned(weights: Mapping[str, Floats], target: Target) -> Prover:
    """A network as a frozen prover. In a game of one round, that is one message."""
    from pacgym.agents.ppo.network import PolicyProver

    prover = PolicyProver(weights, target.lies, target.setup.rounds)
    if isinstance(target.lies, ScalableLies):
        return FixedProver(prover.message(target.lies.prompt))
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
