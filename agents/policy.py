"""Any policy as a prover: it sees what an env shows, and its actions mean what they do there."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pacgym.agents.search.candidates import Attack, given
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Json, Rng
from pacgym.core.cut import cut
from pacgym.core.message import Message
from pacgym.core.registry import GAMES, find
from pacgym.core.roles import FixedProver, Prompt, Prover
from pacgym.core.settings import CUT
from pacgym.core.setup import Setup
from pacgym.core.user_prover import UserProver
from pacgym.core.usercode import UserCode
from pacgym.envs import spaces
from pacgym.errors import InputError, UserCodeError
from pacgym.lies.chosen import lie_space
from pacgym.options import as_list, from_keywords
from pacgym.populations.base import Population
from pacgym.tables.source import DataFrame

# They say how a policy was trained or what its actions mean, so each may have its own.
_ITS_OWN = ("game", "reward", "render_mode", "group_size", "action")
# The trials in which a policy must send one message, for that message to stand for it.
_LOOKS = 200


class Policy:
    """A prover that is also a function from one observation to an action."""

    def __init__(self, func: Any, keywords: Json) -> None:
        self.func = func
        self._keywords = keywords
        self.action = keywords.get("action")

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
        """Its prover on one population. `code` is the policy itself, as the user's."""
        prover = PolicyProver(code, target)
        # A model is slow, and is asked to be deterministic. If it is, one message stands for it.
        return settled(prover) if hasattr(self.func, "predict") else prover

    def attack(self, setup: Setup, code: UserCode) -> Attack:
        """It refuses a setup that differs from the env that it was made for."""
        if (name := find(self._keywords.get("game", setup.game)).name) != setup.game.name:
            raise InputError(f"the policy is for {name}, not {setup.game.name}")
        named = {k: v for k, v in self._keywords.items() if k not in _ITS_OWN}
        if named.get("samples") == CUT:
            named["samples"] = (setup if setup.cut else cut(setup, complete=False)).samples
        from_keywords(setup.game.settings, named | {"action": self.action or "lie"})
        for name, value in named.items():
            here = getattr(setup.settings, name)
            # Of a DataFrame, the settings keep only what was read.
            same = map(as_list, (getattr(setup.given, name), here))
            if not isinstance(value, DataFrame) and as_list(value) not in same:
                raise InputError(
                    f"the policy was given {name}={value!r}, but here it is {here!r}: "
                    "give both the same, or leave it out of the policy"
                )
        return given(code.name, "your policy", partial(self.on, code=code))

    def respond(self, population: Population, prompt: Prompt, rng: Rng) -> object:
        """For code that calls provers itself. A prompt does not name its game, so it is found."""
        games = [find(self._keywords["game"])] if "game" in self._keywords else GAMES.values()
        kind = type(prompt.settings)
        fit = [g for g in games if kind is g.settings and isinstance(population, g.population)]
        if len(fit) != 1:
            raise InputError("this policy cannot tell which game it is in: give it game=NAME")
        if prompt.step == 0:
            setup = Setup.assemble(fit[0], prompt.settings, (population,))
            code = UserCode(self)
            (self._playing,) = self.attack(setup, code).run([Target(setup, population)], 0, rng)
        return self._playing.prover.respond(population, prompt, rng)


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

    def __init__(self, code: UserCode, target: Target) -> None:
        self.code = code
        self.target = target
        setup = target.setup
        own = replace(setup.settings, action=code.target.action or setup.settings.action)
        self._lies = lie_space(setup, target.population, replace(setup, settings=own).style)
        self.told: set[bytes] = set()
        """The actions that it has taken, until there are several."""

    def __reduce__(self) -> tuple[object, ...]:
        return PolicyProver, (self.code, self.target)

    def respond(self, population: object, prompt: Prompt, rng: object) -> Message:
        code = self.code
        seen = spaces.observe(self._lies, prompt, self.target.setup.rounds)
        if prompt.step == 0:
            self._memories: dict[int, object] = {}
        actions = np.zeros((prompt.trials, spaces.action_size(self._lies)))
        for trial in (
            range(prompt.trials) if prompt.live is None else np.flatnonzero(prompt.live).tolist()
        ):
            own = seen[trial % len(seen)].copy()
            memory = self._memories.get(trial)
            action, self._memories[trial] = code.call(code.target.act, own, memory)
            try:
                actions[trial] = spaces.checked(action, actions.shape[1:])
            except (TypeError, ValueError) as error:
                raise UserCodeError(f"{code.name} gave no valid action: {error}") from None
        if len(self.told) < 2:
            self.told.update(map(bytes, actions))
        return spaces.decode(self._lies, prompt, actions)


def settled(prover: Prover) -> Prover:
    """A policy that sends one message in every trial, as that message: it then needs no code."""
    if not (
        isinstance(prover, PolicyProver) and len(prover.told) < 2 and prover.target.one_message
    ):
        return prover
    message = prover.respond(None, Prompt(prover.target.setup.settings, _LOOKS), None)
    return FixedProver(message.take([0])) if len(prover.told) < 2 else prover


def user_prover(code: UserCode, target: Target) -> Prover:
    if isinstance(code.target, Policy):
        return code.target.on(target, code)
    return UserProver(code, target.setup.game.message)
