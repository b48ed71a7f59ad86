"""What the figures share. Matplotlib is imported only when one is drawn."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pacgym.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

ORANGE = "#c2410c"


def across(x: Floats, y: Floats, summary: Callable[[Floats], float]) -> list[float]:
    """Of the seeds at each distinct x, from the least."""
    return [summary(y[x == each]) for each in np.unique(x)]


def canvas(
    height: float = 4.0, width: float = 5.6, rows: Sequence[int] = (1,), columns: int = 1
) -> tuple["Figure", list["Axes"]]:
    """A figure and its panels. `rows` are their relative heights."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained")
    figure.subplots(len(rows), columns, sharey="row", height_ratios=rows)
    return figure, figure.axes


def with_legend(figure: "Figure", columns: int = 2) -> "Figure":
    """Below the figure, for its first panel."""
    handles = figure.axes[0].get_legend_handles_labels()[0]
    figure.legend(handles=handles, loc="outside lower center", ncols=columns)
    return figure


def entry(name: str) -> str:
    """A user's name as a label. A legend would leave out one that begins with an underscore."""
    return f" {name}" if name.startswith("_") else name


def band(axes: "Axes", label: str) -> None:
    """An entry in the legend that says what the shaded bands are."""
    axes.fill([], [], color="C7", alpha=0.3, label=label)


def short(value: float, place: float) -> str:
    units = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))
    return next((f"{value / size:g}{unit}" for size, unit in units if value >= size), f"{value:g}")


def percent(value: float, place: float) -> str:
    return f"{100 * value:g}%"


def log_ticks(axis: "Axis") -> None:
    from matplotlib.ticker import LogLocator

    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,), numticks=8))
    axis.set_major_formatter(short)
    axis.set_minor_formatter("")


def delta_lines(
    axes: "Axes", deltas: Iterable[float], height: Callable[[float], float] = float
) -> None:
    for dashes, delta in enumerate(sorted(set(deltas))):
        line = (0, (12 / dashes, 2)) if dashes else "-"
        axes.axhline(height(delta), color="black", lw=0.8, linestyle=line, label=f"δ = {delta:g}")
