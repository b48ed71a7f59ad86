"""What a witness names but does not hold: the user's code, a hardened verifier and a table."""

import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pacgym.arrays import Json, Record
from pacgym.core.game import Game
from pacgym.core.roles import Prover
from pacgym.core.settings import Settings
from pacgym.core.setup import Setup
from pacgym.core.user_prover import UserProver
from pacgym.core.usercode import ROLES, UserCode
from pacgym.errors import InputError
from pacgym.options import as_list, as_path
from pacgym.paths import relative
from pacgym.populations.base import Population
from pacgym.tables.source import DataFrame, shown

if TYPE_CHECKING:
    import pandas as pd


def _code(setup: Setup, prover: Prover) -> dict[str, UserCode]:
    return setup.user_code | ({"prover": prover.code} if isinstance(prover, UserProver) else {})


def _described(code: UserCode) -> Json:
    return {"reference": code.reference, "sha256": code.digest, "imports": code.imports}


def describe(setup: Setup, population: Population, prover: Prover) -> Record:
    """The entries `code` and `table` of a witness's header."""
    code = {role: _described(own) for role, own in _code(setup, prover).items()}
    withheld = population.withheld
    table = None
    source = setup.settings.population
    if withheld and (not withheld.was_read or len(withheld.frame().columns)):
        table = {
            "path": relative(source) if isinstance(source, str | os.PathLike) else None,
            "sha256": withheld.digest() if withheld.was_read else None,
        }
    return {"code": code, "table": table}


def command(path: Path, header: Record, setup: Setup, prover: Prover) -> str:
    """What replays the witness, from the current folder."""
    code = _code(setup, prover)
    tail = header["tail"] is not None
    given = {role: own.reference if own.importable else None for role, own in code.items()}
    if header["table"] and header["table"]["sha256"]:
        given["population"] = header["table"]["path"]
    named = {name: value for name, value in given.items() if not name.startswith("verifier ")}
    if all(given.values()):
        named |= {"verifier": header["settings"]["verifier"]} if setup.code else {}
        flags = [str(word) for name in named for word in (f"--{name}", *as_list(named[name]))]
        return shlex.join(["pacgym", "replay", relative(path), *flags, *["--tail"] * tail])
    keywords = ", ".join(f"{name}=your_{name}" for name in named) + ", tail=True" * tail
    return (
        f"pacgym.replay({relative(path)!r}, {keywords})  # The command pacgym replay needs files."
    )


def located(stored: str, witness: Path) -> Path | None:
    """A stored path starts where its command ran: here, or in a folder that holds the witness."""
    places = (start / stored for start in (Path(), *witness.resolve().parents))
    return next((place for place in places if place.exists()), None)


def read_again(
    witness: Path, table: Record, offered: object, game: Game, settings: Settings, stored: Record
) -> "pd.DataFrame":
    """The columns that were left out of the population with these `stored` arrays."""
    source = offered
    if source is None and not (table["path"] and (source := located(table["path"], witness))):
        lost = f"{table['path']} is no longer there" if table["path"] else "it was a DataFrame"
        raise InputError(
            "your code takes rows, whose other columns a witness does not hold, so the table is "
            f"needed, and {lost}: give it with --population FILE, or population= in Python"
        )
    source = source if isinstance(source, DataFrame) else as_path("population", source)
    assert game.read_population
    now = game.read_population(source, replace(settings, population=source))
    # Arrow's bytes for the same values differ with the form of the file.
    arrays = now.arrays()
    compared = (name for name in stored if not name.startswith("arrow."))
    if not (
        all(np.array_equal(stored[name], arrays.get(name)) for name in compared)
        and (not table["sha256"] or table["sha256"] == now.withheld.digest())
    ):
        raise InputError(
            f"{shown(source)} is not the table that the witness was made on, or it has changed "
            "since: give that table with --population"
        )
    return now.withheld.frame()


def _identity(code: Record) -> tuple[object, ...]:
    """A file that has only moved is the same."""
    return code["reference"].rpartition(":")[2], code["sha256"], code["imports"]


def same(header: Record, role: str, now: UserCode | None, name: object) -> bool:
    """Whether a role is played by the code, or else the built-in part, that was stored."""
    if (stored := header["code"].get(role)) and now:
        return _identity(_described(now) | stored) == _identity(_described(now))
    return (role == "game" or not (stored or now)) and name == header["settings"].get(role)


def changes(header: Record, setup: Setup, prover: Prover) -> list[str]:
    """How what is about to be replayed differs from what was stored."""
    code = _code(setup, prover)
    options = setup.record()
    return [
        f"The {role} has changed since the witness was made."
        for role in dict.fromkeys([*ROLES, *header["code"]])
        if not same(header, role, code.get(role), options.get(role))
    ]
