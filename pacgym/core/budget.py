"""A limit on the calls of a verifier, whoever makes them."""

from dataclasses import dataclass

from pacgym.core.usercode import OutOfCallsError


@dataclass(eq=False)
class CallBudget:
    """A call is one message that the verifier hears in one trial: rounds and attempts count."""

    most: int
    spent: int = 0

    @property
    def left(self) -> int:
        return self.most - self.spent

    def charge(self, calls: int) -> None:
        """Refuses a batch that does not fit, before any of it is played."""
        if calls > self.left:
            raise OutOfCallsError
        self.spent += calls
