"""A witness: the population, prover and settings of a violation, in one file."""

import io
import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

from pacgym import limits
from pacgym.agents.policy import settled, user_prover
from pacgym.agents.search.candidates import Candidate, Recipe
from pacgym.agents.search.target import Target
from pacgym.arrays import Array, Floats, Json, Record, Rng
from pacgym.core import hardened
from pacgym.core.configure import is_generated, prepare
from pacgym.core.game import BUILT_IN_GAMES, Game
from pacgym.core.lies import Columns, Curve, LieSpace, Picture
from pacgym.core.registry import GameChoice, find, names, origin
from pacgym.core.usercode import ROLES, UserCode, is_user_code
from pacgym.envs.render import as_image
from pacgym.errors import InputError, reading
from pacgym.lab import formatting
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import picture
from pacgym.lab.records import part, prefixed, without
from pacgym.lab.results import Rate
from pacgym.lab.storage import store
from pacgym.lab.storage.spreadsheet import write_columns
from pacgym.lab.witnesses import frozen, migration, origins
from pacgym.lies.chosen import lie_space
from pacgym.options import as_list, from_keywords
from pacgym.populations.base import Population
from pacgym.populations.mixture import RANDOM, Mixture
from pacgym.populations.withheld import Withheld

NAME, BEST_LIE = "witness.npz", "best_lie.npz"
COMPLETENESS, LARGEST_HARM = "completeness.npz", "largest_harm.npz"
NAMES = (NAME, COMPLETENESS, BEST_LIE, LARGEST_HARM)
"""The witnesses that a folder may hold. The folder stands for the first that it has."""


def save(
    folder: Path, candidate: Candidate, measured: Rate, seed: int, name: str = NAME
) -> tuple[str, list[str]]:
    """Write the witness, its picture and any CSV of it.

    It returns the command that replays it, and the files that hold rows of the user's table.
    """
    candidate = replace(candidate, prover=settled(candidate.prover))
    setup, population = candidate.target.setup, candidate.target.population
    prover = frozen.freeze(candidate)
    arrays = prefixed("population.", population.arrays()) | prover
    shown = picture(candidate, stream(seed, "description"))
    for key in ("truth", "claim", "chosen"):
        if (drawn := getattr(shown, key)) is not None:
            arrays[f"picture.{key}"] = drawn
    if (stated := setup.game.rate) and name != COMPLETENESS:
        curve = stated.curve(setup, population, candidate.prover, stream(seed, "curve"))
        shown = replace(shown, curve=curve)
        arrays |= prefixed("curve.", curve._asdict() if curve else {})
    header = {
        "format": store.FORMAT,
        "game": setup.game.name,
        "settings": setup.record(),
        "seed": seed,
        "versions": store.versions(),
        "population": population.name,
        "attack": candidate.attack,
        "lie": shown.words,
        "axes": [shown.cell, shown.value],
        "error": "completeness" if name == COMPLETENESS else "soundness",
        "count": measured.count,
        "trials": measured.trials,
        "tail": formatting.tail_rate(asdict(measured)),
        "aim": setup.settings.epsilon,
        "recipe": None if prover else candidate.recipe,
        **origins.describe(setup, population, candidate.prover),
    }
    written = [path := folder / name]
    store.write_archive(path, {"header": store.to_json(header), **arrays})
    with store.best_effort(f"the picture of {path}"):
        _write_picture(path.with_suffix(".png"), shown, _title(header))
    with store.best_effort(f"the CSV file of {path}"):
        if name != COMPLETENESS and (columns := _columns(candidate, stream(seed, "description"))):
            write_columns(table := path.with_suffix(".csv"), columns)
            written.append(table)
    private = [] if is_generated(setup.game, setup.settings.population) else written
    return origins.command(path, header, setup, candidate.prover), [*map(str, private)]


def _write_picture(path: Path, shown: Picture, title: str) -> None:
    from matplotlib.image import imsave

    image = io.BytesIO()
    imsave(image, as_image(shown, title), format="png")
    store.write(path, image.getvalue())


def _columns(candidate: Candidate, rng: Rng) -> Columns:
    """What the prover sends in one trial, if the game can show that as a table."""
    setup = candidate.target.setup.trusting()
    population = candidate.target.population
    if setup.game.lies is None or setup.game.lies.table is LieSpace.table:
        return ()
    result = next(Target(setup, population).fresh(candidate.prover, 1, rng))
    if isinstance(population, Mixture) and result.prompt.known is not None:
        population = result.prompt.known[0]
    return lie_space(setup.plain, population).table(result.message)


def _title(header: Record) -> str:
    return (
        f"{header['attack']} on {header['population']}, at {header['settings']['samples']:,} "
        f"samples: {'failed' if header.get('error') == 'completeness' else 'won'} "
        f"{header['count']:,} of {header['trials']:,} trials"
    ) + (f", and {header['tail']} by its tail" if header.get("tail") else "")


def _opened(path: Path) -> tuple[Record, dict[str, Array]]:
    """The header and the arrays."""
    header, arrays = store.read_with_header(path, "witness")
    with reading(path, "witness"):
        return header, migration.witness(header, arrays)


def load_picture(path: Path) -> tuple[Picture, str]:
    """The stored lie against the truth, and a title. It needs neither the game nor any code."""
    header, arrays = _opened(path)
    with reading(path, "witness"):
        (cell, value) = header["axes"]
        claim = arrays.get("picture.claim")
        truth = arrays["picture.truth"]
        chosen = arrays.get("picture.chosen")
        parts: Json = {name: array[()] for name, array in part("curve.", arrays).items()}
        curve = Curve(**parts) if parts else None
        return Picture(truth, claim, cell, value, header["lie"], chosen, curve), _title(header)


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
    """Users' code is imported only if it is `offered`, never on the file's own word.

    `table` is where the user's table is now, should their code ask for columns that are not stored.
    """
    if path.is_dir():
        path /= next((name for name in NAMES if (path / name).exists()), NAME)
    header, arrays = _opened(path)
    with reading(path, "witness"):
        game = find(choice := _game(header, offered["game"]))
        if game.name != header["game"]:
            raise InputError(f"{path} is a witness of {header['game']}, not {game.name}")
        stored = header["settings"]
        stored["verifier"] = store.with_texts(stored["verifier"], partial(_located, game, path))
        options = _with_code(header, offered)
        dropped = []
        if (threshold := options["threshold"]) is not None:
            verifier = options["verifier"]
            code = UserCode(verifier) if is_user_code(verifier) else None
            if not origins.same(header, "verifier", code, verifier):
                dropped = [f"The old verifier's threshold, {threshold}, is not used."]
                options["threshold"] = None
        name = str(header["population"])
        parts = part("population.", arrays)
        mixed = name == RANDOM and not parts
        population = RANDOM if mixed else game.population.from_arrays(name, parts)
        settings = from_keywords(game.settings, options | {"population": population})
        trials = limits.whole(f"{path}: its trials", header["trials"], 0, limits.TRIALS)
        count = limits.whole(f"{path}: its count", header["count"], 0, trials)
        if isinstance(population, Population) and (source := header.get("table")):
            # These settings hold the population, which must not in turn hold itself.
            bare = replace(settings, population=None)
            population.withheld = Withheld(
                partial(origins.read_again, path, source, table, game, bare, parts)
            )
            if table is not None:
                population.withheld.frame()
        elif table is not None:
            raise InputError(f"--population does not apply: {path} holds all that its replay needs")

    setup = replace(prepare(game, settings), origin=origin(choice))
    target = Target(setup, setup.populations[0])
    own = None if offered["prover"] is None else UserCode(offered["prover"])
    named = own and Candidate(own.name, target, user_prover(own, target))
    with reading(path, "witness"):
        candidate = named or _stored(target, header, arrays)
        changes = origins.changes(header, setup, candidate.prover) + dropped
        return Witness(candidate, count, trials, header.get("error", "soundness"), changes)


def _with_code(header: Record, offered: Mapping[str, object]) -> Json:
    """The stored settings, with the code that is offered. All that they name must be."""
    options = dict(header["settings"])
    for role in ROLES[1:]:
        stated = options.get(role) or header["code"].get(role, {}).get("reference", "")
        references = [*map(str, as_list(stated))]
        if offered[role] is not None:
            options[role] = offered[role]
        elif role in header["code"] or any(map(is_user_code, references)):
            raise _needs(role, *references)
    return without(options, "prover")


def _located(game: Game, witness: Path, key: str, verifier: str) -> str:
    """The stored verifier. A hardened one is named by where its folder is now."""
    if game.hardened is None or verifier in (spec.name for spec in game.verifiers):
        return verifier
    folder = hardened.folder_of(game, origins.located(verifier, witness))
    return hardened.name_of(game, folder) if folder else verifier


def _needs(role: str, *references: str) -> InputError:
    return InputError(
        f"this witness needs your own {role}, which is run only if you name it: "
        f"add --{role} {shlex.join(references)}"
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
    attack = str(header["attack"])
    recipe = header.get("recipe") and Recipe(*header["recipe"])
    aimed = target
    if (aim := header.get("aim")) not in (None, target.setup.settings.epsilon):
        aimed = Target(target.setup.aimed_at(aim), target.population)
    found = [Candidate(attack, target, p) for p in frozen.restore(aimed, attack, arrays, recipe)]
    if len(found) > 1:
        seed = header["seed"]
        found = [c for c in found if picture(c, stream(seed, "description")).words == header["lie"]]
    if len(found) != 1:
        raise InputError(
            f"the witness does not hold the prover that {attack} sent, and it cannot be made "
            "again: name it with --prover"
        )
    return found[0]
