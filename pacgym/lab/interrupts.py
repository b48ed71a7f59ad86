"""Ctrl-C, and the signals that a command takes in the same way."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import cast

_TERMINATING = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
# `timeout` signals the command and then its whole group, and that is one request to stop.
_SAME_REQUEST_SECONDS = 2


class _Terminate:
    def __init__(self) -> None:
        self._last = -math.inf

    def __call__(self, *_: object) -> None:
        if time.monotonic() - self._last > _SAME_REQUEST_SECONDS:
            self._last = time.monotonic()
            raise KeyboardInterrupt


@contextlib.contextmanager
def _handled(handlers: dict[signal.Signals, Callable[..., None]]) -> Iterator[None]:
    """Python delivers signals to the main thread alone."""
    main = threading.current_thread() is threading.main_thread()
    before = {each: signal.signal(each, handler) for each, handler in handlers.items() if main}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def termination_as_ctrl_c() -> contextlib.AbstractContextManager[None]:
    """For the command line. A signal that is ignored, as under `nohup`, stays so."""
    fatal = [each for each in _TERMINATING if signal.getsignal(each) is signal.SIG_DFL]
    return _handled(dict.fromkeys(fatal, _Terminate()))


@contextlib.contextmanager
def deferred() -> Iterator[threading.Event]:
    """A first Ctrl-C sets the event, and is raised when the block ends. A second does not wait."""
    pressed = threading.Event()
    usual = {
        each: cast(Callable[..., None], handler)
        for each in (signal.SIGINT, *_TERMINATING)
        if (handler := signal.getsignal(each)) is signal.default_int_handler
        or isinstance(handler, _Terminate)
    }

    def note(number: signal.Signals, frame: object) -> None:
        try:
            usual[number](number, frame)
        except KeyboardInterrupt:
            if pressed.is_set():
                raise
            pressed.set()

    with _handled(dict.fromkeys(usual, note)):
        yield pressed
    if pressed.is_set():
        raise KeyboardInterrupt
