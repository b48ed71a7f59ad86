"""The keywords of the commands' functions, which are the fields of their options."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ParamSpec, TypeVar

from pacgym.core import loading
from pacgym.core.settings import SAMPLES_HELP, Settings
from pacgym.lab.progress import each_warning_once
from pacgym.options import help_of, option, plain

P = ParamSpec("P")
R = TypeVar("R")


class Keywords(Any):  # type: ignore[misc]
    """A dataclass with this base names a function's keywords, and is never made.

    The base `Any` stands for the options that a game adds. A type checker then checks the keywords
    that are declared, and allows others.
    """


@dataclass(frozen=True, kw_only=True)
class GameKeywords(Settings, Keywords):
    """Those of a command that plays a game."""

    samples: int | str | None = option(None, SAMPLES_HELP)  # type: ignore[assignment]


def takes(keywords: Callable[P, Keywords]) -> Callable[[Callable[..., R]], Callable[P, R]]:
    """Give a function of `**options` these keywords, in its signature and its docstring.

    None stands for the default, so that a game or a calibration can have its own. Each call loads
    the user's files afresh.
    """
    declared = {field.name: field for field in fields(keywords)}  # type: ignore[arg-type]

    def decorate(function: Callable[..., R]) -> Callable[P, R]:
        @functools.wraps(function)
        def command(*arguments: P.args, **given: P.kwargs) -> R:
            __tracebackhide__ = True
            kept = {k: plain(v) for k, v in given.items() if v is not None or k not in declared}
            loading.unload()
            with each_warning_once():
                return function(*arguments, **kept)

        signature = inspect.signature(function)
        lines = [inspect.getdoc(function) or "", ""]
        *parameters, others = signature.parameters.values()
        for name, field in declared.items():
            kind = inspect.Parameter.KEYWORD_ONLY
            parameters.append(
                inspect.Parameter(name, kind, default=field.default, annotation=field.type)
            )
            lines.append(f":{name}: {help_of(field)}")
        vars(command)["__signature__"] = signature.replace(parameters=[*parameters, others])
        command.__doc__ = "\n".join(lines)
        return command

    return decorate
