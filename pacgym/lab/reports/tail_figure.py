"""Both errors and their proven bounds against the samples, over many orders of magnitude.

Such chances may be too small for a float, so the axis holds their logarithms.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pacgym.lab.reports.figures import ERRORS, landmarks
from pacgym.lab.storage.store import Record

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_KINDS: dict[str, dict[str, Any]] = {
    "{}": {"marker": "o"},
    "{}, annealed (no upper limit)": {"marker": "D", "fillstyle": "none"},
    "{}, at most (none seen)": {"marker": "v", "fillstyle": "none", "linestyle": ""},
}


def _power(log10: float, place: int = 0) -> str:
    return "10" + f"{log10:.0f}".translate(_RAISED) if round(log10) else "1"


def _logs(measured: Record) -> tuple[int, float, float, float]:
    """Which of `_KINDS` it is, where it is drawn, and its limits. NaN is not drawn."""
    tail = measured.get("tail") or {}
    method, keys = tail.get("method"), ("rate", "low", "high")
    if method == "exact" or (method and tail["log10_rate"] is not None and not measured["count"]):
        found = [tail[f"log10_{key}"] for key in keys]
    else:
        method, found = None, [math.log10(measured[k]) if measured[k] else None for k in keys]
    rate, low, high = np.array(found, dtype=float)
    if np.isnan(rate):
        return 2, high, math.nan, math.nan
    return (1, rate, low, rate) if method == "annealed" else (0, rate, low, high)


def _draw(axes: Axes, points: Sequence[Record], joined: bool) -> float:
    """It returns the lowest value drawn."""
    m, drawn = np.array([point["samples"] for point in points], dtype=float), [0.0]
    for error, (colour, label) in ERRORS.items():
        kinds, rate, low, high = np.array([_logs(point[error]) for point in points]).T
        axes.vlines(m, low, high, color=colour, alpha=0.35, linewidth=5)
        line: Any = {"color": colour, "linewidth": 1, "markersize": 3 if joined else 5}
        line |= {} if joined else {"linestyle": ""}
        for kind, (name, style) in enumerate(_KINDS.items()):
            if (shown := (kinds == kind) & np.isfinite(rate)).any():
                axes.plot(m[shown], rate[shown], label=name.format(label), **line | style)
        bound = np.log10([point[error]["proven_bound"] or math.nan for point in points])
        if np.isfinite(bound).any():
            dashes = {"linestyle": "--" if error == "soundness" else (0, (1, 3)), "linewidth": 1.6}
            bounded = line | (dashes if joined else {"marker": "_", "markersize": 16})
            axes.plot(m, bound, label=f"proven bound, {error}", **bounded)
        drawn += [*rate, *bound]
    return float(np.nanmin(drawn))


def errors(
    points: Sequence[Record], deltas: Sequence[float], marks: Record, *, joined: bool
) -> Figure:
    """Where errors lie far below δ, one panel shows those near it, and a second shows them all."""
    points = sorted(points, key=lambda point: point["samples"])
    levels = {f"δ = {delta:g}": math.log10(delta) for delta in deltas}
    near = min(-12, 2.5 * min(levels.values()))
    lowest = min(_draw(Figure().add_subplot(), points, joined), *levels.values())
    depths = [near, lowest] if lowest < 2 * near else [lowest]
    figure = Figure(figsize=(5.6, 3.2 + 1.6 * len(depths)), layout="constrained")
    panels = figure.subplots(len(depths), squeeze=False, height_ratios=[2, 1][: len(depths)])[:, 0]
    for axes, depth in zip(panels, depths, strict=True):
        _draw(axes, points, joined)
        landmarks(axes, levels, marks)
        axes.set(ylabel="error", ylim=(1.08 * depth, -0.04 * depth))
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(FuncFormatter(_power))
    panels[-1].set_xlabel("verifier's samples")
    if len(panels) > 1:
        panels[-1].set_title("The same, to its full depth", size=9)
    handles, labels = panels[0].get_legend_handles_labels()
    title = "Bars are 99% intervals, and may be smaller than their points."
    figure.legend(
        handles, labels, loc="outside lower center", ncols=2, title=title
    ).get_title().set_fontsize(8)
    return figure
