"""Dataclass fields that are also command-line flags."""

import dataclasses
import difflib
import enum
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from pacgym import limits
from pacgym.errors import InputError

T = TypeVar("T")
PathChoice: TypeAlias = str | os.PathLike[str]
Checker: TypeAlias = Callable[[str, object], object]
"""From an option's name and value, the value to keep. It raises `InputError` for a bad one."""


def option(default: T, help: str, metavar: str | None = None, *, check: Checker | None = None) -> T:
    """A field whose `help` is what `--help` shows.

    `check(name, value)` returns the value to keep, or raises `InputError`. It is not asked about
    None, if that is the default. An option whose default is True or False takes only those.
    """
    check = check or (_switch if isinstance(default, bool) else None)
    return dataclasses.field(
        default=default, metadata={"help": help, "metavar": metavar, "check": check}
    )


@dataclasses.dataclass(frozen=True)
class Options:
    """A frozen dataclass of options, each of which is checked as it is made."""

    def __post_init__(self) -> None:
        for name, (check, optional) in _checks(type(self)).items():  # type: ignore[arg-type]
            if (value := getattr(self, name)) is not None or not optional:
                object.__setattr__(self, name, check(name.replace("_", "-"), value))


@lru_cache
def _checks(kind: type) -> dict[str, tuple[Checker, bool]]:
    """Each option's check, and whether it may be None.

    One that a subclass declares again, only for another default, keeps the check that it had.
    """
    return {
        name: (field.metadata["check"], field.default is None)
        for base in reversed(kind.__mro__)
        for name, field in vars(base).get("__dataclass_fields__", {}).items()
        if field.metadata.get("check")
    }


def whole(least: int, most: int = limits.TRIALS) -> Checker:
    return partial(limits.whole, least=least, most=most)


def fraction(least: float) -> Checker:
    return partial(limits.fraction, least=least)


def choice(help: str, *known: str) -> str:
    """An option that takes one of these words. The first is its default."""
    return option(known[0], help, "|".join(known), check=one_of(*known))


def one_of(*known: str) -> Checker:
    return partial(among, known=known)


def among(name: str, value: T, known: Collection[str]) -> T:
    """`value`, if it is one of these words."""
    if value not in known:
        raise unknown(name, value, known)
    return value


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be a name, not {value!r}")
    return value


def _switch(name: str, value: object) -> bool:
    if value not in (True, False, None):  # The text "false" would count as true.
        raise InputError(f"{name} must be true or false, not {value!r}")
    return bool(value)


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`."""
    names = [*dict.fromkeys(known)]
    close = difflib.get_close_matches(str(name), names, n=1)
    hint = f"did you mean {close[0]!r}? " if close else ""
    return InputError(f"unknown {kind} {name!r}: {hint}choose from {', '.join(names)}")


def as_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a path, not a {type(value).__name__}")
    return Path(value).expanduser()


def plain(value: Any) -> Any:
    """The built-in value that an enum, a numpy value or an instance of a subclass stands for.

    Results and checkpoints store the options, and hold only built-in values. An array of floats
    is data, such as a claim, and stays as it is.
    """
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, os.PathLike):
        return Path(os.fsdecode(value))
    if isinstance(value, Real) and not isinstance(value, bool):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind == "f":
        return value
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, list):
        return [*map(plain, value)]
    return tuple(map(plain, value)) if type(value) is tuple else value


def from_keywords(kind: type[T], options: Mapping[str, object], beside: type = Options) -> T:
    """The dataclass, from the keywords that are its fields. Any other must be one of `beside`."""
    own, others = ([field.name for field in dataclasses.fields(each)] for each in (kind, beside))
    for name in options:
        among("option", name, own + others)
    return kind(**{name: plain(options[name]) for name in own if name in options})


def as_list(value: Sequence[T] | T) -> list[T]:
    """For an option that takes a list, or one value in place of a list."""
    several = isinstance(value, list | tuple | range | np.ndarray)
    return list(cast(Sequence[T], value if several else [value]))


def spelt(value: object) -> object:
    """A list as it is typed after a flag. Any other value stays as it is."""
    return " ".join(map(str, value)) if isinstance(value, list | tuple) else value


def help_of(field: dataclasses.Field[object]) -> str:
    """What `--help` and a command's docstring say of an option."""
    text = field.metadata.get("help", "")
    shown = field.default is not None and not isinstance(field.default, bool)
    return f"{text} (default: {spelt(field.default)})" if shown else text


def changed_fields(options: object, *names: str) -> list[str]:
    """Those of these fields of a dataclass that are not at their default."""
    return [name for name in names if getattr(options, name) != getattr(type(options), name)]


def refuse(names: Iterable[str], reason: str) -> None:
    """Raise, if there are any, for these options that were given and would do nothing."""
    if flags := [f"--{name.replace('_', '-')}" for name in names]:
        verb = "does" if len(flags) == 1 else "do"
        raise InputError(f"{' and '.join(flags)} {verb} not apply: {reason}")
