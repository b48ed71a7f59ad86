"""Paths as results give them. An absolute one would tell its reader about the machine."""

import os
from pathlib import Path


def relative(path: str | os.PathLike[str]) -> str:
    """The way to `path` from the current folder."""
    path = Path(path).expanduser()
    if not path.is_absolute():
        return path.as_posix()
    try:
        return Path(os.path.relpath(path.resolve())).as_posix()
    except ValueError:  # Windows has no way from one drive to another.
        return path.as_posix()
