"""A party's table, and what was read of it."""

import os
from dataclasses import dataclass

from pacgym.core.delegation import TableAdapter
from pacgym.core.game import Game
from pacgym.core.registry import GAMES
from pacgym.core.settings import Settings
from pacgym.errors import InputError
from pacgym.options import as_path
from pacgym.protocols.shared.readers import read_table


@dataclass(frozen=True)
class TableRead:
    file: str
    columns: list[str]
    rows: int
    header_line: int
    separator: str


def served() -> dict[str, Game]:
    return {name: game for name, game in GAMES.items() if game.party}


def read_adapter(
    game: Game, settings: Settings, data: str | os.PathLike[str]
) -> tuple[TableAdapter, TableRead]:
    if game.party is None:
        raise InputError(f"prove and verify serve {', '.join(served())}, not {game.name}")
    if settings.population is not None:
        raise InputError("--population is for simulations: here the table is the data")
    columns = game.party.columns(settings)
    table = read_table(as_path("data", data), columns, settings.encoding)
    header = table.header
    read = TableRead(os.fspath(data), columns, table.rows, header.line, header.separator)
    return game.party(table), read
