"""The pages of an audit, a training run and a frontier."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pacgym.envs.render import as_figure
from pacgym.lab import formatting
from pacgym.lab.reports import figures, tail_figure
from pacgym.lab.reports.page import Page, Section
from pacgym.lab.storage import store, witness
from pacgym.lab.storage.store import Record

_RATE = ("count", "rate", "99% interval")
_HELD = (
    "“Held” means that these attacks did not break the verifier. Only a proven bound covers all."
)


def _rate(rate: Record) -> list[str]:
    interval = formatting.interval(rate["low"], rate["high"])
    return [f"{rate['count']:,}/{rate['trials']:,}", formatting.percent(rate["rate"]), interval]


def judged(measured: Record) -> list[str]:
    """A rate with its interval, and its verdict."""
    _, rate, interval = _rate(measured)
    return [formatting.tail(measured) or f"{rate} ({interval})", measured["verdict"]]


def errors(
    points: Sequence[Record], deltas: Sequence[float], marks: Record, *, joined: bool
) -> Any:
    """Both errors against the samples: as counted or, if any has one, by their tails."""
    by_tail = any(formatting.tail(p[e]) for p in points for e in ("soundness", "completeness"))
    return (tail_figure.errors if by_tail else figures.errors)(points, deltas, marks, joined=joined)


def lie(path: Path, name: str, title: str = "The winning lie") -> list[Section]:
    if not path.exists():
        return []
    picture, caption = witness.load_picture(path)
    return [Section(title, [picture.words], as_figure(picture, caption, 5.6), name)]


def _settings(result: Record, **changes: Any) -> Section:
    given = result["settings"] | changes | {"seed": result["seed"]} | result["versions"]
    rows = [(name, value) for name, value in given.items() if value is not None]
    return Section("Settings and versions", table=[("name", "value"), *rows])


def audit(folder: Path, result: Record) -> Page:
    """A training run's page is an audit's, with its curves and its score at the proven budget."""
    settings, soundness, trained = result["settings"], result["soundness"], "steps" in result
    points = [{**result, "samples": settings["samples"]}]
    points += [result["proven"]] if trained and result["proven"] else []
    table: list[Any] = [("samples", "error", "verdict", *_RATE, "proven bound", "population")]
    for point in points:
        for error in ("soundness", "completeness"):
            each = point[error]
            about = formatting.percent(each["proven_bound"]), each["population"]
            table.append((f"{point['samples']:,}", error, each["verdict"], *_rate(each), *about))
    said = [f"At the proven budget: {why}" for p in points[1:] for why in formatting.reasons(p)]
    both = errors(points, [settings["delta"]], {}, joined=False)
    sections = [
        Section("Both errors", [*formatting.tails(result), *said, _HELD], both, "errors", table)
    ]
    if trained:
        metrics = store.read_bytes(folder / "metrics.csv").decode().splitlines()
        curves = figures.learning(list(csv.DictReader(metrics)))
        sections.append(Section("Learning", figure=curves, name="learning"))
    if rates := result["attacks"]:
        rows = [(each["name"], *_rate(each), each["population"]) for each in rates]
        sections.append(
            Section(
                "Each attack against the verifier",
                ["These counts are for comparison. The verdict rests on the soundness row above."],
                figures.attacks(rates, settings["delta"]),
                "attacks",
                [("attack", *_RATE, "its best population"), *rows],
            )
        )
    told = [Section("The best lie", [soundness["lie"]])] if soundness["lie"] else []
    sections += (
        lie(folder / witness.NAME, "lie")
        or lie(folder / witness.BEST_LIE, "lie", "The best lie")
        or told
    )
    if largest := result.get("largest_harm"):
        sections.append(Section("The largest harm that passes", [formatting.largest_harm(largest)]))
        sections += lie(
            folder / witness.LARGEST_HARM, "largest-harm", "The most harmful lie that passes"
        )
    summary = [
        f"Soundness {formatting.verdict(soundness)}, "
        f"completeness {result['completeness']['verdict']}.",
        *formatting.reasons(result),
        *formatting.parties(settings, result["seed"], result["calibrated"]),
        *formatting.files_with_rows(result.get("files_with_rows", [])),
    ]
    title = (
        f"{'Training on' if trained else 'Audit of'} {formatting.heading(result['game'], settings)}"
    )
    return Page(title, summary, result["warnings"], [*sections, _settings(result)])


def frontier_errors(result: Record) -> Any:
    names = ("floor", "breaking_point", "proven_budget", "learn_alone")
    labels = (
        f"floor, {result['floor_kind']}",
        "breaking point",
        "proven budget",
        "learning alone, raw sample",
    )
    marks = {label: result[name] for name, label in zip(names, labels, strict=True)}
    return errors(result["points"], [result["settings"]["delta"]], marks, joined=True)


def frontier(folder: Path, result: Record) -> Page:
    headings = ("samples", "attack wins", "soundness", "honest fails", "completeness", "trials")
    rows = [
        (
            f"{point['samples']:,}",
            *judged(point["soundness"]),
            *judged(point["completeness"]),
            f"{point['soundness']['trials']:,}",
            f"{point['soundness']['attack']} on {point['soundness']['population']}",
            "yes" if point["whole_suite"] else "",
            point["soundness"].get("reason") or "",
        )
        for point in result["points"]
    ]
    sections = [
        Section(
            "Samples needed", table=[("figure", "samples", "kind"), *formatting.landmarks(result)]
        ),
        Section("Both errors against the samples", [_HELD], frontier_errors(result), "errors"),
        *lie(folder / witness.NAME, "lie", "The last winning lie"),
        Section("Each point", table=[(*headings, "best attack", "whole suite", "reason"), *rows]),
        _settings(result, samples=f"up to {result['settings']['samples']:,}"),
    ]
    title = f"Frontier of {formatting.heading(result['game'], result['settings'])}"
    return Page(title, formatting.frontier(result), result["warnings"], sections)
