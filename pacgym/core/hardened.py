"""The folder of a hardened verifier, as `--verifier` takes it. It holds numbers, and no code."""

import json
import os
from dataclasses import replace
from pathlib import Path

from pacgym.arrays import Json
from pacgym.core.game import Game, VerifierSpec
from pacgym.core.settings import Settings
from pacgym.errors import InputError
from pacgym.errors import reading as reading
from pacgym.paths import relative

NAME = "verifier.json"
FORMAT = 1
SETTINGS = ("n", "epsilon", "delta", "samples", "prover_samples")
"""What a verifier is hardened for."""
_MOST_BYTES = 2**20


def folder_of(game: Game, choice: object) -> Path | None:
    """The folder that `--verifier` names, if any. A built-in verifier's name comes first."""
    if not isinstance(choice, str | os.PathLike) or not os.fspath(choice):
        return None
    if choice in (Settings.verifier, *(spec.name for spec in game.verifiers)):
        return None
    path = os.path.expanduser(choice)
    return Path(path).resolve() if os.path.isdir(path) else None


def name_of(game: Game, folder: Path) -> str:
    """What results call it, and `folder_of` takes."""
    name = relative(folder)
    return name if folder_of(game, name) else os.path.join(os.curdir, name)


def load(game: Game, folder: Path) -> tuple[VerifierSpec, Settings]:
    """The verifier, and the settings that it was hardened for."""
    path = Path(relative(folder), NAME)
    if not path.is_file():
        raise InputError(f"{path.parent} holds no {NAME}: name the --out of pacgym harden")
    with reading(path, f"hardened verifier of {game.name}"):
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError(f"it is over {_MOST_BYTES:,} bytes")
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise ValueError(f"its format is newer than {FORMAT}: upgrade pacgym")
        if record["game"] != game.name or game.hardened is None:
            raise ValueError(f"it is for {record['game']!r:.40}")
        settings = game.settings(**{name: record["settings"][name] for name in SETTINGS})
        if not all(getattr(settings, name) for name in SETTINGS):
            raise ValueError("a setting is missing")
        spec = game.hardened(record | {"settings": settings})
    return replace(spec, name=name_of(game, folder)), settings


def with_defaults(game: Game, options: Json, *, sized: bool) -> Json:
    """The options, with what a hardened verifier was made for wherever they are silent.

    Without `sized`, a population decides n.
    """
    if not (folder := folder_of(game, options.get("verifier"))):
        return options
    # The verifier's guarantee gives the samples.
    made = load(game, folder)[1]
    names = ["epsilon", "delta"] + ["n"] * sized
    return options | {name: getattr(made, name) for name in names if options.get(name) is None}
