"""One job on a worker: its command runs on copies of its files, in a temporary folder."""

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from pacgym.arrays import Json
from pacgym.errors import InputError, explained
from pacgym.lab.audit.audit import audit
from pacgym.lab.frontier.frontier import frontier
from pacgym.lab.storage import store
from pacgym.lab.storage.output import CRASH
from pacgym.lab.sweeps.packing import STAGE, Job
from pacgym.lab.tasks.scoring import Score, score
from pacgym.lab.training.train import train
from pacgym.lab.witnesses import witness
from pacgym.paths import relative

_APART = {witness.NAME: "witnesses/{}.npz", CRASH: "crashes/{}.npz"}


def place(cell: str, name: str = "") -> Path:
    """Where a sweep keeps this file of the cell with that ID. With no name, the cell's folder."""
    return Path(_APART[name].format(cell)) if name in _APART else Path("runs", cell, name)


def scored(task: str, calls: int, seed: int, prover: list[object], **_: object) -> Score:
    return score(task, calls, seed, prover)


_COMMANDS: dict[str, Callable[..., object]] = {
    "audit": audit,
    "frontier": frontier,
    "train": train,
    "bench": scored,
}


@dataclass(frozen=True)
class JobResult:
    result: Json | None = None
    error: str | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    """What the command wrote, by name. Of one that failed, only the input that crashed it."""

    @classmethod
    def failed(cls, error: BaseException) -> "JobResult":
        return cls(error=" ".join(f"{type(error).__name__}: {error}".split()))


def run(job: Job) -> JobResult:
    """A worker runs one at a time. Paths in what it returns start from the job's `folder`."""
    with tempfile.TemporaryDirectory(prefix="pacgym-") as temporary:
        stage = Path(temporary).resolve()
        out = stage / job.folder / place(job.id)
        unstaged = partial(store.with_texts, change=_renaming(job, stage, out))
        try:
            with _staged(job, stage) as options, contextlib.redirect_stdout(sys.stderr):
                found = _COMMANDS[options.pop("command")](**options, out=out, workers=1)
            record = store.portable(asdict(found))  # type: ignore[call-overload]
            if record.get("interrupted"):
                raise KeyboardInterrupt
            done = JobResult(unstaged(record | {"folder": None} if "folder" in record else record))
        except InputError as error:
            done = JobResult(error=unstaged(str(error)))
        except KeyboardInterrupt:
            return JobResult(error="it was interrupted")
        except Exception as error:
            return JobResult.failed(error)
        for path in out.glob("[!.]*" if done.result else CRASH):
            if path.suffix == ".json":
                store.write_json(path, unstaged(json.loads(path.read_bytes())))
            elif path.name in witness.NAMES:
                header, arrays = store.read_with_header(path, "witness")
                store.write_archive(path, arrays | {"header": store.to_json(unstaged(header))})
            done.files[path.name] = path.read_bytes()
        return done


def _renaming(job: Job, stage: Path, out: Path) -> Callable[..., str]:
    """It turns each path to a copy into the way to the original from the job's `folder`."""
    folder = Path(job.folder)
    names: dict[str, str] = {}
    for spelt in (str, relative):
        names |= {spelt(out / name): place(job.id, name).as_posix() for name in _APART}
        for depth, each in enumerate((folder, *folder.parents)):
            names[spelt(stage / each / "_").removesuffix("_")] = "../" * depth

    def renamed(key: str, text: str) -> str:
        for name in sorted(names, key=len, reverse=True):
            text = text.replace(name, names[name])
        return text

    return renamed


@contextlib.contextmanager
def _staged(job: Job, stage: Path) -> Iterator[Json]:
    """The options, on copies of the files, whose modules are forgotten before the next job."""
    for name in (job.folder, *job.files):
        # What is a plain name on one system may be a drive or a way up on another, or, where case
        # does not count, the name of an earlier file.
        if not (copy := stage / name).resolve().is_relative_to(stage) or copy.is_file():
            raise InputError(f"cannot give a worker {name}: its system reads that as another path")
        if name in job.files:
            with explained("give a worker", copy):
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(job.files[name])

    def located(key: str, text: str) -> str:
        path = text.replace(STAGE, f"{stage}{os.sep}")
        if path != text and ".py:" in path:  # Modules that were hashed come before the worker's.
            sys.path.insert(0, os.path.dirname(path))
        return path

    search_path = list(sys.path)
    known = set(sys.modules)
    try:
        yield store.with_texts(job.options, located)
    finally:
        sys.path[:] = search_path
        for name in sys.modules.keys() - known:
            own = getattr(sys.modules[name], "__dict__", {})
            # A package with no `__init__.py` has a path and no file.
            if stage.name in f"{own.get('__file__')} {own.get('__path__')}":
                del sys.modules[name]
