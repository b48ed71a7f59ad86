"""What a run's folder records of its options, so that only the same run is resumed in it."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from pacgym.agents.ppo.options import Hyperparameters
from pacgym.core.settings import THREATS, Settings
from pacgym.core.setup import Setup
from pacgym.core.usercode import UserCode
from pacgym.errors import InputError
from pacgym.lab.storage import checkpoint, store
from pacgym.lab.storage.store import Record

if TYPE_CHECKING:
    from pacgym.agents.ppo.learner import Learner

SETTINGS = "settings.json"


def describe(setup: Setup, seed: int, steps: int, ppo: Hyperparameters) -> dict[str, object]:
    record = describe_setup(setup, seed, {"network": ppo.code} if ppo.code else {})
    return record | {"steps": steps, "ppo": ppo.hyperparameters()}


def describe_setup(
    setup: Setup, seed: int, code: dict[str, UserCode] | None = None
) -> dict[str, object]:
    arrays = (array for each in setup.populations for array in each.arrays().values())
    own = setup.user_code | (code or {})
    return {
        "format": store.FORMAT,
        "game": setup.game.name,
        "settings": setup.record(),
        "populations": hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest(),
        "code": {role: code.fingerprint for role, code in own.items()},
        "seed": seed,
    }


def start(folder: Path, record: Record) -> list[dict[str, float]]:
    """Begin a run, and give its curves, which are empty."""
    store.write_json(folder / SETTINGS, {**record, "versions": store.versions()})
    return []


def resume(folder: Path, record: Record, learner: "Learner") -> list[dict[str, float]]:
    """Bring the learner to where the run stopped, and give the curves so far."""
    path = folder / SETTINGS
    with store.reading(path, "run's settings file"):
        require_same(store.read_json(path, "run's settings file"), record, f"{folder}: its")
    if not (path := folder / checkpoint.NAME).exists():
        return []
    state = checkpoint.load(folder)
    with store.reading(path, "checkpoint"):
        require_same(state, record, f"{folder}: its checkpoint is of another run, whose")
        learner.restore(state["learner"])
        return state["metrics"]


def require_same(stored: Record, record: Record, whose: str) -> None:
    # A run that does not record an option had its default.
    usual = Hyperparameters().hyperparameters() | {n: getattr(Settings, n) for n in THREATS}
    old, new = (usual | each["settings"] | each.get("ppo", {}) | each for each in (stored, record))
    # A table may have moved: its content is what "populations" compares.
    compared = [
        name
        for name in new
        if name in old and name not in ("settings", "ppo", "population", "format")
    ]
    phrases = {
        "populations": "populations differ",
        "code": f"{' or '.join(new['code']) or 'code'} has been edited since",
    }
    changes = [
        phrases.get(name) or f"{name} was {old[name]!r}, not {new[name]!r}"
        for name in compared
        if old[name] != new[name]
    ]
    if changes:
        raise InputError(f"cannot resume {whose} {'; its '.join(changes)}")
