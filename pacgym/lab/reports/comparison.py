"""Results side by side, with those that differ only in their seed in one group."""

import json
import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from scipy.special import stdtrit

from pacgym.arrays import Json
from pacgym.errors import InputError, reading
from pacgym.lab.records import grouped, without
from pacgym.lab.reports import stored
from pacgym.lab.storage import store
from pacgym.lab.sweeps.export import COMMANDS, figures
from pacgym.lab.sweeps.job import place
from pacgym.lab.training.curves import REFERENCES, TAGS
from pacgym.lab.training.run import SETTINGS
from pacgym.options import spelt


@dataclass(frozen=True, kw_only=True)
class Run:
    """One training run, audit or frontier."""

    name: str
    """Its folder, and then its cell if that is a sweep's."""
    seed: int
    figures: Json
    """What it measured, by the names of a sweep's CSV."""


@dataclass(frozen=True)
class Spread:
    """One figure across seeds."""

    mean: float
    least: float
    most: float
    low: float | None
    """With `high`, Student's 95% interval for the mean over all seeds. None for a single one."""
    high: float | None


@dataclass(frozen=True, kw_only=True)
class Group:
    label: str
    """The options that tell it from the other groups."""
    options: Json
    runs: list[Run]
    spread: Spread | None
    """Of the win rate, or of a frontier's breaking point. None if a run lacks it."""
    steps: list[int]
    curve: list[Spread]
    """The frozen network's win rate at each of `steps`, if all runs have their curves."""
    references: dict[str, float]
    """The level of each line that the curve is held against, such as the best script's mean."""


@dataclass(frozen=True, kw_only=True)
class Comparison(store.Versioned):
    """The result of `compare`."""

    kind: str = "comparison"
    shared: Json
    """The options that all groups have."""
    groups: list[Group]
    benchmarks: list[Json] = field(default_factory=list)
    """The scores of each benchmark at each of its budgets, with a `label` and a `folder`."""
    warnings: list[str]
    folder: str | None = None


@dataclass(frozen=True)
class StoredRun:
    run: Run
    options: Json
    alike: object
    """What else two runs must share to be seeds of one experiment."""
    curve: dict[int, Json]


def found_in(result: Json, warnings: list[str]) -> list[StoredRun]:
    folder = Path(result["folder"])
    kind = result["kind"]
    with reading(folder / "result.json", "result"):
        if kind == "sweep":
            cells = result["cells"]
            if missing := sum(cell["result"] is None for cell in cells):
                warnings.append(f"{folder}: {missing:,} of {len(cells):,} cells have no result.")
            return [of_cell(folder, cell) for cell in cells if cell["result"]]
        if kind not in COMMANDS:
            raise InputError(f"{folder} holds a {kind}, which cannot be compared")
        if result.get("interrupted"):
            warnings.append(f"{folder} is left out, since it was interrupted.")
            return []
        return [_found(str(folder), result, folder, {})]


def of_cell(folder: Path, cell: Json) -> StoredRun:
    name = cell["id"]
    return _found(f"{folder}: {name}", cell["result"], folder / place(name), cell["options"])


def _found(name: str, result: Json, folder: Path, given: Json) -> StoredRun:
    options = {"command": COMMANDS[result["kind"]], "game": result["game"], **result["settings"]}
    if result["calibrated"]:  # Each seed then has a threshold of its own.
        options |= {"threshold": None, "calibrate": True}
    # An older result does not say which provers it was given, only which attacks ran.
    ran = sorted(each["name"] for each in result.get("attacks", []))
    alike = None if given else result.get("provers", ran)
    curve = {}
    if result["kind"] == "training" and (folder / SETTINGS).exists():
        own = store.read_json(folder / SETTINGS, "run's settings file")
        alike = own["populations"], own.get("code", {})
        options |= {key: own.get(key) for key in ("steps", "from")} | own.get("ppo", {})
        curve = {int(row["step"]): row for row in stored.curves(folder)}
    options |= without(given, "seed", "samples")
    run = Run(name=name, seed=result["seed"], figures=figures(result))
    return StoredRun(run, {k: v for k, v in options.items() if v is not None}, alike, curve)


def of(found: Sequence[StoredRun], warnings: list[str]) -> Comparison:
    """A seed that comes again begins another group, so that no run is counted twice in a mean."""
    times: Counter[tuple[str, int]] = Counter()

    def group_of(each: StoredRun) -> object:
        key = json.dumps([each.options, each.alike], sort_keys=True)
        times[key, each.run.seed] += 1
        return key, times[key, each.run.seed]

    shared = {
        name: value
        for first in found[:1]
        for name, value in first.options.items()
        if all(each.options.get(name) == value for each in found)
    }
    members = [sorted(own, key=attrgetter("run.seed")) for own in grouped(found, group_of).values()]
    labels = [listed(without(first.options, *shared)) for first, *_ in members]
    groups = [
        _group(f"{label}, {runs[0].run.name}" if labels.count(label) > 1 else label, runs)
        for label, runs in zip(labels, members, strict=True)
    ]
    return Comparison(shared=shared, groups=groups, warnings=warnings)


def _group(label: str, runs: Sequence[StoredRun]) -> Group:
    first = runs[0]
    steps = sorted(set(first.curve).intersection(*(each.curve for each in runs)))
    ends = [each.curve[step] for each in runs for step in steps[-1:]]
    values = [x for each in runs if (x := _best_estimate(each.run.figures)) is not None]
    return Group(
        label=label.removeprefix(", ") or first.options["game"],
        options=first.options,
        runs=[each.run for each in runs],
        spread=_spread(values) if len(values) == len(runs) else None,
        steps=steps,
        curve=[_spread([each.curve[step][TAGS[0]] for each in runs]) for step in steps],
        references={
            name: statistics.fmean(levels)
            for tag, (name, _) in REFERENCES.items()
            if (levels := [end[tag] for end in ends if tag in end])
        },
    )


def _spread(values: Sequence[float]) -> Spread:
    mean = statistics.fmean(values)
    seeds = len(values)
    if seeds == 1:
        return Spread(mean, mean, mean, None, None)
    reach = float(stdtrit(seeds - 1, 0.975)) * statistics.stdev(values) / seeds**0.5
    top = 1.0 if max(values) <= 1 else math.inf  # A rate, or a number of samples.
    return Spread(mean, min(values), max(values), max(0.0, mean - reach), min(top, mean + reach))


def _best_estimate(found: Json) -> float | None:
    """Of the win rate, or of a frontier's breaking point."""
    if (by_tail := found.get("soundness_tail_log10_rate")) is not None:
        return 10**by_tail
    return found.get("breaking_point", found.get("soundness_rate"))


def listed(options: Json) -> str:
    return ", ".join(f"{name} = {spelt(value)}" for name, value in options.items())
