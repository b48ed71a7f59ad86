"""PPO's hyperparameters. Importing this does not import torch."""

from dataclasses import dataclass, fields
from functools import cached_property

from pacgym import limits
from pacgym.core.usercode import UserCode
from pacgym.errors import InputError
from pacgym.options import option


@dataclass(frozen=True, kw_only=True)
class Hyperparameters:
    learning_rate: float = option(3e-3, "Adam's first step size, which falls to 0 over the run")
    epochs: int = option(3, "passes over each batch of episodes")
    clip: float = option(0.2, "how far from 1 the ratio of new to old policy counts")
    max_kl: float = option(0.2, "after an update that moves the policy further, the steps shrink")
    entropy: float = option(0.0, "the weight of the bonus for exploring")
    lanes: int | None = option(
        None, "episodes in a batch (default: 256; fewer for large games and short runs)"
    )
    group_size: int = option(32, "episodes that share a sample, and are compared with each other")
    network: object = option(
        None,
        "makes your own torch module from the observation's and action's sizes",
        "file.py:name",
    )

    def __post_init__(self) -> None:
        for name in ("learning_rate", "clip", "max_kl", "entropy"):
            flag = name.replace("_", "-")
            value = limits.finite(flag, getattr(self, name))
            if value < 0 or (value == 0 and name != "entropy"):
                bound = "at least" if name == "entropy" else "over"
                raise InputError(f"{flag} must be {bound} 0, not {value:g}")
            object.__setattr__(self, name, value)
        for name, least, most in (("epochs", 1, 1000), ("group_size", 2, 2**16)):
            value = limits.whole(name.replace("_", "-"), getattr(self, name), least, most)
            object.__setattr__(self, name, value)
        if self.lanes is not None:
            object.__setattr__(self, "lanes", limits.whole("lanes", self.lanes, 2, 2**16))
            if self.lanes % self.group_size:
                raise InputError(f"group-size {self.group_size} does not divide lanes {self.lanes}")

    def hyperparameters(self) -> dict[str, object]:
        """As plain JSON values."""
        plain = {field.name: getattr(self, field.name) for field in fields(Hyperparameters)}
        return plain | {"network": self.code and self.code.name}

    @cached_property
    def code(self) -> UserCode | None:
        """The user's network."""
        return None if self.network is None else UserCode(self.network)
