"""Write the page and the figures of a folder. Nothing is simulated, and no users' code is run."""

import os
import warnings
from dataclasses import dataclass

from pacgym.errors import InputError
from pacgym.lab.storage import store
from pacgym.options import as_path


@dataclass(frozen=True)
class ReportFiles:
    """The paths that `report` wrote."""

    page: str
    figures: list[str]


def report(folder: str | os.PathLike[str]) -> ReportFiles:
    """Make `report.html` and `figures/` in the folder of a run, audit, frontier or sweep."""
    folder = as_path("folder", folder)
    source = folder / "result.json"
    if not source.is_file():
        raise InputError(
            f"{folder} is no folder with a result.json: name that of a finished training run, "
            "audit, frontier or sweep"
        )
    result = store.read_json(source, "result")

    import matplotlib

    from pacgym.lab.reports import figures, grid, page, single

    makers = {"audit": single.audit, "training": single.audit, "frontier": single.frontier}
    with matplotlib.rc_context(figures.STYLE), warnings.catch_warnings():
        # A letter that the figures' font lacks is still right in the page's own text.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        with store.reading(source, "result"):
            made = (makers | {"sweep": grid.sweep})[result["kind"]](folder, result)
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
