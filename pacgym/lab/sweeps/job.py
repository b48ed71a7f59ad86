"""One cell, packed with the users' files that it needs, so that any worker can run it."""

import contextlib
import hashlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any, TypeVar
from urllib.parse import quote

from pacgym import limits
from pacgym.agents.attacks.attempts import BASELINES, CONTROLLER
from pacgym.agents.attacks.registry import attacks
from pacgym.core import hardened
from pacgym.core.configure import named_family
from pacgym.core.imports import with_imports
from pacgym.core.registry import names
from pacgym.core.usercode import ROLES, is_user_code
from pacgym.errors import InputError
from pacgym.lab.audit.audit import audit
from pacgym.lab.frontier.frontier import frontier
from pacgym.lab.options import TrainOptions
from pacgym.lab.storage import checkpoint, store, witness
from pacgym.lab.storage.output import CRASH
from pacgym.lab.sweeps.study import game_in
from pacgym.lab.tasks.scoring import Score, score
from pacgym.lab.training.train import train
from pacgym.paths import relative

P = TypeVar("P", bound=PurePath)

INTERRUPTED = "it was interrupted"
_COMMANDS: dict[str, Callable[..., Any]] = {"audit": audit, "frontier": frontier, "train": train}
_COMMANDS["bench"] = lambda game, out, workers, **cell: score(**cell)
_CODE_OPTIONS = [*ROLES]
_CODE_OPTIONS += [f.name for f in fields(TrainOptions) if ".py:" in str(f.metadata["metavar"])]
# The options that can name a file, and the file that is meant if they name a folder.
_FILE_OPTIONS = dict.fromkeys((*_CODE_OPTIONS, "population", "claim"), "")
_FILE_OPTIONS |= {
    "prover": checkpoint.NAME,
    "calibration": "result.json",
    "verifier": hardened.NAME,
}
# What Windows reads as more than a name: separators, a last dot or space, and its devices.
_NOT_ON_WINDOWS = re.compile(
    r'[<>:"\\|?*\x00-\x1f]|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$)).', re.IGNORECASE
)


@dataclass(frozen=True)
class Job:
    """Only strings and bytes, which mean the same on any system."""

    id: str
    """The game, and a hash of the options and of the files' contents."""
    options: str
    """As JSON, in which a file is {"path": ..., "function": ":name" or ""}."""
    files: dict[str, bytes]
    """By their absolute paths, as the machine that sent the job writes them."""
    fingerprint: str
    """A hash of which file has which content. The ID has neither that nor imported packages."""
    names: dict[str, str]
    """What results call those files and their folders: the way to each from the sweep's folder."""


@dataclass(frozen=True)
class Done:
    result: dict[str, Any] | None = None
    witness: bytes | None = None
    error: str | None = None
    crash: bytes | None = None
    """The archive of the input on which a user's code raised."""
    run: dict[str, bytes] = field(default_factory=dict)
    """By name: the other witnesses, any CSV of a witness, and all the files of a training run."""

    @classmethod
    def failed(cls, error: BaseException) -> "Done":
        return cls(error=" ".join(f"{type(error).__name__}: {error}".split()))


def cell_id(cell: store.Record, digests: list[str]) -> str:
    text = json.dumps([cell, sorted(digests)], sort_keys=True)
    game = re.sub(r"[^\w-]", "-", cell["game"].rpartition(":")[2])
    return f"{game}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"


class Packer:
    """Reads each file once, so that all cells of a sweep see the same content."""

    def __init__(self, home: Path, extra: list[str], folder: Path = Path()) -> None:
        self._home, self._folder = home, folder
        self._contents: dict[Path, bytes] = {}
        self._digests: dict[Path, str] = {}
        self._extra = sorted(map(self._path, extra))
        for path in self._extra:
            self._read(path)

    def pack(self, cell: store.Record) -> Job:
        game, named = game_in(self._home, cell["game"]), list(self._extra)
        built_in = {
            "game": names(),
            "verifier": ["paper", *(spec.name for spec in game.verifiers)],
            "prover": ["default", *attacks(game), *(a.name for a in (*BASELINES, CONTROLLER))],
        }
        built_in["prover"].append("scripts")

        def located(name: str, value: object) -> object:
            if isinstance(value, list):
                return [located(name, each) for each in value]
            if not isinstance(value, str) or value in built_in.get(name, ()):
                return value
            if name == "population" and named_family(game, value):
                return value
            path = self._path(value)
            trained = name in ("prover", "verifier") and path.is_dir()
            if name in _CODE_OPTIONS and is_user_code(value) and not trained:
                file, colon, function = value.rpartition(":")
                named.append(self._path(file or function))
                return {"path": str(named[-1]), "function": colon + (function if file else "")}
            # Passed on as a name, a file of the current folder would be read and never hashed.
            is_file = path.exists() or path.suffix or os.path.exists(value)
            if (name in ("verifier", "algorithm", "metric") and not trained) or not is_file:
                return value
            named.append(path / _FILE_OPTIONS[name] if path.is_dir() else path)
            return {"path": str(path), "function": ""}

        options = {k: located(k, v) if k in _FILE_OPTIONS else v for k, v in sorted(cell.items())}
        in_id = {found for path in named for found in self._read(path, packages=False)}
        carried = [found for path in named for found in self._read(path)]
        # In order rather than by path, so that a study that has only moved is the same.
        contents = "".join(self._digests[path] for path in carried)
        return Job(
            cell_id(cell, [self._digests[path] for path in in_id]),
            json.dumps(options),
            {str(path): self._contents[path] for path in carried},
            hashlib.sha256(contents.encode()).hexdigest(),
            {
                str(each): relative(each, self._folder)
                for path in carried
                for each in (path, *path.parents[:-1])
            },
        )

    def _path(self, name: str) -> Path:
        return Path(os.path.abspath(self._home / Path(name).expanduser()))

    def _read(self, path: Path, packages: bool = True) -> list[Path]:
        return with_imports(path, self._content, packages)

    def _content(self, path: Path) -> bytes:
        if path not in self._contents:
            # An error names its file, and is stored.
            self._contents[path] = store.read_bytes(Path(relative(path)), limits.TABLE_BYTES)
            self._digests[path] = hashlib.sha256(self._contents[path]).hexdigest()
        return self._contents[path]


def _as_sent(path: str) -> PurePath:
    return PurePosixPath(path) if path.startswith("/") else PureWindowsPath(path)


def staged_path(stage: P, path: str) -> P:
    """The place under `stage` of an absolute path of either system. Neighbours stay neighbours."""
    sent = _as_sent(path)
    if not sent.is_absolute() or ".." in sent.parts:
        raise InputError(f"a job cannot carry {path}, which is not a plain absolute path")
    parts = [quote(sent.drive, safe=""), *sent.parts[1:]]
    if isinstance(stage, PureWindowsPath):
        parts = [_NOT_ON_WINDOWS.sub(lambda m: f"%{ord(m[0]):02X}", part) for part in parts]
    return stage.joinpath(*parts)


def run(job: Job) -> Done:
    """On a worker, one at a time. Paths in what it returns start from the sweep's folder."""
    with tempfile.TemporaryDirectory(prefix="pacgym-") as folder:
        stage, out = Path(folder).resolve() / "files", Path(folder).resolve() / "out"
        others = [name for name in witness.NAMES if name != witness.NAME]
        tables = [name.replace(".npz", ".csv") for name in witness.NAMES]
        places = {staged_path(stage, path): name for path, name in job.names.items()}
        places |= {out / name: f"runs/{job.id}/{name}" for name in others + tables}
        places |= {
            stage: "",
            out / witness.NAME: f"witnesses/{job.id}.npz",
            out / CRASH: f"crashes/{job.id}.npz",
        }
        renamed = {spelt(path): name for path, name in places.items() for spelt in (str, relative)}
        longest_first = re.compile("|".join(map(re.escape, sorted(renamed, key=len, reverse=True))))

        def unstaged(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: unstaged(each) for name, each in value.items()}
            if isinstance(value, list | tuple):
                return [*map(unstaged, value)]
            if isinstance(value, str):
                return longest_first.sub(lambda match: renamed[match[0]], value)
            return value

        def archive(path: Path) -> bytes | None:
            if not path.exists():
                return None
            arrays = store.read_archive(path, "archive")
            if "header" in arrays:
                arrays["header"] = store.to_json(unstaged(json.loads(str(arrays["header"]))))
                store.write_archive(path, arrays)
            return path.read_bytes()

        try:
            with _staged(job, stage) as options, contextlib.redirect_stdout(sys.stderr):
                result = _COMMANDS[options.pop("command")](**options, out=out, workers=1)
        except InputError as error:
            return Done(error=unstaged(str(error)), crash=archive(out / CRASH))
        except KeyboardInterrupt:
            return Done(error=INTERRUPTED)
        if getattr(result, "interrupted", False):
            return Done(error=INTERRUPTED)
        if isinstance(result, Score):
            return Done(unstaged(asdict(result)))
        record = json.loads(store.to_json(asdict(result) | {"folder": None}))
        done = Done(unstaged(record), archive(out / witness.NAME))
        done.run.update({name: found for name in others if (found := archive(out / name))})
        done.run.update({n: (out / n).read_bytes() for n in tables if (out / n).exists()})
        for path in out.iterdir() if record["kind"] == "training" else ():
            done.run[path.name] = path.read_bytes()
            if path.suffix == ".json":
                own = record if path.name == "result.json" else json.loads(done.run[path.name])
                done.run[path.name] = store.to_json(unstaged(own)).encode()
        return done


@contextlib.contextmanager
def _staged(job: Job, stage: Path) -> Iterator[dict[str, Any]]:
    """The options, on copies of the files, whose modules are forgotten before the next job."""
    for path, content in job.files.items():
        copy = staged_path(stage, path)
        with store.explained("give a worker", Path(path)):
            copy.parent.mkdir(parents=True, exist_ok=True)
            # Where case does not count, one file must not silently replace another.
            with copy.open("xb") as file:
                file.write(content)

    def moved(value: object) -> object:
        if isinstance(value, list):
            return [*map(moved, value)]
        if not isinstance(value, dict):
            return value
        copy = staged_path(stage, value["path"])
        if value["function"]:  # The modules that were hashed come before any of the worker's own.
            sys.path.insert(0, str(copy.parent))
        return f"{copy}{value['function']}"

    search_path, known = list(sys.path), set(sys.modules)
    try:
        yield {name: moved(value) for name, value in json.loads(job.options).items()}
    finally:
        staged = [n for n in set(sys.modules) - known if _comes_from(sys.modules[n], stage)]
        for name in staged:
            del sys.modules[name]
        sys.path[:] = search_path


def _comes_from(module: object, stage: Path) -> bool:
    """A package with no `__init__.py` has a path and no file."""
    own = getattr(module, "__dict__", {})
    return stage.parent.name in f"{own.get('__file__')} {own.get('__path__')}"
