"""The parts that several pages share."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pacgym.envs.render import as_figure
from pacgym.lab import formatting
from pacgym.lab.reports import errors_figure
from pacgym.lab.reports.page import Details, Figure, Note, Page, Row, Table, Title
from pacgym.lab.storage import witness
from pacgym.lab.storage.store import Record

HELD = "“Held” means that these attacks did not break the verifier. Only a proven bound covers all."
_MOST_FIGURES = 12
_MARKS = {
    "floor": "floor, {floor_kind}",
    "breaking_point": "breaking point",
    "proven_budget": "proven budget",
    "learn_alone": "learning alone, raw sample",
}


def title(result: Record, kind: str = "") -> Title:
    settings = result["settings"]
    attempts, own = settings.get("attempts", 1), settings.get("attacker_samples")
    said = [f"{name} = {settings[name]:,}" for name in "nd" if settings.get(name)]
    said.append("ε = {epsilon:g}, δ = {delta:g}, verifier {verifier}".format_map(settings))
    if attempts > 1:
        said.append(f"{attempts:,} attempts with {settings['feedback']}s")
    if own:
        said.append(f"a cheat with {own:,} samples")
    if settings.get("action") == "raw":
        said.append("raw actions")
    return Title(kind, f"{result['game']}: {', '.join(said)}")


def alerts(prefix: str, texts: Iterable[str], *, unbroken: bool = False) -> Page:
    return [Note(prefix + text, alert=True, unbroken=unbroken) for text in texts]


def warnings(result: Record, *, unbroken: bool = False) -> Page:
    return alerts("Warning: ", result["warnings"], unbroken=unbroken)


def numbered(figures: Sequence[Figure]) -> Page:
    """The first few of a series, each with a file of its own."""
    for number, figure in enumerate(figures[:_MOST_FIGURES], 1):
        yield replace(figure, name=f"{figure.name}-{number}")
    if len(figures) > _MOST_FIGURES:
        yield Details([f"The first {_MOST_FIGURES} of {len(figures):,} such figures are drawn."])


def files_with_rows(result: Record) -> Page:
    if files := result.get("files_with_rows"):
        yield Note(f"These files hold rows of your table: {', '.join(files)}", unbroken=True)


def settings(result: Record, **changes: str) -> Details:
    given = result["settings"] | changes | {"seed": result["seed"]} | result["versions"]
    rows = [{"name": name, "value": value} for name, value in given.items() if value is not None]
    return Details([Table(rows, "Settings and versions")])


def both_errors(result: Record, attack: Row) -> Row:
    """The two errors in one row, each with its verdict, and the cells that name the attack."""
    soundness, completeness = result["soundness"], result["completeness"]
    return {
        "attack wins (99% interval)": _estimate(soundness),
        **attack,
        "soundness": soundness["verdict"],
        "honest fails": _estimate(completeness),
        "completeness": completeness["verdict"],
    }


def _estimate(measured: Record) -> str:
    counted = f"{formatting.percent(measured['rate'])} ({formatting.interval(measured)})"
    return formatting.tail(measured) or counted


def errors(title: str, name: str, results: Sequence[Record], *, joined: bool) -> Figure:
    """Both errors, at each number of samples at which these results have measured them."""
    points, marks = [], {}
    for result in results:
        if result["kind"] == "frontier":
            points += result["points"]
            marks = {label.format_map(result): result[key] for key, label in _MARKS.items()}
        else:
            points.append({**result, "samples": result["settings"]["samples"]})
        if proven := result.get("proven"):
            points.append(proven)
    deltas = [result["settings"]["delta"] for result in results]
    return Figure(title, name, partial(errors_figure.draw, points, deltas, marks, joined=joined))


def lie(title: str, name: str, path: Path) -> Page:
    if path.exists():
        picture, caption = witness.load_picture(path)
        yield Figure(title, name, partial(as_figure, picture, caption, 5.6), [picture.words])
