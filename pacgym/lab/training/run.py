"""The folder of a run of `train` or `harden`. Only the same run is resumed in it."""

import contextlib
import os
import shlex
from collections.abc import Callable
from pathlib import Path

from pacgym.agents.ppo.options import Hyperparameters
from pacgym.arrays import Json
from pacgym.core.configure import idle
from pacgym.core.settings import TABLE_OPTIONS, THREATS, Settings
from pacgym.core.setup import Setup
from pacgym.core.usercode import UserCode
from pacgym.errors import InputError, reading
from pacgym.lab.options import HardenOptions, TrainOptions
from pacgym.lab.progress import Progress
from pacgym.lab.storage import store
from pacgym.lab.storage.output import Output, replacing
from pacgym.lab.storage.spreadsheet import write_rows
from pacgym.lab.training.curves import Curves
from pacgym.lab.witnesses import witness
from pacgym.options import as_list, spelt
from pacgym.paths import relative
from pacgym.populations.records import Records
from pacgym.tables.source import is_text

SETTINGS = "settings.json"
METRICS = "metrics.csv"
_KIND = "run's settings file"


class Run(Output):
    """It holds the settings, the curves, a checkpoint of this name, and in the end a result."""

    def __init__(
        self, options: TrainOptions | HardenOptions, stem: str, checkpoint: str, bars: Progress
    ) -> None:
        if options.resume and options.out is None:
            raise InputError("--resume needs the run's folder: give --out")
        super().__init__(options.out, stem, resumed_by=SETTINGS)
        self._resume = options.resume
        self._checkpoint = checkpoint
        self.bars = bars
        self.rows: list[dict[str, float]] = []
        """The points of the curves."""

    @property
    def has_result(self) -> bool:
        return (self.folder / "result.json").exists()

    def stored(self) -> Json:
        """The settings of the run that is resumed. One that wrote none starts again."""
        folder = self.folder
        if not (folder / SETTINGS).exists():
            return {}
        if not self._resume:
            raise InputError(f"{folder} holds a run: go on with --resume, or choose another --out")
        if self.has_result and not (folder / self._checkpoint).exists():
            raise InputError(
                f"{folder} holds a result but no {self._checkpoint}: choose another --out"
            )
        return store.read_json(folder / SETTINGS, _KIND)

    def begin(
        self,
        setup: Setup,
        record: Json,
        load: Callable[[Path], Json],
        restore: Callable[[Json], None],
    ) -> None:
        """Start the run that `record` describes, or `load` its checkpoint and `restore` that."""
        folder = self.folder
        self.record = record
        if stored := self.stored():
            require_same(stored, record, setup, folder / SETTINGS)
        else:
            store.write_json(folder / SETTINGS, record | {"versions": store.versions()})
        if (path := folder / self._checkpoint).exists():
            with reading(path, "checkpoint"):
                require_same(state := load(folder), record, setup, path)
                restore(state)
                self.rows = list(state["metrics"])
        # This hides whatever a killed run wrote after its last checkpoint.
        self.events = Curves(folder, int(self.rows[-1]["step"]) + 1 if self.rows else 0)
        if not self.rows:
            self.events.lay_out()
        quoted = shlex.quote(str(folder))
        self.bars.note(
            f"{'Going on in' if stored else 'Writing a new run to'} {folder}; watch with: "
            f"tensorboard --logdir {quoted}\n"
            f"If it stops, run this again with: --resume --out {quoted}"
        )

    def log(self, step: int, scalars: dict[str, float]) -> None:
        self.events.scalars(step, scalars)
        self.rows.append({"step": step, **scalars})
        write_rows(self.folder / METRICS, self.rows[-1], self.rows, "utf-8")

    def new_result(self) -> contextlib.AbstractContextManager[None]:
        """An earlier result and its witnesses stay until this block has ended without an error."""
        paths = [self.folder / name for name in witness.NAMES]
        return replacing(p.with_suffix(form) for p in paths for form in (".npz", ".png", ".csv"))


def describe_setup(setup: Setup, seed: int, network: UserCode | None = None) -> Json:
    own = setup.user_code | {"network": network}
    return {
        "format": store.FORMAT,
        "game": setup.game.name,
        "settings": setup.record(),
        "populations": setup.digest,
        "code": {role: code.fingerprint for role, code in own.items() if code},
        "seed": seed,
    }


def require_same(stored: Json, record: Json, setup: Setup, path: Path) -> None:
    """`stored` is what the file at `path` says of its run."""
    with reading(path, _KIND):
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
    settings = setup.settings
    source = setup.settings.population
    typed = not (isinstance(source, str | os.PathLike) and is_text(Path(source)))
    return settings.x is not None and (typed or settings.missing == "category")


def _changes(stored: Json, record: Json, setup: Setup) -> list[str]:
    # A run that does not record an option had its default.
    usual = Hyperparameters().hyperparameters() | {n: getattr(Settings, n) for n in THREATS}
    usual["command"] = "train"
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
            each["verifier"] = spelt([*map(relative, as_list(each["verifier"]))])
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
