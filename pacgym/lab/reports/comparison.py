"""Results side by side, with those that differ only in their seed in one group."""

import csv
import json
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pacgym.errors import InputError
from pacgym.lab import formatting
from pacgym.lab.bench import scores
from pacgym.lab.results import Cell
from pacgym.lab.storage import store
from pacgym.lab.storage.store import Record
from pacgym.lab.sweeps.export import COMMANDS, figures, plain
from pacgym.lab.sweeps.sweep import load_cell
from pacgym.lab.training.run import SETTINGS

_NO_OPTIONS = ("format", "versions", "seed", "settings", "populations", "code")


@dataclass(frozen=True, kw_only=True)
class Run:
    """One training run, audit or frontier."""

    name: str
    """Its folder, and then its cell if that is a sweep's."""
    seed: int
    figures: dict[str, Any]
    """What it measured, by the names of a sweep's CSV."""


@dataclass(frozen=True)
class Spread:
    """One figure across seeds. Each seed has a prover of its own, so this is no interval."""

    mean: float
    least: float
    most: float


@dataclass(frozen=True, kw_only=True)
class Group:
    label: str
    """The options that tell it from the other groups."""
    options: dict[str, Any]
    runs: list[Run]
    spread: Spread | None
    """Of the win rate, or of a frontier's breaking point. None if a run lacks it."""
    steps: list[int]
    curve: list[Spread]
    """The frozen network's win rate at each of `steps`, if all runs have their curves."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The result of `compare`."""

    format: int = store.FORMAT
    kind: str = "comparison"
    shared: dict[str, Any]
    """The options that all groups have."""
    groups: list[Group]
    benchmarks: list[dict[str, Any]] = field(default_factory=list)
    """The scores of each benchmark at each of its budgets, with a `label` and a `folder`."""
    warnings: list[str]
    folder: str | None = None
    versions: dict[str, str] = field(default_factory=store.versions)


@dataclass(frozen=True)
class Found:
    run: Run
    options: dict[str, Any]
    alike: object
    """What else two runs must share to be seeds of one experiment."""
    curve: dict[int, float]


def found_in(folder: Path, result: Record, warnings: list[str]) -> Iterator[Found]:
    with store.reading(folder / "result.json", "result"):
        if result["kind"] == "sweep":
            listed = (Cell(c["id"], c["options"], error=c["error"]) for c in result["cells"])
            cells = [load_cell(folder, cell) for cell in listed]
            if missing := sum(cell.result is None for cell in cells):
                warnings.append(f"{folder}: {missing:,} of {len(cells):,} cells have no result.")
            yield from (of_cell(folder, cell, cell.result) for cell in cells if cell.result)
        elif result["kind"] not in COMMANDS:
            raise InputError(f"{folder} holds a {result['kind']}, which cannot be compared")
        elif result.get("interrupted"):
            warnings.append(f"{folder} is left out, since it was interrupted.")
        else:
            yield _found(str(folder), result, folder, {})


def of_cell(folder: Path, cell: Cell, result: Record) -> Found:
    return _found(f"{folder}: {cell.id}", result, folder / "runs" / cell.id, cell.options)


def _found(name: str, result: Record, folder: Path, given: Record) -> Found:
    options = {"command": COMMANDS[result["kind"]], "game": result["game"], **result["settings"]}
    if result["calibrated"]:  # Each seed then has a threshold of its own.
        options |= {"threshold": None, "calibrate": True}
    # An audit does not record which provers it was given, only which attacks ran.
    alike: object = None
    if result["kind"] == "audit" and not given:
        alike = sorted(each["name"] for each in result["attacks"])
    curve = {}
    if result["kind"] == "training" and (folder / SETTINGS).exists():
        own = store.read_json(folder / SETTINGS, "run's settings file")
        alike = own["populations"], own.get("code", {})
        for key in (key for key in own if key not in _NO_OPTIONS):
            options |= own[key] if isinstance(own[key], dict) else {key: own[key]}
    if result["kind"] == "training" and (path := folder / "metrics.csv").exists():
        with store.reading(path, "run's curves"):
            rows = csv.DictReader(store.read_bytes(path).decode("utf-8-sig").splitlines())
            curve = {int(float(row["step"])): float(row["attack/win_rate"]) for row in rows}
    options |= {key: value for key, value in given.items() if key not in ("seed", "samples")}
    run = Run(name=name, seed=result["seed"], figures=figures(dict(result)))
    return Found(run, {k: v for k, v in options.items() if v is not None}, alike, curve)


def _spread(values: Sequence[float]) -> Spread:
    return Spread(statistics.fmean(values), min(values), max(values))


def _best_estimate(found: Record, name: str) -> Any:
    by_tail = found.get("soundness_tail_log10_rate")
    return found[name] if by_tail is None else 10**by_tail


def grouped(found: Sequence[Found], warnings: list[str]) -> Comparison:
    """A seed that comes again begins another group, so that no run is counted twice in a mean."""
    groups: dict[tuple[str, int], dict[int, Found]] = {}
    for each in found:
        key, repeat = json.dumps([each.options, each.alike], sort_keys=True), 0
        while each.run.seed in groups.setdefault((key, repeat), {}):
            repeat += 1
        groups[key, repeat][each.run.seed] = each
    members = [[seeds[seed] for seed in sorted(seeds)] for seeds in groups.values()]
    shared = {
        name: value
        for first in found[:1]
        for name, value in first.options.items()
        if all(each.options.get(name) == value for each in found)
    }
    labels = [
        listed({k: v for k, v in first.options.items() if k not in shared}) for first, *_ in members
    ]
    made = []
    for label, runs in zip(labels, members, strict=True):
        if labels.count(label) > 1:
            label = ", ".join(filter(None, [label, runs[0].run.name]))
        main = "breaking_point" if runs[0].options["command"] == "frontier" else "soundness_rate"
        values = [_best_estimate(each.run.figures, main) for each in runs]
        steps = sorted(set.intersection(*(set(each.curve) for each in runs)))
        made.append(
            Group(
                label=label or runs[0].options["game"],
                options=runs[0].options,
                runs=[each.run for each in runs],
                spread=None if None in values else _spread(values),
                steps=steps,
                curve=[_spread([each.curve[step] for each in runs]) for step in steps],
            )
        )
    return Comparison(shared=shared, groups=made, warnings=warnings)


def note(comparison: Record) -> list[str]:
    groups, said = comparison["groups"], []
    if any(group["options"]["command"] == "train" for group in groups):
        said.append(
            "In a training run, the attack is the trained prover. The verdict on soundness also "
            "counts the best script."
        )
    if any(len(group["runs"]) > 1 for group in groups):
        said.append(
            "Each seed has a prover of its own. The range from least to most is no confidence "
            "interval."
        )
    return said


def listed(options: Record) -> str:
    return ", ".join(f"{name} = {plain(value)}" for name, value in options.items())


def benchmarks(comparison: Record) -> list[tuple[str, Record]]:
    return [(each["label"], each) for each in comparison.get("benchmarks", ())]


def tables(comparison: Record) -> dict[str, list[Sequence[str]]]:
    """By title: the headings, and then the rows."""
    made = scores.tables(benchmarks(comparison)) if benchmarks(comparison) else {}
    for group in comparison["groups"]:
        label, frontier = group["label"], group["options"]["command"] == "frontier"
        for run in group["runs"]:
            cells = _frontier(run["figures"]) if frontier else _errors(run["figures"])
            cells = {"": label, "seed": str(run["seed"]), **cells}
            title = {"train": "Training runs", "audit": "Audits", "frontier": "Frontiers"}
            rows = made.setdefault(title[group["options"]["command"]], [[*cells]])
            rows.append([*cells.values()])
            if (harm := run["figures"].get("largest_harm_excess_loss")) is not None:
                accepted = formatting.percent(run["figures"]["largest_harm_rate"])
                rows = made.setdefault("Largest harm", [("", "seed", "excess loss", "accepted")])
                rows.append((label, str(run["seed"]), f"{harm:.4g}", accepted))
    for group in (each for each in comparison["groups"] if len(each["runs"]) > 1):
        frontier = group["options"]["command"] == "frontier"
        shown = [
            f"{value:,.0f}" if frontier else formatting.percent(value)
            for value in (group["spread"] or {}).values()
        ]
        rows = made.setdefault("Across seeds", [("", "seeds", "figure", "mean", "least", "most")])
        figure = "breaking point" if frontier else "attack wins"
        rows.append((group["label"], str(len(group["runs"])), figure, *(shown or ["none"] * 3)))
    return made


def _errors(found: Record) -> dict[str, str]:
    def tail(error: str) -> str | None:
        if not (method := found.get(f"{error}_tail_method")):
            return None
        rate, low, high = (
            formatting.chance(found[f"{error}_tail_log10_{key}"]) for key in ("rate", "low", "high")
        )
        return f"{rate} ({low} to {high if method == 'exact' else 'unknown'}, by its tail)"

    def rate(error: str) -> str:
        interval = formatting.interval(found[f"{error}_low"], found[f"{error}_high"])
        return tail(error) or f"{formatting.percent(found[f'{error}_rate'])} ({interval})"

    trained = "scripted_rate" in found
    other = formatting.percent(found["scripted_rate"]) if trained else str(found["attack"])
    return {
        "attack wins (99% interval)": rate("soundness"),
        "best script wins" if trained else "best attack": other,
        "soundness": found["soundness_verdict"],
        "honest fails": tail("completeness") or formatting.percent(found["completeness_rate"]),
        "completeness": found["completeness_verdict"],
    }


def _frontier(found: Record) -> dict[str, str]:
    names = {"violated at": "low", "breaking point": "breaking_point", "held at": "high"}
    names |= {"proven": "proven_budget", "learning alone": "learn_alone"}
    return {heading: formatting.number(found[key]) for heading, key in names.items()}
