"""A test and an estimate that are smooth in a claimed distribution and in a sample."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

from pacgym.arrays import Floats

Array: TypeAlias = Any
"""Of numpy or of torch, with cells along the last axis."""

Slopes: TypeAlias = Callable[[Floats, Floats, int], tuple[Floats, Floats, Floats]]
"""From the truth, estimates of it and the verifier's samples: the excess loss of each estimate,
and its gradients in the truth and in the estimate."""


@dataclass(frozen=True)
class Blend:
    """The rule of `blend`: U decides, and every cell moves the same share of the way."""

    cells: int
    samples: int
    share: float | Floats
    layers: Mapping[str, Array] = field(default_factory=dict)
    """The weights that a subclass can learn."""
    library: str = "numpy"
    """That of the arrays: numpy to verify, and torch to learn. A module would not pickle."""

    @property
    def xp(self) -> ModuleType:
        return import_module(self.library)

    def weights(self, claim: Array) -> Array:
        """Of each cell in U."""
        return 1 / (claim + 1 / self.cells)

    def moves(self, claim: Array, gap: Array) -> Array:
        """How far each cell moves, from the claim and the sample less the claim."""
        return self.share * gap

    def statistic(self, claim: Array, seen: Array) -> Array:
        """U, from each cell's share of the sample."""
        terms = (seen - claim) ** 2 - seen * (1 - seen) / (self.samples - 1)
        return (self.weights(claim) * terms).sum(-1)

    def estimate(self, claim: Array, seen: Array) -> Array:
        moved = (claim + self.moves(claim, seen - claim)).clip(0)
        return moved / moved.sum(-1)[..., None].clip(1e-30)


class Blending:
    """The ability of a verifier that accepts a claim if the rule's statistic is within its tester's
    threshold, and acts on the rule's estimate. An attack may follow the gradients of both.

    They are public, as a verifier's code is. Its sample is not.
    """

    rule: Blend
    slopes: Slopes
