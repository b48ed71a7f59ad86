"""Paths as results give them. An absolute one would tell its reader about the machine."""

import os
from pathlib import Path


def relative(path: str | os.PathLike[str], start: Path = Path()) -> str:
    """The way to `path` from the folder `start`, which is by default the current one."""
    path = Path(path).expanduser()
    if not path.is_absolute() and start == Path():
        return path.as_posix()
    try:
        return Path(os.path.relpath(path.resolve(), start.resolve())).as_posix()
    except ValueError:  # Windows has no way from one drive to another.
        return path.as_posix()
