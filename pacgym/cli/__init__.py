"""The `pacgym` command."""

import contextlib
import dataclasses
import io
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TextIO, cast

from pacgym.arrays import Json
from pacgym.cli import terminal
from pacgym.cli.commands import Command
from pacgym.cli.parser import parse
from pacgym.core import loading
from pacgym.errors import InputError, Interrupted, explained
from pacgym.lab import interrupts
from pacgym.lab.formatting import printable
from pacgym.lab.storage import store

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

BAD_INPUT, OWN_FAULT, INTERRUPTED = 2, 4, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. Without `arguments`, it is the whole program."""
    with interrupts.termination_as_ctrl_c(), _output_apart(for_good=arguments is None) as output:
        return _status(list(sys.argv[1:] if arguments is None else arguments), output)


@contextlib.contextmanager
def _output_apart(*, for_good: bool) -> Iterator[TextIO]:
    """Gives the stream for the result, and sends all other output to standard error.

    Native code and child processes write to descriptor 1 itself. C's buffers and users' exit
    handlers do so after the command has returned, so a program never takes the descriptor back.
    """
    # The copy of descriptor 1 must not take the number of a standard stream that is closed.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    given = output = sys.stdout or io.StringIO()
    given.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    if given is sys.__stdout__:
        output = open(kept, "w", encoding=sys.stdout.encoding, closefd=False)  # noqa: SIM115
    if isinstance(output, io.TextIOWrapper):
        output.reconfigure(errors="backslashreplace")  # Not every encoding has ε.
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield output
    finally:
        if output is not given:
            with contextlib.suppress(OSError):  # `_print` has reported it.
                output.close()
        if not for_good:
            given.flush()
            os.dup2(kept, 1)
        os.close(kept)


def _status(arguments: list[str], output: TextIO) -> int:
    try:
        with contextlib.redirect_stdout(output):
            command, options = parse(arguments)
        return _run(command, options, output)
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


def _run(command: Command, options: Json, output: TextIO) -> int:
    as_json = options.pop("json", False)
    result = None
    first = [options.pop(name) for name in command.positionals.split() if name in options]
    try:
        result = command.run(*first, **options)
    except (InputError, Interrupted) as error:
        result = cast("DataclassInstance | None", error.result)
        raise
    finally:
        if result is not None:
            _print(command, dataclasses.asdict(result), as_json, output)
    return command.status(result)


def _print(command: Command, record: Json, as_json: bool, output: TextIO) -> None:
    with explained("write", "the output"):
        if as_json:
            output.write(store.to_json(record))
        else:
            terminal.show(command.page(record), output)
        output.flush()
