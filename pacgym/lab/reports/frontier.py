"""The page of a frontier."""

from pathlib import Path

from pacgym.lab import formatting
from pacgym.lab.reports import blocks
from pacgym.lab.reports.page import Details, Hint, Page, Table
from pacgym.lab.storage import witness
from pacgym.lab.storage.store import Record

_ENDS = {"low": "violated", "high": "held"}
_ATTACK = "{attack} on {population}"
_CALIBRATED = (
    "The calibrated verifier has {high:,} samples and a threshold of {threshold}. It is measured, "
    "not proven."
)


def page(result: Record) -> Page:
    ends = [f"{word} at {result[end]:,}" for end, word in _ENDS.items() if result[end]]
    rows = (
        ("floor", "floor", result["floor_kind"] or ""),
        ("breaking point", "breaking_point", "; ".join(["measured", *ends])),
        ("proven budget", "proven_budget", "proven"),
        ("learning alone", "learn_alone", "measured, with the raw sample"),
        ("learning alone", "learn_alone_proven", "proven"),
    )
    yield Hint("")
    yield blocks.title(result, "Frontier of")
    yield Table(
        [{"": name, "samples": formatting.number(result[key]), " ": how} for name, key, how in rows]
    )
    yield from _findings(result)
    yield from blocks.warnings(result)
    if result["folder"]:
        folder = formatting.folder(result)
        if result["calibrated"] and result["high"]:
            yield Hint(f"Use it in audit or verify with: --calibration {folder}")
        if result["replay"]:
            yield Hint(f"Replay the last winning lie with: {result['replay']}")
        yield from blocks.files_with_rows(result)
        yield Hint(f"See the curves with: pacgym report {folder}")
    yield Details(_details(result))


def _findings(result: Record) -> Page:
    point, high = result["breaking_point"], result["high"]
    errors = " and ".join(result["limited_by"])
    if point is None and result.get("interrupted"):
        yield f"The search stopped after {len(result['points']):,} points, with no answer yet."
    elif point is None:
        cause = f" At the most samples tried, it is {errors} that fails." if errors else ""
        yield f"No number of samples was found at which both errors are within δ.{cause}"
    else:
        yield f"The breaking point is {'' if high else 'at least '}{point:,} samples."
        if errors:
            yield f"Just below it, it is {errors} that fails."
        if high and (proven := result["proven_budget"]):
            yield f"The proof asks for {proven / point:,.1f} times as many."
        if alone := result["learn_alone"]:
            yield (
                f"Learning alone from the raw sample takes {alone / point:.3g} times the breaking "
                "point, on these populations. A shrunken estimate can take fewer."
            )
        if high and result["calibrated"]:
            yield _CALIBRATED.format_map(result)


def _details(result: Record) -> Page:
    yield blocks.errors("Both errors against the samples", "errors", [result], joined=True)
    yield blocks.HELD
    yield from blocks.lie("The last winning lie", "lie", Path(result["folder"], witness.NAME))
    rows = [
        {
            "samples": f"{point['samples']:,}",
            **blocks.both_errors(point, {"best attack": _ATTACK.format_map(point["soundness"])}),
            "trials": f"{point['soundness']['trials']:,}",
            "whole suite": "yes" if point["whole_suite"] else "",
            "reason": point["soundness"].get("reason") or "",
        }
        for point in result["points"]
    ]
    yield Table(rows, "Each point")
    yield blocks.settings(result, samples=f"up to {result['settings']['samples']:,}")
