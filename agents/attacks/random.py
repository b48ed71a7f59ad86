"""Random actions, as a baseline."""

from dataclasses import dataclass
from typing import Any

from pacgym.agents.attacks.base import given
from pacgym.arrays import Rng
from pacgym.core.lies import LieSpace
from pacgym.core.message import Message
from pacgym.core.roles import Prompt
from pacgym.envs.spaces import decode


@dataclass(frozen=True)
class RandomProver:
    """Plays a fresh uniform action in every trial."""

    lies: LieSpace
    adaptive = False

    def respond(self, population: Any, prompt: Prompt, rng: Rng) -> Message:
        return decode(
            self.lies,
            prompt,
            rng.uniform(-1, 1, (prompt.trials, self.lies.cells + self.lies.sized)),
        )


RANDOM = given("random", "a random action in each trial", lambda target: RandomProver(target.lies))
