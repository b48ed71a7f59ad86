"""The one chart of values against an axis. Matplotlib is imported only when one is drawn."""

import itertools
import statistics
import textwrap
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from pacgym.envs.render import legible
from pacgym.lab.records import grouped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Point: TypeAlias = Sequence[float | None]
"""x and y, and perhaps the ends of an interval. One whose y is None is left out."""
_NUMBER = "{x:,g}"


class Series(NamedTuple):
    label: str
    points: Sequence[Point]
    style: str
    """As in `Axes.plot`, with a colour."""
    banded: bool = False
    """Whether its intervals are one band, rather than a bar each."""


def means(points: Sequence[Point]) -> Sequence[Point]:
    """Of the seeds at each x, from the least x."""
    at = grouped((each for each in points if each[1] is not None), itemgetter(0))
    return sorted((x, statistics.fmean(map(itemgetter(1), same))) for x, same in at.items())


def canvas(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def chart(
    drawn: Sequence[Series],
    *,
    tick: str | Callable[..., str] = _NUMBER,
    levels: Mapping[str, float] = {},
    marks: Mapping[str, float] = {},
    note: str = "",
    **settings: object,
) -> "Figure":
    """The series above their legend. `settings` are the keywords of `Axes.set`.

    `tick` writes a value of y. `levels` are labelled lines across the axes, and `marks` up them.
    """
    from matplotlib.ticker import LogLocator

    figure = canvas(5.8, 4)
    axes = figure.subplots()
    for series in drawn:
        _plot(axes, series)
    for (label, y), dashes in zip(levels.items(), itertools.cycle(["-", "--", "-.", ":"])):
        axes.axhline(y, color="black", linewidth=0.8, linestyle=dashes, label=label)
    for colour, (label, x) in enumerate(marks.items(), 2):
        axes.axvline(x, color=f"C{colour}", linestyle=":", label=label)
    axes.set(**settings)
    for axis, written in ((axes.xaxis, _NUMBER), (axes.yaxis, tick)):
        low, high = axis.get_view_interval()
        if axis.get_scale() == "log":
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
        axis.set_major_formatter(written)
        axis.set_minor_formatter("")
    _, labels = axes.get_legend_handles_labels()
    columns = 1 if max(map(len, labels)) > 40 else 2
    figure.legend(loc="outside lower center", ncols=columns, title=note)
    figure.set_figheight(3.6 + 0.2 * len("\n".join(labels).splitlines()) / columns)
    return figure


def _plot(axes: "Axes", series: Series) -> None:
    if known := [point for point in series.points if point[1] is not None]:
        x, y, *ends = np.array(known, dtype=float).T
        # A legend would leave out a user's name that begins with an underscore, but for the space.
        label = textwrap.fill(legible(series.label), 62, max_lines=3, initial_indent=" ")
        (line,) = axes.plot(x, y, series.style, label=label, markersize=4)
        if ends:
            shade = axes.fill_between if series.banded else axes.vlines
            shade(x, *ends, color=line.get_color(), alpha=0.25, linewidth=0 if series.banded else 4)
