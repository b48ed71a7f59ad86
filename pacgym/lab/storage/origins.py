"""What a witness names but does not hold: the user's code, a hardened verifier and a table."""

import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pacgym.core.game import Game
from pacgym.core.roles import Prover
from pacgym.core.settings import Settings
from pacgym.core.setup import Setup
from pacgym.core.user_prover import UserProver
from pacgym.core.usercode import ROLES, UserCode, is_user_code
from pacgym.errors import InputError
from pacgym.lab.storage.store import Record
from pacgym.options import as_path
from pacgym.paths import relative
from pacgym.populations.base import Population
from pacgym.tables.source import DataFrame, shown


def _code(setup: Setup, prover: Prover) -> dict[str, UserCode]:
    return setup.user_code | ({"prover": prover.code} if isinstance(prover, UserProver) else {})


def describe(setup: Setup, population: Population, prover: Prover) -> Record:
    """The entries `code` and `table` of a witness's header."""
    code = {
        role: {"reference": own.reference, "sha256": own.digest, "imports": own.imports}
        for role, own in _code(setup, prover).items()
    }
    withheld, table, source = population.withheld, None, setup.settings.population
    if withheld and (not withheld.was_read or len(withheld.frame().columns)):
        table = {
            "path": relative(source) if isinstance(source, str | os.PathLike) else None,
            "sha256": withheld.digest() if withheld.was_read else None,
        }
    return {"code": code, "table": table}


def command(path: Path, header: Record, setup: Setup, prover: Prover) -> str:
    """What replays the witness, from the current folder."""
    code, tail = _code(setup, prover), header["tail"] is not None
    given = {role: own.reference if own.importable else None for role, own in code.items()}
    if header["table"] and header["table"]["sha256"]:
        given["population"] = header["table"]["path"]
    if all(given.values()):
        flags = [word for name, value in given.items() for word in (f"--{name}", str(value))]
        return shlex.join(["pacgym", "replay", relative(path), *flags, *["--tail"] * tail])
    keywords = ", ".join(f"{name}=your_{name}" for name in given) + ", tail=True" * tail
    return (
        f"pacgym.replay({relative(path)!r}, {keywords})  # The command pacgym replay needs files."
    )


def located(stored: str, witness: Path) -> Path | None:
    """A stored path starts where its command ran: here, or in a folder that holds the witness."""
    places = (start / stored for start in (Path(), *witness.resolve().parents))
    return next((place for place in places if place.exists()), None)


def read_again(
    witness: Path, table: Record, offered: object, game: Game, settings: Settings
) -> Any:
    """The columns that the witness's population was stored without."""
    source = offered
    if source is None and not (table["path"] and (source := located(table["path"], witness))):
        lost = f"{table['path']} is no longer there" if table["path"] else "it was a DataFrame"
        raise InputError(
            "your code takes rows, whose other columns a witness does not hold, so the table is "
            f"needed, and {lost}: give it with --population FILE, or population= in Python"
        )
    source = source if isinstance(source, DataFrame) else as_path("population", source)
    assert game.read_population
    assert isinstance(settings.population, Population)
    now = game.read_population(source, replace(settings, population=source))
    # Arrow's bytes for the same values differ with the form of the file.
    ours = {k: v for k, v in settings.population.arrays().items() if not k.startswith("arrow.")}
    theirs = now.arrays()
    assert now.withheld
    if not (
        all(np.array_equal(array, theirs.get(name)) for name, array in ours.items())
        and (table["sha256"] is None or table["sha256"] == now.withheld.digest())
    ):
        raise InputError(
            f"{shown(source)} is not the table that the witness was made on, or it has changed "
            "since: give that table with --population"
        )
    return now.withheld.frame()


def _same_code(stored: Record, now: UserCode) -> bool:
    """A file that has only moved is the same."""
    called = (each.rpartition(":")[2] for each in (stored["reference"], now.reference))
    same = len({*called}) == 1 and stored["sha256"] == now.digest
    return same and stored.get("imports", now.imports) == now.imports


def same_verifier(header: Record, choice: object) -> bool:
    if (stored := header["code"].get("verifier")) and is_user_code(choice):
        return _same_code(stored, UserCode(choice))
    return choice == header["settings"]["verifier"]


def changes(header: Record, setup: Setup, prover: Prover) -> list[str]:
    """How what is about to be replayed differs from what was stored."""
    code, options, found = _code(setup, prover), setup.record(), []
    for role in ROLES:
        stored, now = header["code"].get(role), code.get(role)
        if stored and now:
            same = _same_code(stored, now)
        else:
            same = role == "game" or not (stored or now)
            same = same and header["settings"].get(role) == options.get(role)
        found += [] if same else [f"The {role} has changed since the witness was made."]
    return found
