"""Flags, made from the dataclasses that the Python functions take their keywords from."""

import argparse
import contextlib
import dataclasses
import difflib
import itertools
import re
import sys
import types
import typing
from decimal import Decimal
from typing import Any, NoReturn

import pacgym
from pacgym.cli.commands import COMMANDS, Command
from pacgym.core.game import Game
from pacgym.core.registry import find, names
from pacgym.errors import InputError
from pacgym.options import unknown


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.endswith("required: GAME"):
            message = f"name a GAME, before the options: {', '.join(names())}"
        raise InputError(message)


def _integer(text: str) -> int:
    """Takes 2000, 2,000, 2_000 and 2e3 alike."""
    if re.fullmatch(r"[+-]?\d{1,3}(,\d{3})+", text):
        text = text.replace(",", "")
    if re.fullmatch(r"[+-]?\d[\d_]*(\.\d*)?([eE]\+?\d{1,2})?", text):
        number = Decimal(text.replace("_", ""))
        if number == int(number):
            return int(number)
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number") from None


def _add_fields(parser: _Parser, title: str, kinds: list[type[Any]]) -> list[str]:
    group = parser.add_argument_group(title)
    fields = {field.name: (field, kind) for kind in kinds for field in dataclasses.fields(kind)}
    for name, (field, owner) in fields.items():
        hint = typing.get_type_hints(owner)[name] if isinstance(field.type, str) else field.type
        union = typing.get_origin(hint) in (types.UnionType, typing.Union)
        kind = typing.get_args(hint)[0] if union else hint
        text = field.metadata.get("help", "").replace("%", "%%")
        if field.default not in (None, False) or (kind is int and field.default == 0):
            text += f" (default: {field.default})"
        how: dict[str, Any] = {"metavar": field.metadata.get("metavar")}
        if typing.get_origin(kind) is list:
            (kind,) = typing.get_args(kind)
            how |= {"action": "extend", "nargs": "+"}
        if kind is bool:
            how = {"action": "store_true"}
        elif kind is int:
            how |= {"type": _integer, "metavar": "N"}
        elif kind is float:
            how |= {"type": _number, "metavar": "X"}
        group.add_argument(f"--{name.replace('_', '-')}", help=text, **how)
    return [f"--{name.replace('_', '-')}" for name in fields]


def _named_game(arguments: list[str]) -> list[Game]:
    """The game that comes first, or after --game, which may be one with options of its own."""
    words = [
        part
        for word in arguments
        for part in (word.split("=", 1) if word.startswith("--game=") else [word])
    ]
    after = [word for flag, word in itertools.pairwise(words) if flag == "--game"]
    first = [word for word in words[:1] if word in names() or ".py:" in word]
    with contextlib.redirect_stdout(sys.stderr):
        return [find(word) for word in after or first][:1]


def _parse_command(name: str, command: Command, arguments: list[str]) -> dict[str, Any]:
    parser = _Parser(
        prog=f"pacgym {name}",
        description=f"{command.summary[0].upper()}{command.summary[1:]}.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    flags = ["--json"]
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    for keyword, shown in command.positionals:
        if keyword != "game":
            several: dict[str, Any] = {"nargs": "+"} if keyword == "folders" else {}
            parser.add_argument(keyword, metavar=shown, **several)
            continue
        optional: dict[str, Any] = {"nargs": "?", "default": command.default_game}
        parser.add_argument(
            keyword,
            metavar=shown,
            help=", ".join(
                [*(command.games() if command.games else ()), "or yours, as file.py:NAME"]
            ),
            **optional if command.default_game else {},
        )
    if command.games:
        # A game named first shows its own options only. Either way the library checks them.
        games = _named_game(arguments) or command.games().values()
        flags += _add_fields(parser, "game options", [game.settings for game in games])
    if command.options:
        flags += _add_fields(parser, f"{name} options", [command.options])
    options, extra = parser.parse_known_args(arguments)
    if extra and not extra[0].startswith("-"):
        usage = " ".join(["pacgym", name, *(shown for _, shown in command.positionals)])
        raise InputError(f"{extra[0]} is one argument too many for: {usage}")
    if extra:
        sized = " GAME" if "game" in dict(command.positionals) else ""
        close = difflib.get_close_matches(extra[0], flags, n=1, cutoff=0.7)
        hint = f"did you mean {close[0]}?" if close else f"see pacgym {name}{sized} --help"
        raise InputError(f"{extra[0]} is not an option here: {hint}")
    return vars(options)


def parse(arguments: list[str]) -> tuple[str, dict[str, Any]]:
    """The command's name, and the keywords for its function."""
    if arguments and arguments[0] in COMMANDS:
        return arguments[0], _parse_command(arguments[0], COMMANDS[arguments[0]], arguments[1:])
    if arguments and not arguments[0].startswith("-"):
        raise unknown("command", arguments[0], COMMANDS)
    parser = _Parser(prog="pacgym", description="A gym for attacking statistical verifiers.")
    parser.add_argument("--version", action="version", version=f"pacgym {pacgym.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, command in COMMANDS.items():
        commands.add_parser(name, help=command.summary)
    parser.parse_args(arguments)
    raise InputError(f"name a command: {', '.join(COMMANDS)}")
