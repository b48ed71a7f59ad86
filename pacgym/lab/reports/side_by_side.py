"""The page of a comparison, and its tables, which a sweep's page has too."""

from collections.abc import Sequence
from functools import partial

from pacgym.arrays import Json
from pacgym.lab.formatting import ERRORS
from pacgym.lab.records import part
from pacgym.lab.reports import benchmark, blocks, figures
from pacgym.lab.reports.comparison import listed
from pacgym.lab.reports.page import Figure, Hint, Page, Title

_CURVES_IN_A_FIGURE = 8
_NAME = {"": "{label}", "seed": "{seed}"}
_STORED = {"stored in": "{name}"}
# The title and the columns of the table for each command's results.
_TABLES = {
    "train": ("Training runs", blocks.both_errors({"best script wins": "{scripted_rate:%}"})),
    "audit": ("Audits", blocks.both_errors({"best attack": "{attack}"})),
    "frontier": (
        "Frontiers",
        {
            "floor": "{floor:,}",
            "violated at": "{low:,}",
            "breaking point": "{breaking_point:,}",
            "held at": "{high:,}",
            "proven": "{proven_budget:,}",
            "learning alone, raw sample": "{learn_alone:,}",
        },
    ),
}
_HARM = {"excess loss": "{largest_harm_excess_loss:.4g}", "accepted": "{largest_harm_rate:%}"}


def page(result: Json) -> Page:
    groups = result["groups"]
    benchmarks = result.get("benchmarks", [])
    yield Title("Comparison")
    if benchmarks:
        yield from benchmark.scores(benchmarks)
    yield from compared(result["shared"], groups)
    yield from blocks.warnings(result)
    if result["folder"]:
        yield Hint(f"Wrote {result['folder']}/report.html")
    elif benchmarks or any(group["curve"] for group in groups):
        yield Hint("For a report with the curves, add: --out DIR")


def compared(shared: Json, groups: Sequence[Json]) -> Page:
    """The learning curves, a row for each run, and one for each group of several seeds."""
    if shared:
        yield f"All have {listed(shared)}."
    curves = [group for group in groups if group["curve"]]
    most = _CURVES_IN_A_FIGURE
    batches = [curves[start : start + most] for start in range(0, len(curves), most)]
    yield from blocks.numbered(
        [Figure("Learning", "learning", partial(figures.across_seeds, each)) for each in batches]
    )
    rows = [group | run | _nested(run["figures"]) for group in groups for run in group["runs"]]
    for command, (title, columns) in _TABLES.items():
        own = [row for row in rows if row["options"]["command"] == command]
        yield blocks.table(own, _NAME | columns | _STORED, title, details=["floor", *_STORED])
        if own and command == "train":
            yield (
                "In a training run, the attack is the trained prover. The verdict on soundness "
                "also counts the best script."
            )
    yield blocks.table([r for r in rows if "largest_harm_rate" in r], _NAME | _HARM, "Largest harm")
    several: list[Json] = [
        group | {"seeds": n} for group in groups if (n := len(group["runs"])) > 1
    ]
    for figure, form, commands in (
        ("attack wins", "%", ("audit", "train")),
        ("breaking point", ",.0f", ("frontier",)),
    ):
        spread = {end: f"{{spread[{end}]:{form}}}" for end in ("mean", "least", "most")}
        spread["95% interval"] = f"{{spread[low]:{form}}} to {{spread[high]:{form}}}"
        own = [g for g in several if g["spread"] and g["options"]["command"] in commands]
        yield blocks.table(
            own, {"": "{label}", "seeds": "{seeds}"} | spread, f"Across seeds: {figure}"
        )
    if several:
        yield (
            "Each seed has a prover of its own. The interval is Student's, for the seeds' mean. If "
            "the seeds agree it has no width and shows nothing, so read each seed's own."
        )


def _nested(flat: Json) -> Json:
    """A comparison keeps each result flat, as a sweep's CSV does. This adds each error whole."""
    return flat | {e: part(f"{e}_", flat) | {"tail": part(f"{e}_tail_", flat)} for e in ERRORS}
