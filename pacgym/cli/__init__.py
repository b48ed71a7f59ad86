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
from pacgym.errors import InputError
from pacgym.lab.storage import store

BAD_INPUT, OWN_FAULT, INTERRUPTED = 2, 4, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        name, options = parse(list(sys.argv[1:] if arguments is None else arguments))
        command, as_json = COMMANDS[name], options.pop("json", False)
        # Whatever users' code prints must not spoil the result on standard output.
        with contextlib.redirect_stdout(sys.stderr):
            result = command.run(**options)
        _print(command, result, as_json)
        return command.status(result)
    except InputError as error:
        print(f"pacgym: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return BAD_INPUT
    except MemoryError:
        print("pacgym: there is not enough memory for input of this size", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("pacgym: interrupted", file=sys.stderr)
        return INTERRUPTED
    except Exception:
        traceback.print_exc()
        print("pacgym: this is a fault in pacgym, not a verdict", file=sys.stderr)
        return OWN_FAULT


def _print(command: Command, result: Any, as_json: bool) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every encoding has ε.
    try:
        if as_json:
            print(store.to_json(dataclasses.asdict(result)), end="", flush=True)
        else:
            command.show(result)
    except OSError as error:
        # Otherwise Python would fail again, as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise InputError(f"cannot write the output: {error.strerror}") from None
