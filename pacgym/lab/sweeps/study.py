"""A study file: TOML whose keys are options, and whose lists are the axes of a grid."""

import dataclasses
import itertools
import json
import math
import tomllib
from pathlib import Path
from typing import Any, TypeAlias

from pacgym import limits
from pacgym.core.game import Game
from pacgym.core.registry import find
from pacgym.core.usercode import is_user_code
from pacgym.errors import InputError
from pacgym.lab.options import AuditOptions, SearchOptions, TrainOptions
from pacgym.lab.storage import store
from pacgym.options import unknown

Options: TypeAlias = dict[str, Any]
"""As TOML gives them."""
_COMMANDS = {"audit": AuditOptions, "frontier": SearchOptions, "train": TrainOptions}
_NOT_A_CELLS = ("out", "workers", "resume")


def read_study(path: Path) -> tuple[list[Options], list[str]]:
    """The options of each distinct cell, `command` and `game` among them; and the extra files."""
    content = store.read_bytes(path, limits.STUDY_BYTES)
    try:
        shared = _keyed(tomllib.loads(content.decode("utf-8-sig")))
        files, grids = _listed(shared.pop("files", [])), _listed(shared.pop("grid", {}))
        if not all(isinstance(name, str) for name in files):
            raise InputError("files must be a list of paths")
        if not grids or not all(isinstance(grid, dict) for grid in grids):
            raise InputError("grid must be a table, as in [grid] or [[grid]]")
        axes = [{name: _axis(name, v) for name, v in (shared | _keyed(g)).items()} for g in grids]
        size = sum(math.prod(map(len, each.values())) for each in axes)
        limits.whole("the number of cells", size, 1, limits.STUDY_CELLS)
        by_grid = [_cells(each, path.parent) for each in axes]
        cells = [cell for each in by_grid for cell in each]
        used = {name for cell in cells for name in cell}
        if unused := [name for each in axes for name in each if name not in used]:
            raise unknown(
                "option", unused[0], {name: 0 for c in cells for name in _known(c, path.parent)}
            )
        _refuse_dropped(shared, [*map(_keyed, grids)], by_grid)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text, which TOML must be") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return list({json.dumps(cell, sort_keys=True): cell for cell in cells}.values()), files


def _refuse_dropped(shared: Options, grids: list[Options], cells: list[list[Options]]) -> None:
    """An option may miss a cell that it seems to be given to only because of the cell's game."""
    if replaced := [name for name in shared if all(name in grid for grid in grids)]:
        raise InputError(f"{replaced[0]} at the top has no effect, since every grid gives its own")
    of_commands = {field.name for kind in _COMMANDS.values() for field in dataclasses.fields(kind)}
    for number, (grid, own) in enumerate(zip(grids, cells, strict=True), 1):
        for name in shared | grid:
            without = [cell for cell in own if name not in cell]
            if name in grid and len(without) == len(own):
                raise InputError(f"{name} has no effect in grid {number}, where no cell takes it")
            if without and name in of_commands:
                raise InputError(
                    f"{name} has no effect on the {without[0]['command']} cells of grid {number}: "
                    "give each command a [[grid]] of its own"
                )


def _keyed(table: Options) -> Options:
    """A key may be spelled as the flag or as the keyword."""
    keyed = {name.lower().strip("- ").replace("-", "_"): value for name, value in table.items()}
    if len(keyed) < len(table):
        raise InputError("an option is given twice, in two spellings")
    return keyed


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _axis(name: str, values: object) -> list[object]:
    def plain(value: object) -> object:
        if isinstance(value, float) and math.isfinite(value):
            return int(value) if value.is_integer() else value
        if value == "":
            raise InputError(f"{name} is empty: give it a value, or leave it out")
        if isinstance(value, str | int):
            return value
        raise InputError(f"{name} must be a number, true or false, text, or a list of those")

    if values == []:
        raise InputError(f"{name} is an empty list")
    if name == "columns" and not any(isinstance(each, list) for each in _listed(values)):
        values = [_listed(values)]  # Nobody who lists a table's columns means one at a time.
    # A list within the list is one value, such as several provers that run together.
    return [[*map(plain, v)] if isinstance(v, list) else plain(v) for v in _listed(values)]


def game_in(home: Path, game: object) -> Game:
    """A game's file, like any other, is found from the study's folder."""
    return find(str(home / Path(name).expanduser()) if is_user_code(name := str(game)) else name)


def _known(cell: Options, home: Path) -> list[str]:
    if (command := str(cell["command"])) not in _COMMANDS:
        raise unknown("command", command, _COMMANDS)
    kinds = game_in(home, cell["game"]).settings, _COMMANDS[command]
    names = [field.name for kind in kinds for field in dataclasses.fields(kind)]
    return ["command", "game", *(name for name in names if name not in _NOT_A_CELLS)]


def _cells(axes: dict[str, list[Any]], home: Path) -> list[Options]:
    """An option applies to the games that have it, so that one grid can give both n and d."""
    if "game" not in axes:
        raise InputError('name a game, as in game = "distribution"')
    cells = []
    for values in itertools.product(*axes.values()):
        cell: Options = {"command": "audit", "game": None}
        cell |= dict(zip(axes, values, strict=True))
        known = _known(cell, home)
        cell.setdefault("seed", 0)
        cells.append({name: cell[name] for name in cell if name in known})
    return cells
