"""Stored files: numbered formats, written whole or not at all, and loaded without running code."""

import contextlib
import functools
import io
import json
import logging
import math
import os
import platform
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from pacgym import limits
from pacgym.arrays import Array, Json, Record
from pacgym.errors import InputError, explained, reading
from pacgym.paths import relative

FORMAT = 2
_PATHS = ("folder", "witness", "best_lie", "files_with_rows")
_pending: ContextVar[list[Path] | None] = ContextVar("pending", default=None)


@functools.cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in ("pacgym", "numpy", "scipy", "numba", "gymnasium", "torch"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


@dataclass(frozen=True, kw_only=True)
class Versioned:
    """What every result says of itself."""

    format: int = FORMAT
    kind: str
    versions: dict[str, str] = field(default_factory=versions)


@contextlib.contextmanager
def best_effort(what: str) -> Iterator[None]:
    """For an illustration of a result. Should it fail, that is said, and the result is kept."""
    try:
        yield
    except Exception as error:
        logging.getLogger("pacgym").warning("pacgym could not make %s: %r", what, error)


def discard(path: Path) -> None:
    """Remove a working file, if it is there and the system lets it go."""
    with contextlib.suppress(OSError):
        path.unlink()


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


@contextlib.contextmanager
def together() -> Iterator[list[Path]]:
    """The files that are written within this take their places when it ends, or none does."""
    if (paths := _pending.get()) is not None:
        yield paths
        return
    paths = []
    token = _pending.set(paths)
    try:
        yield paths
        for path in dict.fromkeys(paths):
            with explained("write", path):
                _partial(path).replace(path)
    finally:
        _pending.reset(token)
        for path in paths:
            discard(_partial(path))


def write(path: Path, content: bytes) -> None:
    with together() as paths, explained("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with _partial(path).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except BaseException:
            discard(_partial(path))
            raise
        paths.append(path)


def to_json(record: object) -> str:
    return json.dumps(record, indent=2, allow_nan=False) + "\n"


def write_json(path: Path, record: Record) -> None:
    write(path, to_json(portable(record)).encode())


def write_result(folder: Path, result: Versioned) -> None:
    write_json(folder / "result.json", asdict(result))


def with_texts(value: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """A JSON value with each string changed. `change` gets the key that it is under, and it."""
    if isinstance(value, Mapping):
        return {name: with_texts(each, change, name) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts(each, change, key) for each in value]
    return change(key, value) if isinstance(value, str) else value


def portable(record: Record) -> Json:
    """A result has its folder as the user named it, but no absolute path is stored."""
    return with_texts(record, lambda key, text: relative(text) if key in _PATHS else text)


def check_format(record: Record, path: Path) -> None:
    if not isinstance(record["format"], int):
        raise InputError(f"{path} is damaged: its format is not a whole number")
    if record["format"] > FORMAT:
        raise InputError(
            f"{path} has format {record['format']}, newer than {FORMAT}: upgrade pacgym"
        )


def from_json(content: str | bytes, path: Path, kind: str) -> Json:
    """A stored record, of a format that this release knows."""
    with reading(path, kind):
        record: Json = json.loads(content, object_hook=_with_values)
        check_format(record, path)
        return record


def _with_values(record: Json) -> Json:
    """Before `dataset` had the option `values`, its lies kept to known ones."""
    if record.get("game") == "dataset" and "settings" in record:
        record["settings"] = {"values": "known"} | record["settings"]
    return record


def read_json(path: Path, kind: str) -> Json:
    return from_json(read_bytes(path), path, kind)


def read_bytes(path: Path, most: int | None = None) -> bytes:
    """Without `most`, a file may have any size, as what pacgym writes may."""
    with explained("read", path), path.open("rb") as file:
        size = path.stat().st_size
        # A pipe or a device has no size to ask for.
        most = most or size or limits.STORED_BYTES
        if size > most or len(content := file.read(most + 1)) > most:
            raise InputError(f"{path} is over the limit of {most:,} bytes")
    return content


def write_archive(path: Path, arrays: Record) -> None:
    """One that `read_archive` would refuse to unpack is not packed."""
    buffer = io.BytesIO()
    large = sum(np.asarray(each).nbytes for each in arrays.values()) > limits.STORED_BYTES // 2
    method = zipfile.ZIP_STORED if large else zipfile.ZIP_DEFLATED
    # The level of `savez_compressed` takes several times as long on a large table.
    with zipfile.ZipFile(buffer, "w", method, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array)
    write(path, buffer.getvalue())


def read_archive(path: Path, kind: str) -> dict[str, Array]:
    with reading(path, kind), zipfile.ZipFile(path) as archive:
        most = max(limits.STORED_BYTES, path.stat().st_size)
        if sum(entry.file_size for entry in archive.infolist()) > most:
            raise InputError(f"{path} unpacks to more than {most:,} bytes")
        try:
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                for name in archive.namelist()
            }
        except MemoryError as error:
            # numpy asks for the memory of whatever shape an array's header states.
            if math.prod(getattr(error, "shape", ())) > most:
                raise ValueError("an array's shape is larger than the file") from error
            raise


def read_with_header(path: Path, kind: str) -> tuple[Json, dict[str, Array]]:
    """The record that an archive holds as its `header`, and its arrays."""
    arrays = read_archive(path, kind)
    with reading(path, kind):
        return from_json(str(arrays["header"]), path, kind), arrays
