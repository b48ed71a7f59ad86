"""Dataclass fields that are also command-line flags."""

import dataclasses
import difflib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pacgym.errors import InputError

T = TypeVar("T")


def option(default: T, help: str, metavar: str | None = None) -> T:
    """A field whose `help` is what `--help` shows."""
    return dataclasses.field(default=default, metadata={"help": help, "metavar": metavar})


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`."""
    names = list(known)
    close = difflib.get_close_matches(str(name), names, n=1)
    hint = f"did you mean {close[0]!r}? " if close else ""
    return InputError(f"unknown {kind} {name!r}: {hint}choose from {', '.join(names)}")


def as_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a path, not a {type(value).__name__}")
    return Path(value).expanduser()


def split(options: Mapping[str, Any], *kinds: type[Any]) -> list[Any]:
    """One instance of each dataclass, from the keywords that are its fields."""
    fields = [[field.name for field in dataclasses.fields(kind)] for kind in kinds]
    known = [name for names in fields for name in names]
    for name in options:
        if name not in known:
            raise unknown("option", name, known)
    return [
        kind(**{name: options[name] for name in names if name in options})
        for kind, names in zip(kinds, fields, strict=True)
    ]
