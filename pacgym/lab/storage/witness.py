"""A witness: the population, prover and settings of a violation, in one file."""

import io
import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, cast

from pacgym import limits
from pacgym.agents.attacks.base import Candidate, Recipe
from pacgym.agents.policy import settled, user_prover
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats
from pacgym.core import loading
from pacgym.core.configure import named_family, prepare
from pacgym.core.game import BUILT_IN_GAMES
from pacgym.core.lies import Picture
from pacgym.core.registry import GameChoice, find, names, origin
from pacgym.core.roles import FixedProver, Prover
from pacgym.core.setup import Setup
from pacgym.core.threats.mixture import RANDOM, Mixture
from pacgym.core.user_prover import UserProver
from pacgym.core.usercode import ROLES, UserCode, is_user_code
from pacgym.envs.render import as_image
from pacgym.errors import InputError
from pacgym.lab import formatting
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import picture
from pacgym.lab.results import Rate
from pacgym.lab.storage import frozen, migration, store
from pacgym.lab.storage.spreadsheet import write_columns
from pacgym.lab.storage.store import Record
from pacgym.options import split
from pacgym.paths import relative

NAME, BEST_LIE = "witness.npz", "best_lie.npz"
COMPLETENESS, LARGEST_HARM = "completeness.npz", "largest_harm.npz"
NAMES = (NAME, COMPLETENESS, BEST_LIE, LARGEST_HARM)
"""The witnesses that a folder may hold. The folder stands for the first that it has."""


def _source(code: UserCode) -> dict[str, object]:
    return {"reference": code.reference, "sha256": code.digest, "imports": code.imports}


def _code(setup: Setup, prover: Prover) -> dict[str, UserCode]:
    return setup.user_code | ({"prover": prover.code} if isinstance(prover, UserProver) else {})


def _built_in(setup: Setup) -> bool:
    """Whether the populations are the game's own, and so tell nothing of the user's data."""
    choice = setup.settings.population
    return choice in (None, RANDOM) or named_family(setup.game, choice) is not None


def files_with_rows(folder: Path) -> list[str]:
    """The witnesses in this folder, and their CSV files, that hold rows of the user's table."""
    stored = (folder / name for name in NAMES if store.latest(folder / name).exists())
    holding = (path for path in stored if _opened(store.latest(path))[0].get("holds_rows"))
    files = (file for path in holding for file in (path, path.with_suffix(".csv")))
    return [relative(file) for file in files if store.latest(file).exists()]


def save(folder: Path, candidate: Candidate, measured: Rate, seed: int, name: str = NAME) -> str:
    """Write the witness, its picture and any CSV of it, and return the command that replays it."""
    from matplotlib.image import imsave

    candidate = replace(candidate, prover=settled(candidate.prover))
    setup, population = candidate.target.setup, candidate.target.population
    prover = frozen.freeze(candidate)
    arrays = frozen.prefixed("population.", population.arrays()) | prover
    code = _code(setup, candidate.prover)
    shown = picture(candidate, stream(seed, "description"))
    drawn: dict[str, Any] = {"truth": shown.truth, "claim": shown.claim, "chosen": shown.chosen}
    arrays |= {f"picture.{name}": array for name, array in drawn.items() if array is not None}
    tail = formatting.tail_rate(asdict(measured))
    header = {
        "format": store.FORMAT,
        "game": setup.game.name,
        "settings": setup.record(),
        "seed": seed,
        "versions": store.versions(),
        "population": population.name,
        "holds_rows": not _built_in(setup),
        "attack": candidate.attack,
        "lie": shown.words,
        "axes": [shown.cell, shown.value],
        "error": "completeness" if name == COMPLETENESS else "soundness",
        "count": measured.count,
        "trials": measured.trials,
        "tail": tail,
        "recipe": None if prover else candidate.recipe,
        "code": {role: _source(source) for role, source in code.items()},
    }
    store.write_archive(folder / name, {"header": store.to_json(header), **arrays})
    image = io.BytesIO()
    imsave(image, as_image(shown, _title(header)), format="png")
    store.write((folder / name).with_suffix(".png"), image.getvalue())
    if isinstance(candidate.prover, FixedProver) and not isinstance(population, Mixture):
        message = setup.game.message.read(candidate.prover.message, setup.settings, 1)
        if columns := setup.plain.lies(population).table(message):
            write_columns((folder / name).with_suffix(".csv"), columns)
    return _command(str((folder / name).resolve()), code, tail is not None)


def _command(path: str, code: Mapping[str, UserCode], tail: bool) -> str:
    if all(own.importable for own in code.values()):
        flags = [word for role, own in code.items() for word in (f"--{role}", own.reference)]
        return shlex.join(["pacgym", "replay", path, *flags, *["--tail"] * tail])
    given = ", ".join(f"{role}=your_{role}" for role in code) + ", tail=True" * tail
    return f"pacgym.replay({path!r}, {given})  # The command pacgym replay needs a name in a file."


def _title(header: Record) -> str:
    return (
        f"{header['attack']} on {header['population']}, at {header['settings']['samples']:,} "
        f"samples: {'failed' if header.get('error') == 'completeness' else 'won'} "
        f"{header['count']:,} of {header['trials']:,} trials"
    ) + (f", and {header['tail']} by its tail" if header.get("tail") else "")


def _opened(path: Path) -> tuple[Record, dict[str, Any]]:
    """The header and the arrays."""
    arrays = store.read_archive(path, "witness")
    with store.reading(path, "witness"):
        header = store.from_json(str(arrays["header"]), path, "witness")
        return header, migration.witness(header, arrays)


def load_picture(path: Path) -> tuple[Picture, str]:
    """The stored lie against the truth, and a title. It needs neither the game nor any code."""
    header, arrays = _opened(path)
    with store.reading(path, "witness"):
        (cell, value), claim = header["axes"], arrays.get("picture.claim")
        truth, chosen = arrays["picture.truth"], arrays.get("picture.chosen")
        return Picture(truth, claim, cell, value, header["lie"], chosen), _title(header)


@dataclass(frozen=True)
class Witness:
    candidate: Candidate
    count: int
    trials: int
    error: str
    """Which of the two errors the count is of."""
    changes: list[str]
    """How what is about to be replayed differs from what was stored."""


def load(path: Path, offered: Mapping[str, object], table: object = None) -> Witness:
    """Users' code is imported only if it is `offered`, never on the file's own word."""
    if path.is_dir():
        path /= next((name for name in NAMES if (path / name).exists()), NAME)
    header, arrays = _opened(path)
    loading.forget()
    with store.reading(path, "witness"):
        choice = _game(header, offered["game"])
        game, options = find(choice), dict(header["settings"])
        if game.name != header["game"]:
            raise InputError(f"{path} is a witness of {header['game']}, not {game.name}")
        for role in ROLES[1:]:
            reference = header["code"].get(role, {}).get("reference") or options.get(role, "")
            if offered[role] is None and (role in header["code"] or is_user_code(reference)):
                raise _needs(role, reference)
            if offered[role] is not None and role != "prover":
                options[role] = offered[role]
        dropped = []
        if options["threshold"] is not None and not _same_verifier(header, options["verifier"]):
            dropped = [f"The old verifier's threshold, {options['threshold']}, is not used."]
            options["threshold"] = None
        name = str(header["population"])
        stored = frozen.part("population.", arrays)
        mixed = name == RANDOM and not stored
        population = RANDOM if mixed else game.population.from_arrays(name, stored)
        (settings,) = split(options | {"population": population}, game.settings)
        trials = limits.whole(f"{path}: its trials", header["trials"], 0, limits.TRIALS)
        count = limits.whole(f"{path}: its count", header["count"], 0, trials)

    setup = replace(prepare(game, settings), origin=origin(choice), notes=())
    target = Target(setup, setup.populations[0])
    own = None if offered["prover"] is None else UserCode(offered["prover"])
    prover = own and user_prover(own, target)
    with store.reading(path, "witness"):
        candidate = (
            Candidate(own.name, target, prover)
            if own and prover
            else _stored(target, header, arrays)
        )
        changes = _changes(header, candidate) + dropped
        return Witness(candidate, count, trials, header.get("error", "soundness"), changes)


def _needs(role: str, reference: str) -> InputError:
    return InputError(
        f"this witness needs your own {role}, which is run only if you name it: "
        f"add --{role} {shlex.quote(reference)}"
    )


def _game(header: Record, offered: object) -> GameChoice:
    """A user's game is known by its name only once they have registered it."""
    name = str(header["game"])
    if offered is not None:
        return cast(GameChoice, offered)
    if name in names() and not (name in BUILT_IN_GAMES and "game" in header["code"]):
        return name
    raise _needs("game", header["code"].get("game", {}).get("reference", "file.py:NAME"))


def _stored(target: Target, header: Record, arrays: Mapping[str, Floats]) -> Candidate:
    attack, recipe = str(header["attack"]), header.get("recipe") and Recipe(*header["recipe"])
    found = [Candidate(attack, target, p) for p in frozen.thaw(target, attack, arrays, recipe)]
    if len(found) > 1:
        seed = header["seed"]
        found = [c for c in found if picture(c, stream(seed, "description")).words == header["lie"]]
    if len(found) != 1:
        raise InputError(
            f"the witness does not hold the prover that {attack} sent, and it cannot be made "
            "again: name it with --prover"
        )
    return found[0]


def _same_code(stored: Record, now: UserCode) -> bool:
    """A file that has only moved is the same."""
    called = (each.rpartition(":")[2] for each in (stored["reference"], now.reference))
    same = len({*called}) == 1 and stored["sha256"] == now.digest
    return same and stored.get("imports", now.imports) == now.imports


def _same_verifier(header: Record, choice: object) -> bool:
    if (stored := header["code"].get("verifier")) and is_user_code(choice):
        return _same_code(stored, UserCode(choice))
    return choice == header["settings"]["verifier"]


def _changes(header: Record, candidate: Candidate) -> list[str]:
    setup, found = candidate.target.setup, []
    code, options = _code(setup, candidate.prover), setup.record()
    for role in ROLES:
        stored, now = header["code"].get(role), code.get(role)
        if stored and now:
            same = _same_code(stored, now)
        else:
            same = role == "game" or not (stored or now)
            same = same and header["settings"].get(role) == options.get(role)
        found += [] if same else [f"The {role} has changed since the witness was made."]
    return found
