"""The blocks in which a result is laid out. The terminal and HTML both draw them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import matplotlib.figure

Row: TypeAlias = Mapping[str, object]
"""The cells, by their headings. Two columns with no heading are told apart as "" and " "."""


@dataclass(frozen=True)
class Title:
    """A report has both parts, and the terminal only the subject."""

    kind: str
    subject: str = ""


@dataclass(frozen=True)
class Note:
    """A sentence that needs more care than a plain `str`."""

    text: str
    alert: bool = False
    unbroken: bool = False
    """Whether it stays on one line in the terminal, as a path must."""


@dataclass(frozen=True)
class Hint:
    """A line for the terminal only, and never broken: where a file is, or what to run next."""

    text: str


@dataclass(frozen=True)
class Table:
    """All rows have the same headings. A table with no rows is left out."""

    rows: Sequence[Row]
    title: str = ""
    details: Collection[str] = ()
    """The columns for which only a report has room."""


@dataclass(frozen=True)
class Figure:
    """Only a report calls `draw`, so the terminal needs no matplotlib."""

    title: str
    name: str
    """The stem of its files."""
    draw: Callable[[], "matplotlib.figure.Figure"]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Details:
    """Blocks for a report only. The terminal never starts their generator, which may read files."""

    blocks: "Page"


Block: TypeAlias = str | Title | Note | Hint | Table | Figure | Details
Page: TypeAlias = Iterable[Block]
