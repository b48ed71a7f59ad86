"""The errors that are the caller's to mend. Any other exception is a fault of pacgym."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from numpy.typing import ArrayLike


class InputError(ValueError):
    """An option, file or argument that cannot be used. The message is one line."""

    result: object = None
    """What the command had measured by then, as when a verdict cannot be saved."""


class UserCodeError(InputError):
    """A user's tester or prover misbehaved. It is never counted as a rejection."""

    inputs: Mapping[str, ArrayLike] | None = None
    """The arguments of the tester's call that went wrong, with the seed of its `rng`."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, in a command that had measured something."""

    def __init__(self, result: object) -> None:
        super().__init__(result)
        self.result = result


@contextlib.contextmanager
def explained(action: str, path: object) -> Iterator[None]:
    """A block in which the system's refusal to do this to a file is bad input."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot {action} {path}: {error.strerror or error}") from None


@contextlib.contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Whatever goes wrong while a stored file is taken apart, but for memory, is its fault."""
    try:
        with explained("read", path):
            yield
    except (InputError, MemoryError):
        raise
    except KeyError as error:
        raise InputError(f"{path} is not a {kind}, or is damaged (it has no {error})") from error
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0][:100]
        raise InputError(f"{path} is not a {kind}, or is damaged ({reason})") from error
