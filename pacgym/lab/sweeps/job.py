"""One cell, packed with the users' files that it needs, so that any worker can run it."""

import ast
import contextlib
import hashlib
import json
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pacgym import limits
from pacgym.agents.attacks.registry import attacks
from pacgym.core.registry import find
from pacgym.core.usercode import is_user_code
from pacgym.errors import InputError
from pacgym.lab.audit.audit import audit
from pacgym.lab.frontier.frontier import frontier
from pacgym.lab.storage import checkpoint, store, witness

_COMMANDS: dict[str, Callable[..., Any]] = {"audit": audit, "frontier": frontier}
# The options that can name a file, and the file that is meant if they name a folder.
_FILE_OPTIONS = dict.fromkeys(("verifier", "algorithm", "population", "claim"), "")
_FILE_OPTIONS |= {"prover": checkpoint.NAME, "calibration": "result.json"}
# Cells change sys.path and sys.stdout, so a worker with several threads runs them in turn.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Job:
    id: str
    """The game, and a hash of the options and of the files' contents."""
    options: dict[str, Any]
    """With each file as a `Path`."""
    files: dict[Path, bytes]


@dataclass(frozen=True)
class Done:
    result: dict[str, Any] | None = None
    witness: dict[str, Any] = field(default_factory=dict)
    error: str | None = None


def cell_id(cell: dict[str, Any], digests: list[str]) -> str:
    text = json.dumps([cell, sorted(digests)], sort_keys=True)
    return f"{cell['game']}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"


class Packer:
    """Reads each file once, so that all cells of a sweep see the same content."""

    def __init__(self, home: Path, extra: list[str]) -> None:
        self._home = home
        self._contents: dict[Path, bytes] = {}
        self._digests: dict[Path, str] = {}
        self._extra = [found for name in extra for found in self._read(self._path(name))]

    def pack(self, cell: dict[str, Any]) -> Job:
        game, paths = find(cell["game"]), list(self._extra)
        built_in = {
            "population": [family.name for family in game.families],
            "prover": ["default", *attacks(game)],
        }

        def located(name: str, value: Any) -> Any:
            if isinstance(value, list):
                return [located(name, each) for each in value]
            if not isinstance(value, str) or value in built_in.get(name, ()):
                return value
            if name in ("verifier", "prover", "algorithm") and is_user_code(value):
                file, colon, function = value.rpartition(":")
                path = self._path(file or function)
                paths.extend(self._read(path))
                return Path(f"{path}{colon}{function if file else ''}")
            path = self._path(value)
            if name in ("verifier", "algorithm") or not (path.exists() or path.suffix):
                return value
            paths.extend(self._read(path / _FILE_OPTIONS[name] if path.is_dir() else path))
            return path

        options = {k: located(k, v) if k in _FILE_OPTIONS else v for k, v in cell.items()}
        files = {path: self._contents[path] for path in paths}
        return Job(cell_id(cell, [self._digests[path] for path in files]), options, files)

    def _path(self, name: str) -> Path:
        return Path(os.path.abspath(self._home / Path(name).expanduser()))

    def _read(self, path: Path) -> list[Path]:
        """The file and, if it is Python, the files beside it that it imports."""
        found = [path]
        for each in found:
            if each not in self._contents:
                content = store.read_bytes(each, limits.STORED_BYTES)
                self._contents[each] = content
                self._digests[each] = hashlib.sha256(content).hexdigest()
            if each.suffix == ".py":
                beside = (path.parent / f"{name}.py" for name in _imports(self._contents[each]))
                found += [other for other in beside if other not in found and other.is_file()]
        return found


def _imports(source: bytes) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # The cell will say so, with the line.
        return []
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return sorted({*names, *(n.module or "" for n in nodes if isinstance(n, ast.ImportFrom))})


def run(job: Job) -> Done:
    """On a worker. Paths in what it returns are those of the machine that sent the job."""
    with _ONE_AT_A_TIME, _staged(job.files) as stage, contextlib.redirect_stdout(sys.stderr):
        out = stage / ".out"

        def moved(value: Any) -> Any:
            if isinstance(value, list):
                return [*map(moved, value)]
            return str(stage.joinpath(*value.parts[1:])) if isinstance(value, Path) else value

        options = {name: moved(value) for name, value in job.options.items()}
        try:
            result = _COMMANDS[options.pop("command")](**options, out=out, workers=1)
        except InputError as error:
            return Done(error=str(error).replace(str(stage), ""))
        if getattr(result, "interrupted", False):
            return Done(error="it was interrupted")

        def unstaged(text: str) -> str:
            """Text of JSON, with the witness where the sweep's folder will hold it."""
            changes = {out / witness.NAME: f"witnesses/{job.id}.npz", stage: ""}
            for old, new in changes.items():
                text = text.replace(json.dumps(str(old))[1:-1], new)
            return text

        arrays = {}
        if (out / witness.NAME).exists():
            arrays = store.read_archive(out / witness.NAME, "witness")
            arrays["header"] = unstaged(str(arrays["header"]))
        return Done(json.loads(unstaged(store.to_json(asdict(result) | {"folder": None}))), arrays)


@contextlib.contextmanager
def _staged(files: dict[Path, bytes]) -> Iterator[Path]:
    """A copy of the files, whose modules are then forgotten: the next job's may differ."""
    with tempfile.TemporaryDirectory(prefix="pacgym-") as folder:
        stage, search_path = Path(folder).resolve(), list(sys.path)
        for path, content in files.items():
            copy = stage.joinpath(*path.parts[1:])
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        known = set(sys.modules)
        try:
            yield stage
        finally:
            sys.path[:] = search_path
            for name in set(sys.modules) - known:
                if str(getattr(sys.modules[name], "__file__", "")).startswith(str(stage)):
                    del sys.modules[name]
