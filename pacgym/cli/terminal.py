"""A page, drawn in the terminal."""

from typing import TextIO

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from pacgym.lab.formatting import printable
from pacgym.lab.reports.page import Hint, Note, Page, Table, Title

_COLOURS = {"held": "green", "violated": "bold red", "inconclusive": "yellow"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise  # Rich would exit with 1, which is a verdict.


def show(page: Page, output: TextIO | None = None) -> None:
    """Figures and details are left to the report."""
    console = _Console(file=output)
    if not console.is_terminal:
        console.width = 120
    for block in page:
        match block:
            case str():
                console.print(_text(block))
            case Title(subject=subject) if subject:
                console.print(_text(subject, "bold"), soft_wrap=True)
            case Note(text, alert, unbroken):
                console.print(_text(text, "yellow" if alert else ""), soft_wrap=unbroken)
            case Hint(text):
                console.print(_text(text), soft_wrap=True)
            case Table(rows) if rows:
                console.print(_table(block))


def _text(words: str, style: str = "") -> Text:
    """Rich looks for no markup in a `Text`, so users' names and paths stay as they are."""
    return Text(printable(words), style)


def _table(table: Table) -> rich.table.Table:
    title = _text(f"\n{table.title}", "italic") if table.title else None
    drawn = rich.table.Table(box=box.SIMPLE_HEAD, title=title, title_justify="left", pad_edge=False)
    headings = [each for each in table.rows[0] if each not in table.details]
    for heading in headings:
        drawn.add_column(_text(heading), overflow="fold")
    for row in table.rows:
        cells = [str(row[heading]) for heading in headings]
        drawn.add_row(*(_text(each, _COLOURS.get(each.partition(" (")[0], "")) for each in cells))
    return drawn
