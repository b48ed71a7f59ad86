"""The one form of the provers that the search builds: a rule, and the arrays that it follows."""

from dataclasses import dataclass, fields
from typing import ClassVar

from pacgym.agents.search.target import Target
from pacgym.arrays import Floats


@dataclass(frozen=True, eq=False)
class ArrayProver:
    """Each field that a subclass adds is an array, so a witness can hold it and make it again."""

    target: Target
    """With a single attempt."""

    stored_as: ClassVar[str]
    """The prefix of its arrays' names in a witness."""
    adaptive = False
    """Whether it takes advantage of what the verifier reveals within an attempt."""

    def arrays(self) -> dict[str, Floats]:
        return {each.name: getattr(self, each.name) for each in fields(self)[1:]}

    def __reduce__(self) -> tuple[object, ...]:
        """The target is made anew, since this prover may be among its leaders."""
        return type(self), (self.target.single, *self.arrays().values())
