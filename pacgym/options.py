"""Dataclass fields that are also command-line flags."""

import dataclasses
import difflib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from pacgym.errors import InputError

T = TypeVar("T")
PathChoice: TypeAlias = str | os.PathLike[str]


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


def keywords(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The options that a command's function was given, from `locals()` on its first line.

    None stands for the default, so that a game or a calibration can have its own.
    """
    named = {name: value for name, value in arguments.items() if value is not None}
    return {k: v for k, v in named.items() if k not in ("options", "progress")} | named.get(
        "options", {}
    )


def changed_fields(options: object, *names: str) -> list[str]:
    """Those of these fields of a dataclass that are not at their default."""
    return [name for name in names if getattr(options, name) != getattr(type(options), name)]


def ignored(names: Iterable[str]) -> tuple[str, ...]:
    """The warnings for options that are accepted, but do nothing."""
    return tuple(f"--{name.replace('_', '-')} has no effect here." for name in names)


def refuse(names: Iterable[str], reason: str) -> None:
    """Raise, if there are any, for these options that were given and would do nothing."""
    if flags := [f"--{name.replace('_', '-')}" for name in names]:
        verb = "does" if len(flags) == 1 else "do"
        raise InputError(f"{' and '.join(flags)} {verb} not apply: {reason}")


def check_switches(options: Any) -> None:
    """Text such as "false" would count as true."""
    for field in dataclasses.fields(options):
        if field.type is bool and (value := getattr(options, field.name)) not in (
            True,
            False,
            None,
        ):
            raise InputError(f"{field.name} must be true or false, not {value!r}")
