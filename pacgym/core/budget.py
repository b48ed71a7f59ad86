"""The one count of a verifier's calls, and the limit on them."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_CHARGING = threading.Lock()


class OutOfCallsError(Exception):
    """The next calls would pass the limit."""


@dataclass(eq=False)
class CallBudget:
    """A call is one message that the verifier hears in one trial: rounds and attempts count.

    Every verifier is charged. A `metered` test charges its own calls instead.
    """

    capped: bool = False
    """Whether the user gave a limit, to which the command then fits its plans."""
    most: float = math.inf
    spent: int = 0
    seconds: float = 0.0
    """Those that a user's tester has taken."""
    refusals: int = 0
    """The calls in which it failed only because of a lie's new values."""
    first_refusal: str | None = None
    """The traceback of the first of those."""
    on_charge: Callable[[int], object] | None = None
    """It is told of each batch of calls, so that progress can be shown."""

    def __reduce__(self) -> tuple[object, ...]:
        """A copy counts from 0 and has no limit, so a worker's result depends on no other's."""
        return CallBudget, (self.capped,)

    @property
    def left(self) -> float:
        return self.most - self.spent

    def cap(self, calls: int | None) -> None:
        if calls is not None:
            self.capped = True
            self.most = calls

    def charge(self, calls: int) -> None:
        """Refuses a batch that does not fit, before any of it is played."""
        with _CHARGING:
            if calls > self.left:
                raise OutOfCallsError
            self.spent += int(calls)
        if self.on_charge:
            self.on_charge(calls)

    def refused(self, calls: int, traceback: str | None) -> None:
        self.refusals += calls
        self.first_refusal = self.first_refusal or traceback

    @contextlib.contextmanager
    def allowed(self, calls: float = math.inf) -> Iterator[None]:
        """A block that ends, with what it has done kept, at so many more calls or at the limit."""
        before = self.most
        self.most = min(self.most, self.spent + calls)
        try:
            with contextlib.suppress(OutOfCallsError):
                yield
        finally:
            self.most = before
