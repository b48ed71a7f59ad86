"""The folder that a command writes to. One command has it at a time."""

import contextlib
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Self

from pacgym.errors import InputError, Interrupted, UserCodeError
from pacgym.lab import interrupts
from pacgym.lab.storage import store
from pacgym.options import PathChoice, as_path

CRASH = "crash.npz"
_LOCK = ".lock"


class Output:
    """`out`, or else a new folder under runs/, which is made only if something is to be kept.

    A folder that holds anything is refused before any work is done, unless it holds `resumed_by`.
    """

    def __init__(self, out: PathChoice | None, stem: str, resumed_by: str | None = None) -> None:
        self._given = None if out is None else as_path("out", out)
        self._stem, self._resumed_by, self._held = stem, resumed_by, contextlib.ExitStack()

    def __enter__(self) -> Self:
        if self._given is not None:
            with store.explained("write to", self._given), contextlib.ExitStack() as undo:
                undo.push(self._held)
                self._given.mkdir(parents=True, exist_ok=True)
                self._lock(self._given)
                # A write that was killed leaves a hidden part, and a crash only its cause.
                names = {each.name for each in self._given.iterdir() if each.suffix != ".partial"}
                if names - {_LOCK, CRASH} and self._resumed_by not in names:
                    raise InputError(
                        f"{self._given} is not empty: choose another folder with --out"
                    )
                undo.pop_all()
        return self

    def require(self, **keys: object) -> None:
        """A command that goes on in a folder must not replace the result of another."""
        source = self.folder / "result.json"
        if source.is_file() and not keys.items() <= store.read_json(source, "result").items():
            raise InputError(f"{self.folder} holds another result: choose another with --out")

    def _lock(self, folder: Path) -> None:
        """The operating system frees the lock of a command that is killed."""
        import filelock

        try:
            self._held.enter_context(filelock.FileLock(folder / _LOCK, timeout=0))
        except filelock.Timeout:
            raise InputError(
                f"another command is writing to {folder}: choose another folder with --out"
            ) from None
        self._held.callback(_remove, folder / _LOCK)

    @cached_property
    def folder(self) -> Path:
        if self._given is not None:
            return self._given
        with store.explained("write to", Path("runs")):
            Path("runs").mkdir(exist_ok=True)
            stem = re.sub(r"[^\w-]", "-", self._stem)
            prefix = f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-"
            folder = Path("runs", Path(tempfile.mkdtemp(prefix=prefix, dir="runs")).name)
            folder.chmod(Path("runs").stat().st_mode)
            self._lock(folder)
            return folder

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with self._held, contextlib.suppress(InputError):
            if isinstance(error, UserCodeError) and error.inputs:
                store.write_archive(self.folder / CRASH, error.inputs)
                error.args = (f"{error} (its arguments are in {self.folder / CRASH})",)


def _remove(lock: Path) -> None:
    with contextlib.suppress(OSError):  # Windows keeps a file that is open.
        lock.unlink()


@contextlib.contextmanager
def replacing(old: Iterable[Path]) -> Iterator[None]:
    """What is written within this takes the place of the `old` files once all of it is whole."""
    with store.together() as written:
        yield
    for path in set(old) - set(written):
        with store.explained("remove", path):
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
