"""What a command left in its folder, read back."""

import csv
from dataclasses import asdict
from pathlib import Path

from pacgym.arrays import Json
from pacgym.errors import InputError, reading
from pacgym.lab.results import Cell, Sweep
from pacgym.lab.storage import store
from pacgym.lab.sweeps.cells import load_cell
from pacgym.lab.training.run import METRICS
from pacgym.paths import relative


def result(folder: Path) -> Json:
    """As its command returned it, but for the `folder`, which is where it lies now."""
    folder = Path(relative(folder))  # Pages and comparisons repeat it, and they are stored.
    if not (source := folder / "result.json").is_file():
        raise InputError(
            f"{folder} is no folder with a result.json: name that of a finished training run, "
            "audit, frontier, sweep or benchmark"
        )
    found: Json = store.read_json(source, "result") | {"folder": str(folder)}
    with reading(source, "result"):
        if found["kind"] != "sweep":
            return found
        # A sweep only lists its cells. Each has its result in a file of its own.
        cells = [load_cell(folder, Cell(**each)) for each in found["cells"]]
        return asdict(
            Sweep(study=found["study"], folder=str(folder), cells=cells, ran=found["ran"])
        )


def curves(folder: Path) -> list[Json]:
    """A training run's metrics, in a row for each step at which they were taken."""
    with reading(path := folder / METRICS, "run's curves"):
        rows = csv.DictReader(path.read_text("utf-8-sig").splitlines() if path.exists() else [])
        return [{tag: float(row[tag]) for tag in row if row[tag]} for row in rows]
