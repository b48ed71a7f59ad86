"""Both errors and their proven bounds against the samples.

If any error has been measured by its tail, the axis holds logarithms, since such chances may be too
small for a float.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pacgym.arrays import Floats
from pacgym.lab import formatting
from pacgym.lab.reports import plotting
from pacgym.lab.reports.plotting import across
from pacgym.lab.storage.store import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ERRORS = {
    "soundness": ("attack wins", plotting.ORANGE, "--"),
    "completeness": ("honest fails", "#1d4ed8", ":"),
}
_MARKERS = (
    ("", "o", "full"),
    (", annealed (no upper limit)", "D", "none"),
    (", at most (none seen)", "v", "none"),
)
_PLAIN, _ANNEALED, _NONE_SEEN = range(3)
_LIMITS = ("rate", "low", "high")
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def draw(
    points: Sequence[Record], deltas: Sequence[float], marks: Record, *, joined: bool
) -> "Figure":
    """From points with `samples`, `soundness` and `completeness`. Each mark is a number of samples.

    Where errors lie far below δ, one panel shows those near it, and a second shows them all.
    """
    points = sorted(points, key=lambda point: point["samples"])
    m, by_tail = np.array([p["samples"] for p in points]), any(map(formatting.tails, points))
    read = _logarithms if by_tail else _counted
    series = {error: np.array([read(p[error]) for p in points], dtype=float).T for error in _ERRORS}
    height = math.log10 if by_tail else float
    least = height(min(deltas))
    # The rates and the bounds decide the depth. A lower limit may lie far below both.
    lowest = np.nanmin([each[[1, 4]] for each in series.values()], initial=least)
    near = min(-12, 2.5 * least)
    depths = [near, lowest] if lowest < 2 * near else [lowest]
    figure, panels = plotting.canvas(3.2 + 1.6 * len(depths), rows=[2, 1][: len(depths)])
    for axes, depth in zip(panels, depths, strict=True):
        _plot(axes, m, series, joined, by_tail)
        plotting.delta_lines(axes, deltas, height)
        _samples_axis(axes, marks)
        if by_tail:
            axes.set(ylabel="error", ylim=(1.08 * depth, -0.04 * depth))
            axes.locator_params("y", nbins=6, integer=True, steps=[1, 2, 5, 10])
        else:
            # Linear near 0, so that a count of none has a place.
            linear = 10 ** np.floor(np.log10(least / 20))
            axes.set_yscale("symlog", linthresh=linear, linscale=0.5)
            axes.set(ylabel="error", ylim=(-linear / 5, 1.3))
        axes.yaxis.set_major_formatter(_power if by_tail else plotting.percent)
    axes.set_xlabel("verifier's samples")
    if len(depths) > 1:
        axes.set_title("The same, to its full depth", size=9)
    return plotting.with_legend(figure)


def _counted(measured: Record) -> Sequence[float | None]:
    """Which of `_MARKERS` it has, its rate, its limits and its bound. None is not drawn."""
    return [_PLAIN, *(measured[key] for key in (*_LIMITS, "proven_bound"))]


def _logarithms(measured: Record) -> Sequence[float | None]:
    """As `_counted`. An estimate by annealing is drawn only if the count saw nothing."""
    rate, low, high, bound = (math.log10(x) if x else None for x in _counted(measured)[1:])
    tail = measured.get("tail") or {}
    if tail.get("method") == "exact":
        rate, low, high = (tail[f"log10_{key}"] for key in _LIMITS)
    elif tail.get("log10_rate") is not None and not measured["count"]:
        return _ANNEALED, tail["log10_rate"], tail["log10_low"], tail["log10_rate"], bound
    if rate is None:
        return _NONE_SEEN, high, None, None, bound
    return _PLAIN, rate, low, high, bound


def _plot(
    axes: "Axes", m: Floats, series: Mapping[str, Floats], joined: bool, by_tail: bool
) -> None:
    banded, at = joined and not by_tail, np.unique(m)
    for shift, (error, (label, colour, dashes)) in zip((1, 1.03), _ERRORS.items(), strict=True):
        kinds, rate, low, high, bound = series[error]
        x = m if joined else m * shift
        plot = partial(axes.plot, color=colour, linewidth=1, markersize=3 if joined else 5)
        if banded:
            band = across(m, low, np.min), across(m, high, np.max)
            axes.fill_between(at, *band, color=colour, alpha=0.18, linewidth=0)
        else:
            axes.vlines(x, low, high, color=colour, alpha=0.35, linewidth=5)
        if joined:
            plot(at, across(m, np.where(kinds == _NONE_SEEN, np.nan, rate), np.mean))
        for kind, (remark, marker, fill) in enumerate(_MARKERS):
            if (shown := (kinds == kind) & np.isfinite(rate)).any():
                plot(x[shown], rate[shown], marker, fillstyle=fill, label=label + remark)
        if np.isfinite(bound).any():
            style, size = (f"_{dashes}", 4) if joined else ("_", 16)
            plot(x, bound, style, linewidth=1.6, markersize=size, label=f"proven bound, {error}")
    seeds = joined and len(at) < len(m)
    if seeds:
        mean = "geometric mean" if by_tail else "mean"
        axes.plot([], [], color="C7", linewidth=1, label=f"{mean} of the seeds (a point each)")
    shade = "span of the seeds' own intervals" if seeds and banded else "99% interval at each point"
    plotting.band(axes, shade + "\n(it may be smaller than the point)" * by_tail)


def _samples_axis(axes: "Axes", marks: Mapping[str, int | None]) -> None:
    for (name, samples), colour in zip(marks.items(), ("C7", "C2", "C4", "C5"), strict=False):
        if samples:
            axes.axvline(samples, color=colour, linestyle=":", label=f"{name}: {samples:,}")
    axes.set_xscale("log")
    left, right = axes.get_xlim()
    axes.set_xlim(left / 1.6, right * 1.6)
    plotting.log_ticks(axes.xaxis)


def _power(log10: float, place: float) -> str:
    return "10" + f"{log10:.0f}".translate(_RAISED) if round(log10) else "1"
