"""Flags, made from the dataclasses that the Python functions take their keywords from."""

import argparse
import contextlib
import dataclasses
import difflib
import re
import sys
import types
import typing
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NoReturn

import pacgym
from pacgym.arrays import Json
from pacgym.cli.commands import COMMANDS, Command
from pacgym.core.game import Game
from pacgym.core.registry import find, names
from pacgym.core.settings import CUT
from pacgym.errors import InputError
from pacgym.options import help_of, unknown


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.endswith("required: GAME"):
            message = f"name a GAME, before the options: {', '.join(names())}"
        raise InputError(message)


def _integer(text: str, otherwise: str = "") -> int:
    """Takes 2000, 2,000, 2_000 and 2e3 alike."""
    if re.fullmatch(r"[+-]?(\d{1,3}(,\d{3})+|\d[\d_]*(\.\d*)?([eE]\+?\d{1,2})?)", text):
        number = Decimal(re.sub("[,_]", "", text))
        if number == int(number):
            return int(number)
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number{otherwise}")


def _samples(text: str) -> int | str:
    return text if text == CUT else _integer(text, f", nor the word {CUT}")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number") from None


_NUMBERS = {int: {"type": _integer, "metavar": "N"}, float: {"type": _number, "metavar": "X"}}


def _add_flags(parser: _Parser, title: str, kinds: Iterable[type]) -> list[str]:
    """One for each field of these dataclasses. Its type says how the flag is read."""
    group = parser.add_argument_group(title)
    flags = {
        f"--{field.name.replace('_', '-').rstrip('-')}": (field, hints[field.name])
        for owner in kinds
        for hints in [typing.get_type_hints(owner)]
        for field in dataclasses.fields(owner)
    }
    for flag, (field, kind) in flags.items():
        if typing.get_origin(kind) in (types.UnionType, typing.Union):
            kind = typing.get_args(kind)[0]
        how: Json = {"metavar": field.metadata.get("metavar")}
        if typing.get_origin(kind) in (list, Sequence):
            (kind,) = typing.get_args(kind)
            # One that is usually a single name is replaced by a later flag, as other names are.
            how |= {"action": "store" if isinstance(field.default, str) else "extend", "nargs": "+"}
        how = {"action": "store_true"} if kind is bool else how | _NUMBERS.get(kind, {})
        if flag == "--samples":
            how |= {"type": _samples, "metavar": f"N|{CUT}"}
        group.add_argument(flag, dest=field.name, help=help_of(field).replace("%", "%%"), **how)
    return [*flags]


def _named_game(arguments: list[str]) -> list[Game]:
    """The game that comes after --game, or first, which may be one with options of its own."""
    finder = _Parser(add_help=False, allow_abbrev=False)
    finder.add_argument("--game", nargs=1)
    first = [word for word in arguments[:1] if word in names() or ".py:" in word]
    with contextlib.redirect_stdout(sys.stderr):
        return [*map(find, finder.parse_known_args(arguments)[0].game or first)]


def _parse_command(name: str, arguments: list[str]) -> Json:
    command = COMMANDS[name]
    parser = _Parser(
        prog=f"pacgym {name}",
        description=f"{command.summary[0].upper()}{command.summary[1:]}.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    # Before Python 3.14, a number such as the threshold -1e-05 is otherwise taken for a flag.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    flags = ["--json"]
    games = command.games()
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    helps = {"GAME": ", ".join([*games, "or yours, as file.py:NAME"])}
    for shown in command.positionals.split():
        parser.add_argument(shown, nargs=command.nargs, help=helps.get(shown))
    if games:
        # A game named first shows its own options only. Either way the library checks them.
        settings = [game.settings for game in _named_game(arguments) or games.values()]
        flags += _add_flags(parser, "game options", settings)
    if command.options:
        flags += _add_flags(parser, f"{name} options", [command.options])
    options, extra = parser.parse_known_args(arguments)
    if not extra:
        # One verifier is no pool.
        return {k: v[0] if k == "verifier" and not v[1:] else v for k, v in vars(options).items()}
    usage = f"{parser.prog} {command.positionals}".strip()
    if not extra[0].startswith("-"):
        raise InputError(f"{extra[0]} is one argument too many for: {usage}")
    close = difflib.get_close_matches(extra[0], flags, n=1, cutoff=0.7)
    hint = f"did you mean {close[0]}?" if close else f"see {usage} --help"
    raise InputError(f"{extra[0]} is not an option here: {hint}")


def parse(arguments: list[str]) -> tuple[Command, Json]:
    """The command, and its positionals and keywords by name."""
    name, *others = arguments or ["--"]
    if name in COMMANDS:
        return COMMANDS[name], _parse_command(name, others)
    if not name.startswith("-"):
        raise unknown("command", name, COMMANDS)
    parser = _Parser(prog="pacgym", description="A gym for attacking statistical verifiers.")
    parser.add_argument("--version", action="version", version=f"pacgym {pacgym.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, command in COMMANDS.items():
        commands.add_parser(name, help=command.summary)
    parser.parse_args(arguments)
    raise InputError(f"name a command: {', '.join(COMMANDS)}")
