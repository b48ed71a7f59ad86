"""A witness: the population, prover and settings of a violation, in one file."""

import io
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pacgym.agents.attacks.base import Candidate
from pacgym.agents.attacks.ppo import learned
from pacgym.agents.attacks.registry import attacks
from pacgym.agents.search.target import Target
from pacgym.arrays import Rng
from pacgym.core.lies import Picture
from pacgym.core.registry import find
from pacgym.core.roles import FixedProver, Prover
from pacgym.core.setup import Setup, prepare
from pacgym.core.usercode import UserCode, UserProver, is_user_code
from pacgym.envs.render import as_image
from pacgym.errors import InputError
from pacgym.lab.measure.tally import picture
from pacgym.lab.results import Soundness
from pacgym.lab.storage import store
from pacgym.options import split

NAME = "witness.npz"


def _source(code: UserCode) -> dict[str, str | None]:
    return {"reference": code.reference, "sha256": code.digest}


def save(folder: Path, candidate: Candidate, measured: Soundness, seed: int, rng: Rng) -> str:
    """Write the witness and its picture, and return the command that replays it."""
    from matplotlib.image import imsave

    setup, population, prover = (
        candidate.target.setup,
        candidate.target.population,
        candidate.prover,
    )
    arrays = {f"population.{name}": array for name, array in population.arrays().items()}
    if isinstance(prover, FixedProver):
        arrays |= {f"message.{name}": array for name, array in prover.message.arrays().items()}
    arrays |= {f"network.{name}": array for name, array in getattr(prover, "weights", {}).items()}
    arrays |= {f"script.{name}": array for name, array in getattr(prover, "arrays", dict)().items()}
    code = setup.user_code | ({"prover": prover.code} if isinstance(prover, UserProver) else {})
    shown = picture(candidate, rng)
    drawn: dict[str, Any] = {"truth": shown.truth, "claim": shown.claim, "chosen": shown.chosen}
    arrays |= {f"picture.{name}": array for name, array in drawn.items() if array is not None}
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
        "count": measured.count,
        "trials": measured.trials,
        "code": {role: _source(source) for role, source in code.items()},
    }
    store.write_archive(folder / NAME, {"header": store.to_json(header), **arrays})
    image = io.BytesIO()
    imsave(image, as_image(shown, _title(header)), format="png")
    store.write(folder / "witness.png", image.getvalue())
    flags = [word for role, own in code.items() for word in (f"--{role}", own.reference)]
    return shlex.join(["pacgym", "replay", str((folder / NAME).resolve()), *flags])


def _title(header: dict[str, Any]) -> str:
    return (
        f"{header['attack']} on {header['population']}, at {header['settings']['samples']:,} "
        f"samples: won {header['count']:,} of {header['trials']:,} trials"
    )


def _opened(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The header and the arrays."""
    arrays = store.read_archive(path, "witness")
    with store.reading(path, "witness"):
        return store.from_json(str(arrays["header"]), path, "witness"), arrays


def load_picture(path: Path) -> tuple[Picture, str]:
    """The stored lie against the truth, and a title. It needs neither the game nor any code."""
    header, arrays = _opened(path)
    with store.reading(path, "witness"):
        (cell, value), claim = header["axes"], arrays.get("picture.claim")
        truth, chosen = arrays["picture.truth"], arrays.get("picture.chosen")
        return Picture(truth, claim, cell, value, header["lie"], chosen), _title(header)


@dataclass(frozen=True)
class Witness:
    setup: Setup
    candidate: Candidate
    count: int
    trials: int
    changes: list[str]
    """How what is about to be replayed differs from what was stored."""


def load(path: Path, offered: dict[str, Any]) -> Witness:
    """Users' code is imported only if it is `offered`, never on the file's own word."""
    if path.is_dir():
        path /= NAME
    header, arrays = _opened(path)

    def part(prefix: str) -> dict[str, Any]:
        names = [name for name in arrays if name.startswith(prefix)]
        return {name.removeprefix(prefix): arrays[name] for name in names}

    with store.reading(path, "witness"):
        game, options = find(header["game"]), dict(header["settings"])
        stored = {role: _identity(source) for role, source in header["code"].items()}
        for role, choice in offered.items():
            reference = header["code"].get(role, {}).get("reference") or options.get(role, "")
            if choice is None and (role in stored or is_user_code(reference)):
                raise InputError(
                    f"this witness needs your own {role}, which is run only if you name it: "
                    f"add --{role} {shlex.quote(reference)}"
                )
            if choice is not None and role != "prover":
                options[role] = choice
        if options["verifier"] != header["settings"]["verifier"]:
            options["threshold"] = None
        population = game.population(header["population"], **part("population."))  # type: ignore[call-arg]
        (settings,) = split(options | {"population": population}, game.settings)
        name, count, trials = str(header["attack"]), int(header["count"]), int(header["trials"])

    setup = prepare(game, settings)
    target = Target(setup, population)
    own = None if offered["prover"] is None else UserCode(offered["prover"])
    frozen: Prover
    if own:
        frozen, name = UserProver(own, game.message), own.name
    elif message := part("message."):
        frozen = FixedProver(game.message.read(message, setup.settings, 1))
    else:
        with store.reading(path, "witness"):
            frozen = (
                learned(part("network."), target)
                if part("network.")
                else _named(name, target, part("script."))
            )

    code = setup.user_code | ({"prover": own} if own else {})
    now = {role: _identity(_source(each)) for role, each in code.items()}
    changes = [
        f"The {role} has changed since the witness was made."
        for role in offered
        if stored.get(role, header["settings"].get(role)) != now.get(role, setup.record().get(role))
    ]
    return Witness(setup, Candidate(name, target, frozen), count, trials, changes)


def _identity(source: dict[str, Any]) -> object:
    """The function's name and its file's content: a file that has only moved is the same."""
    return source["reference"].rpartition(":")[2], source["sha256"]


def _named(name: str, target: Target, arrays: dict[str, Any]) -> Prover:
    """A built-in prover that is not one fixed message. Most have nothing to store but a name."""
    for script in target.setup.game.scripts:
        if script.name == name and script.revive:
            return script.revive(**arrays)
    found = attacks(target.setup.game)[name].run([target], 0, np.random.default_rng(0))
    return next(iter(found)).prover
