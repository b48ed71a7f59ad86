"""The games, by name: built in, registered, offered by installed packages, or in a file."""

from dataclasses import replace
from functools import cache
from importlib import metadata
from typing import TypeAlias

from pacgym.core.game import BUILT_IN_GAMES, Game
from pacgym.core.loading import blamed
from pacgym.core.usercode import UserCode, is_user_code
from pacgym.errors import InputError
from pacgym.options import unknown

GAMES: dict[str, Game] = {}

GameChoice: TypeAlias = str | Game
"""A game, its name, or `file.py:NAME`."""


@cache
def installed() -> dict[str, metadata.EntryPoint]:
    """What packages offer in the entry-point group `pacgym.games`. None is imported yet."""
    return {point.name: point for point in metadata.entry_points(group="pacgym.games")}


def names() -> list[str]:
    return list(GAMES | installed())


def hardenable() -> dict[str, Game]:
    return {name: game for name, game in GAMES.items() if game.hardened}


def find(game: GameChoice) -> Game:
    """A game, from its name or from `file.py:NAME`."""
    if isinstance(game, Game):
        return game
    if not isinstance(game, str):
        raise InputError(f"a game must be a name or a Game, not {game!r}")
    if game in GAMES:
        return GAMES[game]
    if game in installed():
        with blamed(f"loading the installed game {game}"):
            loaded = installed()[game].load()
        found = _checked(loaded, installed()[game].value)
        return GAMES.setdefault(game, found if found.name == game else replace(found, name=game))
    if is_user_code(game):
        return _checked(UserCode(game).target, game)
    raise unknown("game", game, [*names(), "file.py:NAME"])


def origin(choice: GameChoice) -> UserCode | None:
    """Where a game is from, unless its name alone finds it in any process."""
    game = find(choice)
    if BUILT_IN_GAMES.get(game.name) is game or (choice == game.name and choice in installed()):
        return None
    in_file = isinstance(choice, str) and choice not in GAMES
    return UserCode(choice) if in_file else UserCode(game, game.referee)


def _checked(found: object, reference: str) -> Game:
    if not isinstance(found, Game):
        raise InputError(f"{reference} is a {type(found).__name__}, not a pacgym.parts.Game")
    return found
