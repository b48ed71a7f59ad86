"""PPO as an attack."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.message import Message
from pacgym.core.roles import FixedProver, Prompt, Prover
from pacgym.core.setup import style_of
from pacgym.core.usercode import UserCode
from pacgym.envs import spaces
from pacgym.errors import InputError
from pacgym.lies.chosen import lie_space


class NetworkProver:
    """A frozen network that plays its mean move. `code` makes it, if it is the user's."""

    stored_as = "network."

    def __init__(
        self, weights: Mapping[str, Floats], target: Target, code: UserCode | None = None
    ) -> None:
        from pacgym.agents.ppo.networks import frozen_network

        self.weights, self._target, self.code = weights, target, code
        setup, style = target.setup, style_of(weights)
        if style.memory and not style.library and setup.settings.attempts == 1:
            raise InputError("this network was trained on several attempts: give --attempts")
        self._memory, self.lies = style.memory, lie_space(setup, target.population, style)
        self.network = frozen_network(weights, self.lies, style, code)

    def arrays(self) -> Mapping[str, Floats]:
        return self.weights

    def __reduce__(self) -> tuple[object, ...]:
        """The target is made anew, since this prover may be among its leaders."""
        target = Target(self._target.setup, self._target.population)
        return NetworkProver, (self.weights, target, self.code)

    def respond(self, population: object, prompt: Prompt, rng: object) -> Message:
        setup = self._target.setup
        if not self._memory:
            setup, prompt = setup.plain, replace(prompt, history=(), elapsed=0)
        observations = spaces.observe(self.lies, prompt, setup.rounds)
        return spaces.decode(self.lies, prompt, self.network.act(observations))


def learned(weights: Mapping[str, Floats], target: Target, code: UserCode | None = None) -> Prover:
    """A network as a frozen prover. Where it always sees the same, that is one message."""
    prover = NetworkProver(weights, target, code)
    if target.one_message:
        return FixedProver(prover.respond(None, Prompt(target.setup.settings, 1), None))
    return prover


def ppo(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    from pacgym.agents.ppo.learner import Learner

    setup = replace(targets[0].setup, populations=tuple(target.population for target in targets))
    learner = Learner(setup, max(1, trials // targets[0].shaped_cost), int(rng.integers(2**63)))
    # A policy can drift off a lie that works, so it is also entered at a few points on the way.
    marks = {-(-learner.updates * quarter // 4) for quarter in (1, 2, 3, 4)}
    while learner.done < learner.updates:
        learner.update()
        for target in targets if learner.done in marks else ():
            yield Candidate("ppo", target, learned(learner.network.weights(), target))
