"""A party's table, and what was read of it."""

import os
from dataclasses import dataclass

from pacgym.arrays import Json
from pacgym.core.configure import unread
from pacgym.core.delegation import TableAdapter
from pacgym.core.game import Game
from pacgym.core.registry import GAMES
from pacgym.core.settings import Settings
from pacgym.errors import InputError
from pacgym.lab.storage.store import Versioned
from pacgym.options import PathChoice, as_path, refuse
from pacgym.protocols.shared.readers import read_table
from pacgym.tables.source import DataFrame, shown


@dataclass(frozen=True)
class TableRead:
    file: str
    columns: list[str]
    rows: int
    """With each counted as often as its weight says."""
    header_line: int | None
    separator: str | None


@dataclass(frozen=True, kw_only=True)
class Delegated(Versioned):
    """What the results of both commands share."""

    game: str
    settings: Json
    table: TableRead
    warnings: list[str]


def games_with_adapter() -> dict[str, Game]:
    return {name: game for name, game in GAMES.items() if game.party}


def read_adapter(
    game: Game, settings: Settings, data: PathChoice | DataFrame
) -> tuple[TableAdapter, TableRead]:
    if game.party is None:
        raise InputError(
            f"{game.name} has no adapter for a real table: prove and verify serve "
            f"{', '.join(games_with_adapter())}"
        )
    if settings.population is not None:
        raise InputError("--population is for simulations: here the table is the data")
    columns = game.party.columns(settings)
    if not isinstance(data, str | os.PathLike | DataFrame):
        raise InputError(f"data must be a path or a DataFrame, not a {type(data).__name__}")
    source = data if isinstance(data, DataFrame) else as_path("data", data)
    refuse(unread(settings, source), f"{shown(source)} is not a file of text")
    table = read_table(source, columns, settings)
    line, separator = table.header.line or None, table.header.separator or None
    file = shown(data) if isinstance(data, DataFrame) else os.fspath(data)
    return game.party(table), TableRead(file, columns, table.rows, line, separator)
