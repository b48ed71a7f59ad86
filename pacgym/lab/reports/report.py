"""Write the page and the figures of a folder. Nothing is simulated."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pacgym.core import loading
from pacgym.core.registry import GameChoice, find
from pacgym.errors import InputError
from pacgym.lab.storage import store
from pacgym.options import PathChoice, as_path


@dataclass(frozen=True)
class ReportFiles:
    """The paths that `report` wrote."""

    page: str
    figures: list[str]


def stored_result(folder: Path) -> dict[str, Any]:
    if not (source := folder / "result.json").is_file():
        raise InputError(
            f"{folder} is no folder with a result.json: name that of a finished training run, "
            "audit, frontier, sweep or benchmark"
        )
    return store.read_json(source, "result")


def report(folder: PathChoice, *, game: GameChoice | None = None) -> ReportFiles:
    """Make `report.html` and `figures/` in the folder of any command's result.

    It needs no code of yours. If you name your `game`, the page also gives its summary.
    """
    folder = as_path("folder", folder)
    source, result, about = folder / "result.json", stored_result(folder), []
    if game is not None:
        loading.forget()
        named = find(game)
        if named.name != result.get("game", named.name):
            raise InputError(f"{folder} is about {result['game']}, not {named.name}")
        about = [f"{named.name}: {named.summary}"] if named.summary else []

    import matplotlib

    from pacgym.lab.reports import benchmark, figures, grid, page, single

    makers = {"audit": single.audit, "training": single.audit, "frontier": single.frontier}
    several = {"sweep": grid.sweep, "comparison": grid.compared, "benchmark": benchmark.page}
    with matplotlib.rc_context(figures.STYLE), store.reading(source, "result"):
        made = (makers | several)[result["kind"]](folder, result)
        made = replace(made, summary=[*about, *made.summary])
        drawn = {
            (section.name, kind): page.drawn(section.figure, kind)
            for section in made.sections
            if section.figure
            for kind in ("svg", "pdf")
        }
    with store.explained("write to", folder):
        (folder / "figures").mkdir(exist_ok=True)
    paths = [folder / "figures" / f"{name}.{kind}" for name, kind in drawn]
    for path, content in zip(paths, drawn.values(), strict=True):
        store.write(path, content)
    svgs = {name: content for (name, kind), content in drawn.items() if kind == "svg"}
    store.write(folder / "report.html", page.html(made, svgs).encode(errors="replace"))
    return ReportFiles(str(folder / "report.html"), [*map(str, paths)])
