"""The parts that several pages share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pacgym.arrays import Json, Record
from pacgym.envs.render import as_figure
from pacgym.lab.formatting import fill, sentences
from pacgym.lab.reports import figures
from pacgym.lab.reports.page import Details, Figure, Hint, Note, Page, Table, Title
from pacgym.lab.witnesses import witness
from pacgym.options import spelt

HELD = "“Held” means that these attacks did not break the verifier. Only a proven bound covers all."
_MOST_FIGURES = 12


def title(result: Record, kind: str = "") -> Title:
    settings = {name: spelt(value) for name, value in result["settings"].items()}
    words = sentences(
        settings,
        "n = {n:,}",
        "d = {d:,}",
        "ε = {epsilon:g}",
        "δ = {delta:g}, verifier {verifier}",
        "{attempts:,} attempts with {feedback}s" * (settings.get("attempts", 1) != 1),
        "a cheat with {attacker_samples:,} samples",
        "raw actions" * (settings.get("action") == "raw"),
    )
    return Title(kind, f"{result['game']}: {', '.join(words)}")


def table(
    records: Iterable[Record],
    columns: Mapping[str, str],
    title: str = "",
    details: Collection[str] = (),
) -> Table:
    """A row for each record. `columns` has the template of each cell under its heading."""
    rows = [{name: fill(columns[name], each) for name in columns} for each in records]
    return Table(rows, title, details)


def both_errors(attack: Mapping[str, str]) -> dict[str, str]:
    """The columns of the two errors, each with its verdict, around those that name the attack."""
    return {
        "attack wins (99% interval)": "{soundness:estimate}",
        **attack,
        "soundness": "{soundness[verdict]}",
        "honest fails": "{completeness:estimate}",
        "completeness": "{completeness[verdict]}",
    }


def hints(record: Record, *templates: str) -> Page:
    return map(Hint, sentences(record, *templates))


def alerts(prefix: str, texts: Iterable[str], *, unbroken: bool = False) -> Page:
    return [Note(prefix + text, alert=True, unbroken=unbroken) for text in texts]


def warnings(result: Record, *, unbroken: bool = False) -> Page:
    return alerts("Warning: ", result["warnings"], unbroken=unbroken)


def numbered(series: Sequence[Figure]) -> Page:
    """The first few figures of a series, each with a file of its own."""
    for number, figure in enumerate(series[:_MOST_FIGURES], 1):
        yield replace(figure, name=f"{figure.name}-{number}")
    if len(series) > _MOST_FIGURES:
        yield Details([f"The first {_MOST_FIGURES} of {len(series):,} such figures are drawn."])


def files_with_rows(result: Record) -> Page:
    words = sentences(result, "These files hold rows of your table: {files_with_rows:commas}")
    return [Note(each, unbroken=True) for each in words]


def settings(result: Json, **changes: str) -> Table:
    given = result["settings"] | changes | {"seed": result["seed"]} | result["versions"]
    rows = [{"name": name, "value": value} for name, value in given.items() if value is not None]
    return Table(rows, "Settings and versions")


def errors(
    title: str, results: Sequence[Json], name: str = "errors", joined: bool = True
) -> Figure:
    return Figure(title, name, partial(figures.errors, results, joined=joined))


def lie(title: str, name: str, path: Path) -> Page:
    if path.exists():
        picture, caption = witness.load_picture(path)
        yield Figure(title, name, partial(as_figure, picture, caption, 5.6), [picture.words])
