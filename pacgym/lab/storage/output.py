"""The folder that a command writes to. One command has it at a time."""

import contextlib
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import Self

from pacgym.errors import InputError, Interrupted, UserCodeError, explained
from pacgym.lab import interrupts
from pacgym.lab.storage import store
from pacgym.options import PathChoice, as_path

CRASH = "crash.npz"
_ELSEWHERE = "choose another folder with --out"


class Output:
    """`out`, or else a new folder under runs/, which is made only if something is to be kept.

    A folder that holds anything is refused before any work is done, unless it holds `resumed_by`.
    """

    def __init__(self, out: PathChoice | None, stem: str, resumed_by: str | None = None) -> None:
        new = re.sub(r"[^\w-]", "-", f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{token_hex(4)}")
        self._path = Path("runs", new) if out is None else as_path("out", out)
        self._given = out is not None
        self._resumed_by = resumed_by
        self._held = ExitStack()

    def __enter__(self) -> Self:
        if self._given:
            _ = self.folder
        return self

    @cached_property
    def folder(self) -> Path:
        """Made and locked. The operating system frees the lock of a command that is killed."""
        import filelock

        folder = self._path
        lock = self._path / ".lock"
        with explained("write to", folder), ExitStack() as held:
            folder.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(filelock.FileLock(lock, timeout=0))
            except filelock.Timeout:
                raise InputError(f"another command is writing to {folder}: {_ELSEWHERE}") from None
            held.callback(store.discard, lock)
            # A write that was killed leaves a hidden part, and a crash only its cause.
            names = {each.name for each in folder.iterdir() if each.suffix != ".partial"}
            if names - {lock.name, CRASH} and self._resumed_by not in names:
                raise InputError(f"{folder} is not empty: {_ELSEWHERE}")
            self._held.push(held.pop_all())
        return folder

    def require(self, **keys: object) -> None:
        """A command that goes on in a folder must not replace the result of another."""
        source = self.folder / "result.json"
        if source.is_file() and not keys.items() <= store.read_json(source, "result").items():
            raise InputError(f"{self.folder} holds another result: {_ELSEWHERE}")

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with self._held, contextlib.suppress(InputError):
            if isinstance(error, UserCodeError) and error.inputs:
                store.write_archive(self.folder / CRASH, error.inputs)
                error.args = (f"{error} (its arguments are in {self.folder / CRASH})",)


@contextlib.contextmanager
def replacing(old: Iterable[Path]) -> Iterator[None]:
    """What is written within this takes the place of the `old` files once all of it is whole."""
    with store.together() as written:
        yield
    for path in set(old) - set(written):
        with explained("remove", path):
            path.unlink(missing_ok=True)


@contextlib.contextmanager
def saving(result: object) -> Iterator[None]:
    """Ctrl-C waits until the result is saved. If it cannot be, the error carries it."""
    try:
        with interrupts.deferred():
            yield
    except InputError as error:
        error.result = result
        raise
    except KeyboardInterrupt:
        raise Interrupted(result) from None
