"""Any policy as a prover: it sees what an env shows, and its actions mean what they do there."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pacgym.agents.attacks.base import Attack, given
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.lie_spaces import lie_space
from pacgym.core.message import Message
from pacgym.core.registry import GAMES, find
from pacgym.core.roles import FixedProver, Prompt, Prover
from pacgym.core.setup import Setup, assemble
from pacgym.core.user_prover import UserProver
from pacgym.core.usercode import UserCode
from pacgym.envs import spaces
from pacgym.errors import InputError, UserCodeError
from pacgym.options import split
from pacgym.populations.base import Population
from pacgym.tables.source import DataFrame

# They change neither what an agent sees nor what its actions mean.
_FOR_TRAINING = ("reward", "render_mode", "group_size")
# They change only that, so each prover may have its own.
OF_THE_AGENT = ("action",)
_LOOKS = 200


class Policy:
    """A prover that is also a function from one observation to an action."""

    def __init__(self, func: Any, keywords: Mapping[str, Any]) -> None:
        self.func, self._keywords, self.action = func, keywords, keywords.get("action")

    def __call__(self, observation: Floats) -> Floats:
        return self.act(observation, None)[0]

    def act(self, observation: Floats, memory: object) -> tuple[Floats, object]:
        """The action, and what a recurrent model remembers for the trial's next round."""
        if not hasattr(self.func, "predict"):
            return np.asarray(self.func(observation)), None
        remembered = {} if memory is None else {"state": memory}
        action, memory = self.func.predict(observation, deterministic=True, **remembered)
        return np.asarray(action), memory

    def on(self, target: Target, code: UserCode) -> Prover:
        """Its prover on one population."""
        own = {name: self._keywords[name] for name in OF_THE_AGENT if name in self._keywords}
        view = target.setup.changed(**own) if own else target.setup
        prover = PolicyProver(code, self, view, target)
        # A model is slow, and is asked to be deterministic. If it is, one message stands for it.
        return settled(prover) if hasattr(self.func, "predict") else prover

    def attack(self, setup: Setup, code: UserCode) -> Attack:
        self._require_agreed(setup)
        return given(code.name, "your policy", lambda target: self.on(target, code))

    def _require_agreed(self, setup: Setup) -> None:
        named = {k: v for k, v in self._keywords.items() if k not in _FOR_TRAINING}
        if (name := find(named.pop("game", setup.game)).name) != setup.game.name:
            raise InputError(f"the policy is for {name}, not {setup.game.name}")
        split(named, setup.game.settings)
        if isinstance(named.get("population"), DataFrame):  # The settings keep only what was read.
            del named["population"]
        for name, value in named.items():
            here = getattr(setup.settings, name)
            if name not in OF_THE_AGENT and value not in (getattr(setup.given, name), here):
                raise InputError(
                    f"the policy was given {name}={value!r}, but here it is {here!r}: "
                    "give both the same, or leave it out of the policy"
                )

    def respond(self, population: Population, prompt: Prompt, rng: Rng) -> object:
        """For code that calls provers itself. A prompt does not name its game, so it is found."""
        games = [find(self._keywords["game"])] if "game" in self._keywords else GAMES.values()
        fit = [game for game in games if type(prompt.settings) is game.settings]
        fit = [game for game in fit if isinstance(population, game.population)]
        if len(fit) != 1:
            raise InputError("this policy cannot tell which game it is in: give it game=NAME")
        if prompt.step == 0:
            self._require_agreed(setup := assemble(fit[0], prompt.settings, (population,)))
            self._playing = self.on(Target(setup, population), UserCode(self))
        return self._playing.respond(population, prompt, rng)


def policy(f: object, **env_keywords: object) -> Policy:
    """A prover, from a function of one observation or a model with Stable-Baselines3's `predict`.

    A model is asked for its deterministic action. `env_keywords` are those of the env that the
    policy was made for. A command that has other values for them refuses it.
    """
    if not (callable(f) or hasattr(f, "predict")):
        raise InputError(f"a policy is a function or has a method predict, unlike {f!r}")
    return Policy(f, env_keywords)


class PolicyProver(UserProver):
    """It asks the policy afresh for each trial, so that trials share none of its coins."""

    def __init__(self, code: UserCode, policy: Policy, view: Setup, target: Target) -> None:
        self.code, self._policy, self._view, self._target = code, policy, view, target
        self._lies = lie_space(view, target.population)
        self._shape = spaces.action_space(self._lies).shape
        self._memories: list[object] = []
        self._first: Floats | None = None
        self._varied = False

    def __reduce__(self) -> tuple[object, ...]:
        return PolicyProver, (self.code, self._policy, self._view, self._target)

    def respond(self, population: object, prompt: Prompt, rng: object) -> Message:
        seen = spaces.observe(self._lies, prompt, self._view.rounds)
        if prompt.step == 0:
            self._memories = [None] * prompt.trials
        actions = np.zeros((prompt.trials, *self._shape))
        for trial in range(prompt.trials) if prompt.live is None else np.flatnonzero(prompt.live):
            own = seen[trial % len(seen)].copy()
            action, self._memories[trial] = self.code.call(
                self._policy.act, own, self._memories[trial]
            )
            try:
                actions[trial] = spaces.checked(action, self._shape)
            except (TypeError, ValueError) as error:
                raise UserCodeError(f"{self.code.name} gave no valid action: {error}") from None
        self._first = actions[:1] if self._first is None else self._first
        self._varied |= bool((actions != self._first).any())
        return spaces.decode(self._lies, prompt, actions)

    def only_message(self) -> Message | None:
        """The one that it has sent in every trial so far, and sends in many more, if it has one."""
        if self._varied or not self._target.one_message:
            return None
        message = self.respond(None, Prompt(self._view.settings, _LOOKS), None)
        return None if self._varied else message.take([0])


def settled(prover: Prover) -> Prover:
    """A policy that has only ever sent one message, as that message: it then needs no code."""
    message = prover.only_message() if isinstance(prover, PolicyProver) else None
    return prover if message is None else FixedProver(message)


def user_prover(code: UserCode, target: Target) -> Prover:
    if isinstance(code.target, Policy):
        return code.target.on(target, code)
    return UserProver(code, target.setup.game.message)
