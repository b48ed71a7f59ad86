"""Write the page of a folder as HTML, with its figures. Nothing is simulated."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pacgym.core import loading
from pacgym.core.registry import GameChoice, find
from pacgym.errors import InputError, reading
from pacgym.lab.reports import (
    audit,
    benchmark,
    figures,
    frontier,
    page,
    side_by_side,
    stored,
    sweep,
)
from pacgym.lab.storage import store
from pacgym.options import PathChoice, as_path, option

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGES = {
    "audit": audit.page,
    "training": audit.page,
    "frontier": frontier.page,
    "sweep": sweep.page,
    "comparison": side_by_side.page,
    "benchmark": benchmark.page,
}
# With no date in it, the same result gives the same file.
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    game: object = option(None, "your game, to add its summary to the page", "file.py:NAME")


@dataclass(frozen=True)
class ReportFiles:
    """The paths that `report` wrote."""

    page: str
    figures: list[str]


def report(folder: PathChoice, *, game: GameChoice | None = None) -> ReportFiles:
    """Make `report.html` and `figures/` in the folder of any command's result.

    It needs no code of yours. If you name your `game`, the page also gives its summary.
    """
    folder = as_path("folder", folder)
    result = stored.result(folder)
    about = []
    if game is not None:
        loading.unload()
        named = find(game)
        if named.name != result.get("game", named.name):
            raise InputError(f"{folder} is about {result['game']}, not {named.name}")
        about = [f"{named.name}: {named.summary}"] if named.summary else []

    import jinja2
    import matplotlib

    with matplotlib.rc_context(figures.STYLE), reading(folder / "result.json", "result"):
        blocks = [*about, *_in_full(PAGES[result["kind"]](result))]
        drawn = {block.name: block.draw() for block in blocks if isinstance(block, page.Figure)}
        files = {f"{name}.{kind}": _saved(drawn[name], kind) for name in drawn for kind in _UNDATED}
    for name, content in files.items():
        store.write(folder / "figures" / name, content)
    template = jinja2.Template(
        Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True
    )
    html = template.render(blocks=blocks, drawn=drawn, files=files, base64=base64.b64encode)
    store.write(path := folder / "report.html", html.encode(errors="replace"))
    return ReportFiles(str(path), [str(folder / "figures" / name) for name in files])


def _in_full(blocks: page.Page) -> page.Page:
    for block in blocks:
        yield from _in_full(block.blocks) if isinstance(block, page.Details) else [block]


def _saved(figure: "Figure", kind: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, metadata=_UNDATED[kind])
    return content.getvalue()
