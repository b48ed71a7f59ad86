"""A user's prover, and the guards around it."""

import copy
import inspect
from collections.abc import Callable
from typing import cast

from pacgym.arrays import Rng
from pacgym.core.message import Message
from pacgym.core.roles import Prompt
from pacgym.core.usercode import UserCode
from pacgym.errors import UserCodeError
from pacgym.populations.base import Population


class UserProver:
    """A function `respond(population, prompt, rng)`, or a class or object with that method.

    It is asked for one trial at a time, with a generator for that call alone: a random message
    shared by a batch would make the trials depend on each other, and the interval wrong.
    """

    def __init__(self, code: UserCode, message: type[Message]) -> None:
        self.code, self._message = code, message
        target = code.call(code.target) if inspect.isclass(code.target) else code.target
        self._respond = cast(Callable[..., object], getattr(target, "respond", target))

    def __reduce__(self) -> tuple[object, ...]:
        return UserProver, (self.code, self._message)

    def respond(self, population: Population, prompt: Prompt, rng: Rng) -> Message:
        messages = []
        for trial, coins in enumerate(rng.spawn(prompt.trials)):
            known = population if prompt.known is None else prompt.known[trial]
            raw = self.code.call(self._respond, copy.deepcopy(known), prompt.only(trial), coins)
            if raw is None:
                raise UserCodeError(f"{self.code.name} returned None, not a message")
            messages.append(self.code.call(self._message.read, raw, prompt.settings, 1))
        return self._message.join(messages)
