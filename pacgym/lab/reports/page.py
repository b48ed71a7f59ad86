"""What a report is made of, and the page that shows it."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jinja2
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Section:
    title: str
    text: Sequence[str] = ()
    figure: Figure | None = None
    name: str = ""
    """The stem of the figure's files."""
    table: Sequence[Sequence[Any]] = ()
    """The headings, then the rows."""


@dataclass(frozen=True)
class Page:
    title: str
    summary: Sequence[str]
    warnings: Sequence[str]
    sections: list[Section] = field(default_factory=list)


def drawn(figure: Figure, kind: str) -> bytes:
    """As `svg` or `pdf`, with no date in it, so that the same result gives the same file."""
    content = io.BytesIO()
    figure.savefig(
        content, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None}
    )
    return content.getvalue()


def html(page: Page, svgs: dict[str, bytes]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pacgym.lab.reports", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    images = {name: base64.b64encode(svg).decode() for name, svg in svgs.items()}
    return environment.get_template("page.html").render(page=page, images=images)
