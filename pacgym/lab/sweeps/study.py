"""A study file: TOML whose keys are options, and whose lists are the axes of a grid."""

import itertools
import json
import math
import tomllib
from collections.abc import Iterator
from dataclasses import fields
from keyword import iskeyword
from pathlib import Path

from pacgym import limits
from pacgym.arrays import Json
from pacgym.core.game import Game
from pacgym.core.registry import find
from pacgym.core.usercode import is_user_code
from pacgym.errors import InputError
from pacgym.lab.options import AuditOptions, SearchOptions, TrainOptions
from pacgym.lab.storage import store
from pacgym.options import as_list, unknown

_COMMANDS = {"audit": AuditOptions, "frontier": SearchOptions, "train": TrainOptions}
_OF_COMMANDS = {field.name for kind in _COMMANDS.values() for field in fields(kind)}
# A value of these is itself a list, so it takes a list of lists to make an axis.
_LISTS = ("columns", "look_at", "mean_range")
_THE_SWEEPS = ("out", "workers", "resume")


def read_study(path: Path) -> tuple[list[Json], list[str]]:
    """The options of each distinct cell, `command` and `game` among them; and the extra files."""
    content = store.read_bytes(path, limits.STUDY_BYTES)
    try:
        shared = _keyed(tomllib.loads(content.decode("utf-8-sig")))
        files = [*map(str, as_list(shared.pop("files", [])))]
        grids = [*map(_keyed, as_list(shared.pop("grid", {})))]
        cells = _cells(shared, grids, path.parent)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text, which TOML must be") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return list({json.dumps(cell, sort_keys=True): cell for cell in cells}.values()), files


def game_in(home: Path, game: object) -> Game:
    """A game's file, like any other, is found from the study's folder."""
    return find(str(home / Path(name).expanduser()) if is_user_code(name := str(game)) else name)


def _cells(shared: Json, grids: list[Json], home: Path) -> list[Json]:
    """An option may miss a cell only because of the cell's game, and it must reach some cell."""
    axes = [{name: _axis(name, each) for name, each in (shared | grid).items()} for grid in grids]
    size = sum(math.prod(map(len, each.values())) for each in axes)
    limits.whole("the number of cells", size, 1, limits.STUDY_CELLS)
    by_grid = [[*_crossed(each, home)] for each in axes]
    cells = [*itertools.chain(*by_grid)]
    for number, (grid, own) in enumerate(zip(grids, by_grid, strict=True), 1):
        for name in shared | grid:
            if not any(name in cell for cell in cells):
                raise unknown("option", name, _keys(own[0], home))
            if name in shared and all(name in each for each in grids):
                raise InputError(f"{name} at the top has no effect, since every grid gives its own")
            without = [cell for cell in own if name not in cell]
            if without and (name in _OF_COMMANDS or (name in grid and without == own)):
                raise InputError(
                    f"{name} has no effect on the {without[0]['command']} cells of "
                    f"{without[0]['game']} in grid {number}: give those a [[grid]] without it"
                )
    return cells


def _crossed(axes: Json, home: Path) -> Iterator[Json]:
    """Each cell has the options that its game takes, so that one grid can give both n and d."""
    if "game" not in axes:
        raise InputError('name a game, as in game = "distribution"')
    for values in itertools.product(*axes.values()):
        cell = {"command": "audit", "game": None} | dict(zip(axes, values, strict=True))
        cell.setdefault("seed", 0)
        known = _keys(cell, home)
        yield {name: cell[name] for name in cell if name in known}


def _keys(cell: Json, home: Path) -> list[str]:
    if (command := str(cell["command"])) not in _COMMANDS:
        raise unknown("command", command, _COMMANDS)
    options = fields(game_in(home, cell["game"]).settings) + fields(_COMMANDS[command])
    return ["command", "game", *(each.name for each in options if each.name not in _THE_SWEEPS)]


def _keyed(table: object) -> Json:
    """A key may be spelled as the flag or as the keyword."""
    if not isinstance(table, dict):
        raise InputError("grid must be a table, as in [grid] or [[grid]]")
    keyed = {name.lower().strip("- ").replace("-", "_"): value for name, value in table.items()}
    keyed = {name + "_" * iskeyword(name): value for name, value in keyed.items()}
    if len(keyed) < len(table):
        raise InputError("an option is given twice, in two spellings")
    return keyed


def _axis(name: str, values: object) -> list[object]:
    def plain(value: object) -> object:
        if isinstance(value, float) and math.isfinite(value):
            return int(value) if value.is_integer() else value
        if value == "":
            raise InputError(f"{name} is empty: give it a value, or leave it out")
        if isinstance(value, str | int):
            return value
        raise InputError(f"{name} must be a number, true or false, text, or a list of those")

    if not (axis := as_list(values)):
        raise InputError(f"{name} is an empty list")
    if name in _LISTS and list not in map(type, axis):
        axis = [axis]
    # A list within the list is one value, such as several provers that run together.
    return [[*map(plain, v)] if isinstance(v, list) else plain(v) for v in axis]
