"""A sweep's cells as rows: for a spreadsheet, and for TensorBoard's hparams view."""

import shutil
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from pacgym.arrays import Json, Record
from pacgym.errors import explained
from pacgym.lab import formatting
from pacgym.lab.records import without
from pacgym.lab.results import Cell
from pacgym.lab.storage.spreadsheet import write_rows
from pacgym.lab.training.curves import Curves
from pacgym.options import spelt

COMMANDS = {"audit": "audit", "frontier": "frontier", "training": "train"}
"""The command that gives each kind of result."""
_MEASURED = (
    "verdict",
    "count",
    "trials",
    "rate",
    "low",
    "high",
    "proven_bound",
    "population",
    "reason",
)
_LAST = ("warnings", "error")
_TAIL = ("method", "log10_rate", "log10_low", "log10_high")
_LARGEST = ("excess_loss", "rate", "low", "high", "population", "witness")
_FRONTIER = (
    "floor",
    "floor_kind",
    "breaking_point",
    "low",
    "high",
    "limited_by",
    "proven_budget",
    "learn_alone",
    "learn_alone_proven",
)


def _picked(record: Record | None, names: Sequence[str], prefix: str = "") -> Json:
    return {prefix + name: spelt(record[name]) for name in names} if record else {}


def figures(result: Record) -> Json:
    """What a cell measured, flat."""
    if result["kind"] == "frontier":
        return _picked(result, _FRONTIER) | {"threshold_used": result["threshold"]}
    found = {f"{name}_used": result["settings"][name] for name in ("samples", "threshold")}
    for error, measured in formatting.judged(result).items():
        found |= _picked({"reason": None, **measured}, _MEASURED, f"{error}_")
        found |= _picked(measured.get("tail"), _TAIL, f"{error}_tail_")
    if result["kind"] == "training":
        found["steps_used"] = result["steps"]
        found |= {f"{name}_rate": result[name]["rate"] for name in ("untrained", "scripted")}
    found |= _picked(result.get("largest_harm"), _LARGEST, "largest_harm_")
    return found | _picked(result["soundness"], ("attack", "witness"))


def write_csv(path: Path, cells: Sequence[Cell]) -> None:
    rows = [
        {"id": cell.id, **cell.options}
        | (figures(cell.result) if cell.result else {"error": cell.error or "not run yet"})
        | _picked(cell.result, ["warnings"])
        for cell in cells
    ]
    names = dict.fromkeys(chain(["id"], *(cell.options for cell in cells), *rows))
    # Without the mark, Excel reads ε and δ in a legacy encoding.
    write_rows(path, [*without(names, *_LAST), *_LAST], rows, "utf-8-sig")


def write_hparams(folder: Path, options: Record, result: Record) -> None:
    numbers = {k: v for k, v in figures(result).items() if isinstance(v, int | float)}
    shutil.rmtree(folder, ignore_errors=True)  # What an earlier sweep left of this cell.
    with explained("write to", folder):
        folder.mkdir(parents=True)
    Curves(folder).hparams(0, options, numbers)
