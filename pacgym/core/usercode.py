"""A tester, prover, algorithm or game of the user's: where it is from, and whether it changed."""

import contextlib
import hashlib
import inspect
import os
import traceback
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pacgym import limits
from pacgym.core import loading
from pacgym.core.imports import with_imports
from pacgym.core.roles import FunctionProver
from pacgym.errors import InputError, UserCodeError
from pacgym.options import Checker, among
from pacgym.paths import relative

T = TypeVar("T")
ROLES = ("game", "verifier", "prover", "algorithm", "metric", "loss", "target")
"""The options that can name code, which a stored file alone must never get run."""


def is_user_code(choice: object) -> bool:
    """Whether an option's value is an object or names a Python file, not a built-in part."""
    if not isinstance(choice, str):
        return True
    return (":" in choice or choice.endswith(".py")) and not os.path.isdir(choice)


def name_or_function(names: Collection[str]) -> Checker:
    """The check of an option that takes one of these names, or the user's function."""

    def check(name: str, given: object) -> object:
        if not (isinstance(given, str) or callable(given)):
            raise InputError(f"{name} must be a name or a function, not {given!r}")
        return given if is_user_code(given) else among(name, given, [*names, "file.py:function"])

    return check


def is_built_in(part: object) -> bool:
    """Whether this function, class or instance is defined in pacgym."""
    if isinstance(part, partial):
        return all(map(is_built_in, filter(callable, (part.func, *part.args))))
    part = part.respond if isinstance(part, FunctionProver) else part
    return str(getattr(part, "__module__", "")).startswith("pacgym.")


class UserCode:
    """An object that the user passed, or named as `file.py:name`."""

    def __init__(self, choice: object, function: object = None) -> None:
        """`function` is one that was defined beside an object that has no file of its own."""
        self.target: Any = choice
        self._named: str | None = None
        if isinstance(choice, str):
            file, _, name = choice.rpartition(":")
            if not file.endswith(".py"):
                raise InputError(
                    f"{choice!r}: name a function or object and its file, as in mine.py:NAME"
                )
            path = Path(file).expanduser().resolve()
            self.target = loading.load(path, name)
            self.importable = True
            self._named = f"{path}:{name}"
        else:
            path, name, self.importable = _location(choice, function or _function(choice))
        self.reference = f"{relative(path)}:{name}"
        self.name = f"{path.name}:{name}"
        self.digest = loading.digest(path)
        beside = with_imports(path, Path.read_bytes)[1:] if self.digest else []
        self.imports = {os.path.relpath(b, path.parent): loading.digest(b) for b in beside}

    def __reduce__(self) -> str | tuple[object, ...]:
        """Another process loads a named file for itself."""
        return (UserCode, (self._named,)) if self._named else super().__reduce__()

    @property
    def fingerprint(self) -> str:
        """It changes with the code. Of a script that passes a function, only that one counts."""
        own = self.digest if self._named else _definition(self.target)
        return hashlib.sha256(repr((own, sorted(self.imports.items()))).encode()).hexdigest()

    def keywords(self, offered: Sequence[str], on_request: Sequence[str] = ()) -> list[str]:
        """Those that the function names. `**kwargs` stands for all that are not `on_request`."""
        try:
            signature = inspect.signature(self.target)
            kinds = {name: each.kind for name, each in signature.parameters.items()}
            rest = inspect.Parameter.VAR_KEYWORD in kinds.values()
            names = [name for name in offered if name in kinds or (rest and name not in on_request)]
            signature.bind(**dict.fromkeys(names))
        except (TypeError, ValueError) as error:
            raise UserCodeError(
                f"{self.name} cannot be called ({error}): it must take its arguments as keywords, "
                f"with names from {', '.join(offered)}"
            ) from None
        return names

    def asks_for(self, keyword: str) -> bool:
        """Whether it is a function that names this keyword, or takes any."""
        try:
            inspect.signature(self.target).bind_partial(**{keyword: None})
        except (TypeError, ValueError):
            return False
        return True

    def call(self, function: Callable[..., T], /, *args: object, **keywords: object) -> T:
        with loading.blamed(self.name, self.name.partition(":")[0]):
            return function(*args, **keywords)

    def number(self, **keywords: object) -> float:
        """What the function returns, which must be a finite number."""
        value = self.call(self.target, **keywords)
        try:
            return limits.finite(f"the result of {self.name}", value)
        except InputError as fault:
            raise UserCodeError(str(fault)) from None


def mark(target: object, name: str) -> Any:
    """What a decorator left on a function, even behind a partial or on a `__call__`."""
    if hasattr(target, name):
        return getattr(target, name)
    if isinstance(target, partial):
        return mark(target.func, name)
    return getattr(type(target).__call__, name, None)


def _function(target: object) -> Any:
    """The function or class that does the work of a partial, an algorithm or an instance."""
    if isinstance(target, partial):
        return _function(target.func)
    inner = getattr(target, "func", getattr(target, "run", target))
    return inner if hasattr(inner, "__qualname__") else type(inner)


def _location(target: object, function: object) -> tuple[Path, str, bool]:
    """The file and the name of an object, and whether they really lead to it."""
    home = getattr(function, "__globals__", vars(inspect.getmodule(function) or object))
    for space in (home, *(frame.f_globals for frame, _ in traceback.walk_stack(None))):
        file = str(space.get("__file__"))
        ours = str(space.get("__name__")).startswith("pacgym.")
        if file.endswith(".py") and not ours:
            for name, value in list(space.items()):
                if value is target:
                    return Path(file).resolve(), name, True
    return (
        Path(home.get("__file__") or "<interactive>").resolve(),
        getattr(function, "__name__", "object"),
        False,
    )


def _definition(target: object) -> list[object]:
    """The source of an object, with the plain values that it is bound to."""
    function = _function(target)
    source = None
    with contextlib.suppress(OSError, TypeError):  # It was typed at a prompt.
        source = inspect.getsource(function)
    bound = [*getattr(target, "args", ()), *getattr(target, "keywords", {}).values()]
    if inspect.isfunction(function):
        used = inspect.getclosurevars(function)
        bound += [value for _, value in sorted({**used.nonlocals, **used.globals}.items())]
    elif function is type(target):
        bound += getattr(target, "__dict__", {}).values()
    if cut := mark(target, "pacgym_cut"):
        bound.append(repr(cut))
    return [source, *(value for value in bound if isinstance(value, int | float | str))]
