"""A cell's options, packed with the users' files that they name, so that any worker can run it."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath
from urllib.parse import quote

from pacgym import limits
from pacgym.arrays import Json
from pacgym.core import hardened
from pacgym.core.configure import named_family
from pacgym.core.imports import with_imports
from pacgym.core.usercode import ROLES, is_user_code
from pacgym.lab.audit import provers
from pacgym.lab.storage import checkpoint, store
from pacgym.lab.sweeps.study import game_in
from pacgym.paths import relative

STAGE = "\0"
"""In a job's options, it stands for the folder in which the worker has copied the files."""
_NAME_CODE = (*ROLES, "network")
_NAME_DATA = ("population", "hypotheses", "claim", "calibration", "prover")
_IN_FOLDER = {
    "prover": checkpoint.NAME,
    "from_": checkpoint.NAME,
    "calibration": "result.json",
    "verifier": hardened.NAME,
}


@dataclass(frozen=True)
class Job:
    """Only plain values, which mean the same on any system. Its paths are `rootless`."""

    id: str
    """The game, and a hash of the options and of the files' contents."""
    options: Json
    files: dict[str, bytes]
    fingerprint: str
    """A hash of which file has which content. The ID has neither that nor imported packages."""
    folder: str
    """The paths in its result start from here."""


def digest(content: bytes | str) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def cell_id(options: Json, digests: Iterable[str] = ()) -> str:
    game = re.sub(r"[^\w-]", "-", options["game"].rpartition(":")[2])
    return f"{game}-{digest(json.dumps([options, sorted(digests)], sort_keys=True))[:12]}"


def rootless(path: PurePath) -> str:
    """An absolute path as one that can lie under any folder. Neighbours stay neighbours."""
    return PurePath(quote(path.drive, safe=""), *path.parts[1:]).as_posix()


class Packer:
    """Reads each file once, so that all cells see the same content.

    Options name files from `home`, and results from `folder`. Every job carries the `extra` ones.
    """

    def __init__(self, home: Path, extra: Iterable[str], folder: Path) -> None:
        self._home = home.resolve()
        self._folder = rootless(folder.resolve())
        self._contents: dict[Path, bytes] = {}
        self._digests: dict[Path, str] = {}
        self._extra = sorted(map(self._path, extra))
        self._with_imports(self._extra)

    def pack(self, options: Json) -> Job:
        game = game_in(self._home, options["game"])
        named = list(self._extra)
        built_in = {
            "verifier": ["paper", *(spec.name for spec in game.verifiers)],
            "prover": provers.names(game),
            "from_": [checkpoint.PRETRAINED],
        }

        def staged(name: str, value: str) -> str:
            if value in built_in.get(name, ()) or (
                name == "population" and named_family(game, value)
            ):
                return value
            path = self._path(value)
            if name in _IN_FOLDER and path.is_dir():
                named.append(path / _IN_FOLDER[name])
            elif name in _NAME_CODE and is_user_code(value):
                named.append(self._path(value.rpartition(":")[0] or value))
            # Passed on as a name, a file of the current folder would be read and never hashed.
            elif name in _NAME_DATA and (path.exists() or path.suffix or os.path.exists(value)):
                named.append(path)
            else:
                return value
            return STAGE + rootless(path)

        sent = store.with_texts(dict(sorted(options.items())), staged)
        carried = self._with_imports(named)
        in_id = set(self._with_imports(named, packages=False))
        return Job(
            cell_id(options, [self._digests[path] for path in in_id]),
            sent,
            {rootless(path): self._contents[path] for path in carried},
            # In order rather than by path, so that a study that has only moved is the same.
            digest("".join(self._digests[path] for path in carried)),
            self._folder,
        )

    def _path(self, name: str) -> Path:
        return Path(os.path.abspath(self._home / os.path.expanduser(name)))

    def _with_imports(self, paths: list[Path], packages: bool = True) -> list[Path]:
        return [found for path in paths for found in with_imports(path, self._content, packages)]

    def _content(self, path: Path) -> bytes:
        if path not in self._contents:
            # An error names its file, and is stored.
            self._contents[path] = store.read_bytes(Path(relative(path)), limits.TABLE_BYTES)
            self._digests[path] = digest(self._contents[path])
        return self._contents[path]
