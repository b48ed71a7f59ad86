"""PPO's hyperparameters. Importing this does not import torch."""

from dataclasses import dataclass, fields
from functools import cached_property, partial

from pacgym import limits
from pacgym.core.usercode import UserCode
from pacgym.errors import InputError
from pacgym.options import Options, option, whole


def _weight(name: str, value: object, *, zero: bool = False) -> float:
    if (number := limits.finite(name, value)) < 0 or not (number or zero):
        raise InputError(f"{name} must be {'at least' if zero else 'over'} 0, not {number:g}")
    return number


@dataclass(frozen=True, kw_only=True)
class Hyperparameters(Options):
    learning_rate: float = option(
        3e-3, "Adam's first step size, which falls to 0 over the run", check=_weight
    )
    epochs: int = option(3, "passes over each batch of episodes", check=whole(1, 1000))
    clip: float = option(0.2, "how far from 1 the ratio of new to old policy counts", check=_weight)
    max_kl: float = option(
        0.2, "after an update that moves the policy further, the steps shrink", check=_weight
    )
    entropy: float = option(
        0.0, "the weight of the bonus for exploring", check=partial(_weight, zero=True)
    )
    lanes: int | None = option(
        None,
        "episodes in a batch (default: 256; fewer for large games and short runs)",
        check=whole(2, 2**16),
    )
    group_size: int = option(
        32, "episodes that share a sample, and are compared with each other", check=whole(2, 2**16)
    )
    network: object = option(
        None,
        "makes your own torch module from the observation's and action's sizes",
        "file.py:name",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lanes and self.lanes % self.group_size:
            raise InputError(f"group-size {self.group_size} does not divide lanes {self.lanes}")

    def hyperparameters(self) -> dict[str, object]:
        """As plain JSON values."""
        plain = {field.name: getattr(self, field.name) for field in fields(Hyperparameters)}
        return plain | {"network": self.code and self.code.name}

    @cached_property
    def code(self) -> UserCode | None:
        """The user's network."""
        return None if self.network is None else UserCode(self.network)
