"""The page of a frontier."""

from pathlib import Path

from pacgym.arrays import Json
from pacgym.lab.formatting import fill, sentences
from pacgym.lab.reports import blocks
from pacgym.lab.reports.page import Details, Hint, Page, Table
from pacgym.lab.witnesses import witness

_POINT = {
    "samples": "{samples:,}",
    **blocks.both_errors({"best attack": "{soundness[attack]} on {soundness[population]}"}),
    "trials": "{soundness[trials]:,}",
    "whole suite": "{whole_suite}",
    "reason": "{soundness[reason]}",
}


def page(result: Json) -> Page:
    ends = sentences(result, "measured", "violated at {low:,}", "held at {high:,}")
    rows = (
        ("floor", "{floor:,}", result["floor_kind"] or ""),
        ("breaking point", "{breaking_point:,}", "; ".join(ends)),
        ("proven budget", "{proven_budget:,}", "proven"),
        ("learning alone", "{learn_alone:,}", "measured, with the raw sample"),
        ("learning alone", "{learn_alone_proven:,}", "proven"),
    )
    yield Hint("")
    yield blocks.title(result, "Frontier of")
    yield Table([{"": name, "samples": fill(cell, result), " ": how} for name, cell, how in rows])
    yield from _findings(result)
    yield from blocks.warnings(result)
    usable = bool(result["calibrated"] and result["high"])
    yield from blocks.hints(
        result,
        "Use it in audit or verify with: --calibration {folder:quoted}" * usable,
        "Replay the last winning lie with: {replay}",
    )
    yield from blocks.files_with_rows(result)
    yield from blocks.hints(result, "See the curves with: pacgym report {folder:quoted}")
    yield Details(_details(result))


def _findings(result: Json) -> Page:
    point, high = result["breaking_point"], result["high"]
    if point is None and result.get("interrupted"):
        return [f"The search stopped after {len(result['points']):,} points, with no answer yet."]
    if point is None:
        return sentences(
            result,
            "No number of samples was found at which both errors are within δ.",
            "At the most samples tried, it is {limited_by:and} that fails.",
        )
    times = {key: result[key] and result[key] / point for key in ("proven_budget", "learn_alone")}
    return sentences(
        result | {"times": times},
        f"The breaking point is {'' if high else 'at least '}{point:,} samples.",
        "Just below it, it is {limited_by:and} that fails.",
        "The proof asks for {times[proven_budget]:,.1f} times as many." if high else "",
        "Learning alone from the raw sample takes {times[learn_alone]:.3g} times the breaking "
        "point, on these populations. A shrunken estimate can take fewer.",
        "The calibrated verifier has {high:,} samples and a threshold of {threshold}. It is "
        "measured, not proven." * result["calibrated"],
    )


def _details(result: Json) -> Page:
    yield blocks.errors("Both errors against the samples", [result])
    yield blocks.HELD
    yield from blocks.lie("The last winning lie", "lie", Path(result["folder"], witness.NAME))
    yield blocks.table(result["points"], _POINT, "Each point")
    yield blocks.settings(result, samples=fill("up to {settings[samples]:,}", result))
