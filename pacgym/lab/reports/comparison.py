"""Results side by side, with those that differ only in their seed in one group."""

import json
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from pacgym.errors import InputError
from pacgym.lab.reports import stored
from pacgym.lab.storage import store
from pacgym.lab.storage.store import Record
from pacgym.lab.sweeps.export import COMMANDS, figures, plain
from pacgym.lab.training.run import SETTINGS

_NO_OPTIONS = ("format", "versions", "seed", "settings", "populations", "code")


@dataclass(frozen=True, kw_only=True)
class Run:
    """One training run, audit or frontier."""

    name: str
    """Its folder, and then its cell if that is a sweep's."""
    seed: int
    figures: Record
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
    options: Record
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
    shared: Record
    """The options that all groups have."""
    groups: list[Group]
    benchmarks: list[Record] = field(default_factory=list)
    """The scores of each benchmark at each of its budgets, with a `label` and a `folder`."""
    warnings: list[str]
    folder: str | None = None
    versions: dict[str, str] = field(default_factory=store.versions)


@dataclass(frozen=True)
class Found:
    run: Run
    options: Record
    alike: object
    """What else two runs must share to be seeds of one experiment."""
    curve: dict[int, float]


def found_in(result: Record, warnings: list[str]) -> Iterator[Found]:
    folder, kind = Path(result["folder"]), result["kind"]
    with store.reading(folder / "result.json", "result"):
        if kind == "sweep":
            cells = result["cells"]
            if missing := sum(cell["result"] is None for cell in cells):
                warnings.append(f"{folder}: {missing:,} of {len(cells):,} cells have no result.")
            yield from (of_cell(folder, cell) for cell in cells if cell["result"])
        elif kind not in COMMANDS:
            raise InputError(f"{folder} holds a {kind}, which cannot be compared")
        elif result.get("interrupted"):
            warnings.append(f"{folder} is left out, since it was interrupted.")
        else:
            yield _found(str(folder), result, folder, {})


def of_cell(folder: Path, cell: Record) -> Found:
    name = cell["id"]
    return _found(f"{folder}: {name}", cell["result"], folder / "runs" / name, cell["options"])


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
        for key, value in own.items():
            if key not in _NO_OPTIONS:
                options |= value if isinstance(value, dict) else {key: value}
    if result["kind"] == "training" and (path := folder / stored.CURVES).exists():
        with store.reading(path, "run's curves"):
            rows = stored.curves(folder)
            curve = {int(float(row["step"])): float(row["attack/win_rate"]) for row in rows}
    options |= {key: value for key, value in given.items() if key not in ("seed", "samples")}
    run = Run(name=name, seed=result["seed"], figures=figures(dict(result)))
    return Found(run, {k: v for k, v in options.items() if v is not None}, alike, curve)


def _spread(values: Sequence[float]) -> Spread:
    return Spread(statistics.fmean(values), min(values), max(values))


def _best_estimate(found: Record) -> float | None:
    """Of the win rate, or of a frontier's breaking point."""
    if (by_tail := found.get("soundness_tail_log10_rate")) is not None:
        return 10**by_tail
    return found.get("breaking_point", found.get("soundness_rate"))


def shared_options(given: Sequence[Record]) -> Record:
    return {
        name: value
        for first in given[:1]
        for name, value in first.items()
        if all(each.get(name) == value for each in given)
    }


def grouped(found: Sequence[Found], warnings: list[str]) -> Comparison:
    """A seed that comes again begins another group, so that no run is counted twice in a mean."""
    groups = defaultdict(list)
    times: Counter[tuple[str, int]] = Counter()
    for each in found:
        key = json.dumps([each.options, each.alike], sort_keys=True)
        times[key, each.run.seed] += 1
        groups[key, times[key, each.run.seed]].append(each)
    members = [sorted(runs, key=attrgetter("run.seed")) for runs in groups.values()]
    shared = shared_options([each.options for each in found])
    labels = [listed(first.options, *shared) for first, *_ in members]
    made = []
    for label, runs in zip(labels, members, strict=True):
        if labels.count(label) > 1:
            label = ", ".join(filter(None, [label, runs[0].run.name]))
        values = [x for each in runs if (x := _best_estimate(each.run.figures)) is not None]
        steps = sorted(set.intersection(*(set(each.curve) for each in runs)))
        made.append(
            Group(
                label=label or runs[0].options["game"],
                options=runs[0].options,
                runs=[each.run for each in runs],
                spread=_spread(values) if len(values) == len(runs) else None,
                steps=steps,
                curve=[_spread([each.curve[step] for each in runs]) for step in steps],
            )
        )
    return Comparison(shared=shared, groups=made, warnings=warnings)


def listed(options: Record, *left_out: str) -> str:
    return ", ".join(f"{k} = {plain(value)}" for k, value in options.items() if k not in left_out)
