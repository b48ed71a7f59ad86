"""What a run's folder records of its options, so that only the same run is resumed in it."""

import contextlib
import hashlib
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pacgym.agents.ppo.options import Hyperparameters
from pacgym.core.configure import idle
from pacgym.core.settings import TABLE_OPTIONS, THREATS, Settings
from pacgym.core.setup import Setup
from pacgym.core.usercode import UserCode
from pacgym.errors import InputError
from pacgym.lab.progress import Progress
from pacgym.lab.storage import checkpoint, store, witness
from pacgym.lab.storage.output import Output, replacing
from pacgym.lab.storage.store import Record
from pacgym.options import PathChoice
from pacgym.paths import relative
from pacgym.populations.records import Records
from pacgym.tables.source import is_text

if TYPE_CHECKING:
    from pacgym.agents.ppo.learner import Learner

SETTINGS = "settings.json"
RESULT = "result.json"
_KIND = "run's settings file"


@contextlib.contextmanager
def opened(
    out: PathChoice | None, stem: str, resume: bool, saved: str, bars: Progress
) -> Iterator[tuple[Output, Record | None]]:
    """A run's folder, and its settings if it is resumed. `saved` is the name of its checkpoint."""
    if resume and out is None:
        raise InputError("--resume needs the run's folder: give --out")
    with Output(out, stem, resumed_by=SETTINGS) as output:
        # A run that was stopped before it wrote its settings starts again.
        if out is None or not (output.folder / SETTINGS).exists():
            if resume:
                bars.note(f"There is no run to resume in {out}, so one is started.")
            yield output, None
            return
        if not resume:
            raise InputError(f"{out} holds a run: go on with --resume, or choose another --out")
        if (output.folder / RESULT).exists() and not (output.folder / saved).exists():
            raise InputError(f"{out} holds a result but no {saved}: choose another --out")
        yield output, store.read_json(output.folder / SETTINGS, _KIND)


def advise(folder: Path, resuming: bool, bars: Progress) -> None:
    quoted = shlex.quote(str(folder))
    bars.note(
        f"{'Going on in' if resuming else 'Writing a new run to'} {folder}; watch with: "
        f"tensorboard --logdir {quoted}\nIf it stops, run this again with: --resume --out {quoted}"
    )


def new_result(folder: Path) -> contextlib.AbstractContextManager[None]:
    """An earlier result and its witnesses stay until this block has ended without an error."""
    forms = (".npz", ".png", ".csv")
    return replacing((folder / name).with_suffix(form) for name in witness.NAMES for form in forms)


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


def resume(
    folder: Path, record: Record, learner: "Learner", setup: Setup
) -> list[dict[str, float]]:
    """Bring the learner to where the run stopped, and give the curves so far."""
    if not (path := folder / checkpoint.NAME).exists():
        return []
    state = checkpoint.load(folder)
    with store.reading(path, "checkpoint"):
        require_same(state, record, setup, path)
        learner.restore(state["learner"])
        return state["metrics"]


def require_same(stored: Record, record: Record, setup: Setup, path: Path) -> None:
    """`stored` is what the file at `path` says of its run."""
    with store.reading(path, _KIND):
        changes = _changes(stored, record, setup)
    if changes:
        whose = "its" if path.name == SETTINGS else "its checkpoint is of another run, whose"
        raise InputError(f"cannot resume {path.parent}: {whose} {'; its '.join(changes)}")


def _rearranged(setup: Setup) -> bool:
    """Whether format 1 may have held this very population in other arrays.

    It sorted rows of several columns, and also missing values and ordered categories.
    """
    if issubclass(setup.game.population, Records):
        return True
    settings, source = setup.settings, setup.settings.population
    typed = not (isinstance(source, str | os.PathLike) and is_text(Path(source)))
    return settings.x is not None and (typed or settings.missing == "category")


def _changes(stored: Record, record: Record, setup: Setup) -> list[str]:
    # A run that does not record an option had its default.
    usual = Hyperparameters().hyperparameters() | {n: getattr(Settings, n) for n in THREATS}
    old, new = (usual | each["settings"] | each.get("ppo", {}) | each for each in (stored, record))
    # Files may have moved: "populations" and "code" compare what they hold.
    skipped = {"settings", "ppo", "population", "format", *idle(setup)}
    if old["format"] == 1 and old["populations"] != new["populations"] and _rearranged(setup):
        # The hash tells nothing, so the file's name and options decide.
        skipped ^= {"population", "populations"}
        skipped -= set(TABLE_OPTIONS if Path(new["population"] or "").suffix else ())
    for each in (old, new):
        each |= {role: str(each.get(role)).rpartition(":")[2] for role in new["code"]}
        each["population"] = each["population"] and Path(each["population"]).name
        if "verifier" not in new["code"]:
            each["verifier"] = relative(each["verifier"])
    compared = [name for name in new if name in old and name not in skipped]
    phrases = {
        "populations": "populations differ",
        "code": f"{' or '.join(new['code']) or 'code'} has been edited since",
    }
    return [
        phrases.get(name) or f"{name} was {old[name]!r}, not {new[name]!r}"
        for name in compared
        if old[name] != new[name]
    ]
