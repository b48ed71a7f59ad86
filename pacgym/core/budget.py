"""The one count of a verifier's calls, and the limit on them."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass


class OutOfCallsError(Exception):
    """The next calls would pass the limit."""


@dataclass(eq=False)
class CallBudget:
    """A call is one message that the verifier hears in one trial: rounds and attempts count.

    A user's tester charges its own calls, since some are made twice or outside a trial.
    """

    capped: bool = False
    """Whether the user gave a limit, to which the command then fits its plans."""
    most: float = math.inf
    spent: int = 0
    seconds: float = 0.0
    """Those that a user's tester has taken."""

    def __reduce__(self) -> tuple[object, ...]:
        """A worker counts from 0 and has no limit, so its result depends on no other worker."""
        return CallBudget, (self.capped,)

    @property
    def left(self) -> float:
        return self.most - self.spent

    def cap(self, calls: int | None) -> None:
        if calls is not None:
            self.capped, self.most = True, calls

    def charge(self, calls: int) -> None:
        """Refuses a batch that does not fit, before any of it is played."""
        if calls > self.left:
            raise OutOfCallsError
        self.spent += calls

    @contextlib.contextmanager
    def allowed(self, calls: float = math.inf) -> Iterator[None]:
        """A block that ends, with what it has done kept, at so many more calls or at the limit."""
        before, self.most = self.most, min(self.most, self.spent + calls)
        try:
            with contextlib.suppress(OutOfCallsError):
                yield
        finally:
            self.most = before
