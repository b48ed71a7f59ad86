"""A sweep's cells as rows: for a spreadsheet, and for TensorBoard's hparams view."""

import csv
import io
import shutil
from collections.abc import Sequence
from pathlib import Path

from pacgym.lab.results import Cell
from pacgym.lab.storage import store
from pacgym.lab.storage.events import Events
from pacgym.lab.storage.spreadsheet import inert
from pacgym.lab.storage.store import Record

COMMANDS = {"audit": "audit", "frontier": "frontier", "training": "train"}
"""The command that gives each kind of result."""
_MEASURED = ("verdict", "count", "trials", "rate", "low", "high", "proven_bound", "population")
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


def plain(value: object) -> object:
    return " ".join(map(str, value)) if isinstance(value, list) else value


def figures(result: Record) -> dict[str, object]:
    """What a cell measured, flat."""
    if result["kind"] == "frontier":
        found = {name: plain(result[name]) for name in _FRONTIER}
        return found | {"threshold_used": result["threshold"]}
    found = {"samples_used": result["settings"]["samples"]}
    found["threshold_used"] = result["settings"]["threshold"]
    for error in ("soundness", "completeness"):
        found |= {f"{error}_{name}": result[error][name] for name in _MEASURED}
        found[f"{error}_reason"] = result[error].get("reason")  # Older results have none.
        if tail := result[error].get("tail"):
            found |= {f"{error}_tail_{name}": tail[name] for name in _TAIL}
    if result["kind"] == "training":
        found["steps_used"] = result["steps"]
        found |= {f"{name}_rate": result[name]["rate"] for name in ("untrained", "scripted")}
    if largest := result.get("largest_harm"):
        found |= {f"largest_harm_{name}": largest[name] for name in _LARGEST}
    return found | {name: result["soundness"][name] for name in ("attack", "witness")}


def write_csv(path: Path, cells: Sequence[Cell]) -> None:
    options = [{name: plain(value) for name, value in cell.options.items()} for cell in cells]
    measured = [figures(cell.result) if cell.result else {} for cell in cells]
    columns = dict.fromkeys(name for row in options + measured for name in row)
    text = io.StringIO()
    table = csv.DictWriter(text, ["id", *columns, "warnings", "error"])
    table.writeheader()
    for cell, given, found in zip(cells, options, measured, strict=True):
        error = None if cell.result else cell.error or "not run yet"
        notes = {"warnings": plain((cell.result or {}).get("warnings")), "error": error}
        row = {"id": cell.id} | given | found | notes
        table.writerow({name: inert(value) for name, value in row.items()})
    # Without the mark, Excel reads ε and δ in a legacy encoding.
    store.write(path, text.getvalue().encode("utf-8-sig"))


def write_hparams(folder: Path, options: Record, result: Record) -> None:
    numbers = {k: v for k, v in figures(result).items() if isinstance(v, int | float)}
    shutil.rmtree(folder, ignore_errors=True)  # What an earlier sweep left of this cell.
    with store.explained("write to", folder):
        folder.mkdir(parents=True)
    Events(folder).hparams(0, {name: plain(value) for name, value in options.items()}, numbers)
