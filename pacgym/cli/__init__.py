"""The `pacgym` command."""

import contextlib
import dataclasses
import io
import os
import sys
import traceback
from collections.abc import Sequence
from typing import Any

from pacgym.cli.commands import COMMANDS, Command
from pacgym.cli.parser import parse
from pacgym.core import loading
from pacgym.errors import InputError, Interrupted
from pacgym.lab.formatting import printable
from pacgym.lab.storage import store

BAD_INPUT, OWN_FAULT, INTERRUPTED = 2, 4, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every encoding has ε.
    try:
        return _run(*parse(list(sys.argv[1:] if arguments is None else arguments)))
    except InputError as error:
        return _fail(" ".join(str(error).splitlines()), BAD_INPUT)
    except MemoryError:
        return _fail("there is not enough memory for input of this size", BAD_INPUT)
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except BaseException as error:
        if file := loading.blamed_file(error):
            return _fail(f"{file} raised {loading.describe(error, file)}", BAD_INPUT)
        if isinstance(error, SystemExit):  # After --help.
            raise
        traceback.print_exc()
        return _fail("this is a fault in pacgym, not a verdict", OWN_FAULT)


def _fail(message: str, status: int) -> int:
    print(f"pacgym: {printable(message)}", file=sys.stderr)
    return status


def _run(name: str, options: dict[str, object]) -> int:
    command, as_json = COMMANDS[name], bool(options.pop("json", False))
    try:
        # Whatever users' code prints must not spoil the result on standard output.
        with contextlib.redirect_stdout(sys.stderr):
            result = command.run(**options)
    except (InputError, Interrupted) as error:
        if error.result is not None:
            _print(command, error.result, as_json)
        raise
    _print(command, result, as_json)
    return command.status(result)


def _print(command: Command, result: Any, as_json: bool) -> None:
    try:
        if as_json:
            print(store.to_json(dataclasses.asdict(result)), end="", flush=True)
        else:
            command.show(result)
    except OSError as error:
        # Otherwise Python would fail again, as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise InputError(f"cannot write the output: {error.strerror}") from None
