"""The page of a comparison, and the tables with a row for each result, which a sweep's has too."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from pacgym.lab import formatting
from pacgym.lab.reports import benchmark, blocks, figures
from pacgym.lab.reports.comparison import listed
from pacgym.lab.reports.page import Details, Figure, Hint, Page, Row, Table, Title
from pacgym.lab.storage.store import Record

_CURVES_IN_A_FIGURE = 8
_FRONTIER = {
    "floor": "floor",
    "violated at": "low",
    "breaking point": "breaking_point",
    "held at": "high",
    "proven": "proven_budget",
    "learning alone, raw sample": "learn_alone",
}


def page(result: Record) -> Page:
    groups, benchmarks = result["groups"], result.get("benchmarks", [])
    yield Title("Comparison")
    yield from in_common(result["shared"])
    if benchmarks:
        yield from benchmark.scores(benchmarks)
    yield from across_seeds(groups)
    yield from blocks.warnings(result)
    if result["folder"]:
        yield Hint(f"Wrote {result['folder']}/report.html")
    elif benchmarks or any(group["curve"] for group in groups):
        yield Hint("For a report with the curves, add: --out DIR")
    sources = [
        {"": group["label"], "seed": run["seed"], "folder": run["name"]}
        for group in groups
        for run in group["runs"]
    ]
    for folder, label in {each["folder"]: each["label"] for each in benchmarks}.items():
        sources.append({"": label, "seed": "all", "folder": folder})
    yield Details([Table(sources, "Where each is stored")])


def in_common(options: Record) -> Page:
    if options:
        yield f"All have {listed(options)}."


def across_seeds(groups: Sequence[Record]) -> Page:
    """The learning curves, a row for each run, and one for each group of several seeds."""
    curves, most = [group for group in groups if group["curve"]], _CURVES_IN_A_FIGURE
    parts = [curves[start : start + most] for start in range(0, len(curves), most)]
    yield from blocks.numbered(
        [Figure("Learning", "learning", partial(figures.across_seeds, part)) for part in parts]
    )
    yield from tables(
        ({"": group["label"], "seed": run["seed"]}, _nested(run["figures"]))
        for group in groups
        for run in group["runs"]
    )
    spreads = [_spread(group) for group in groups if len(group["runs"]) > 1]
    yield Table(spreads, "Across seeds")
    if any(group["options"]["command"] == "train" for group in groups):
        yield (
            "In a training run, the attack is the trained prover. The verdict on soundness also "
            "counts the best script."
        )
    if spreads:
        yield (
            "Each seed has a prover of its own. The range from least to most is no confidence "
            "interval."
        )


def tables(named: Iterable[tuple[Row, Record]]) -> Page:
    """A table for each kind of result. Each comes with the cells that name it."""
    rows: dict[str, list[Row]] = defaultdict(list)
    for name, result in named:
        if "breaking_point" in result:
            row = {heading: formatting.number(result[key]) for heading, key in _FRONTIER.items()}
            rows["Frontiers"].append({**name, **row})
        elif script := result.get("scripted"):
            row = {"best script wins": formatting.percent(script["rate"])}
            rows["Training runs"].append({**name, **blocks.both_errors(result, row)})
        else:
            row = {"best attack": result["soundness"]["attack"]}
            rows["Audits"].append({**name, **blocks.both_errors(result, row)})
        if harm := result.get("largest_harm"):
            loss, rate = f"{harm['excess_loss']:.4g}", formatting.percent(harm["rate"])
            rows["Largest harm"].append({**name, "excess loss": loss, "accepted": rate})
    return [Table(each, title, details=["floor"]) for title, each in rows.items()]


def _nested(flat: Record) -> Record:
    """A comparison keeps each result flat, as a sweep's CSV does. This gives back its parts."""

    def part(name: str) -> dict[str, object]:
        return {k.removeprefix(f"{name}_"): v for k, v in flat.items() if k.startswith(name)}

    errors = {
        error: part(error) | {"tail": part(f"{error}_tail"), "attack": flat.get("attack")}
        for error in formatting.ERRORS
    }
    return {**flat, **errors, "scripted": part("scripted"), "largest_harm": part("largest_harm")}


def _spread(group: Record) -> Row:
    frontier = group["options"]["command"] == "frontier"
    shown = {
        name: formatting.number(value) if frontier else formatting.percent(value)
        for name, value in (group["spread"] or dict.fromkeys(["mean", "least", "most"])).items()
    }
    figure = "breaking point" if frontier else "attack wins"
    return {"": group["label"], "seeds": len(group["runs"]), "figure": figure, **shown}
