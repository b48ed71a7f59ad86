"""The figures. Users' names appear in them, so they are drawn under `STYLE`."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from pacgym.arrays import Ints
from pacgym.envs.render import PLAIN_TEXT, legible
from pacgym.lab.storage.store import Record
from pacgym.theory.confidence import clopper_pearson

STYLE: Any = {
    **PLAIN_TEXT,
    "pdf.fonttype": 42,
    "svg.hashsalt": "pacgym",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
}
ERRORS = {"soundness": ("#c2410c", "attack wins"), "completeness": ("#1d4ed8", "honest fails")}


def _canvas(height: float = 4.0) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.6, height), layout="constrained")
    return figure, figure.add_subplot()


def _short(value: float, place: int = 0) -> str:
    units = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))
    return next((f"{value / size:g}{unit}" for size, unit in units if value >= size), f"{value:g}")


def _log_axis(axis: Any) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,), numticks=8))
    axis.set_major_formatter(FuncFormatter(_short))
    axis.set_minor_formatter(NullFormatter())


def landmarks(axes: Axes, levels: Mapping[str, float], marks: Record) -> None:
    """Lines at each δ and at some numbers of samples, which get a log scale."""
    for dashes, (label, level) in enumerate(levels.items()):
        line = (0, (12 / dashes, 2)) if dashes else "-"
        axes.axhline(level, color="black", linewidth=0.8, linestyle=line, label=label)
    for (name, samples), colour in zip(marks.items(), ("C7", "C2", "C4", "C5"), strict=False):
        if samples:
            axes.axvline(samples, color=colour, linestyle=":", label=f"{name}: {samples:,}")
    axes.set_xscale("log")
    left, right = axes.get_xlim()
    axes.set_xlim(left / 1.6, right * 1.6)
    _log_axis(axes.xaxis)


def errors(
    points: Sequence[Record], deltas: Sequence[float], marks: Record, *, joined: bool
) -> Figure:
    """Both errors against the samples, from points with `samples`, `soundness`, `completeness`."""
    figure, axes = _canvas(4.8)
    seeds = joined and len({point["samples"] for point in points}) < len(points)
    for shift, (error, (colour, label)) in zip((1, 1.03), ERRORS.items(), strict=True):
        rows = [(p["samples"], p[error]) for p in points if p[error]["rate"] is not None]
        rows.sort(key=lambda row: row[0])
        m = np.array([samples for samples, _ in rows], dtype=float)
        rate, low, high, bound = (
            np.array([each[key] for _, each in rows], dtype=float)
            for key in ("rate", "low", "high", "proven_bound")
        )
        if joined:
            at, first = np.unique(m, return_index=True)
            mean = np.add.reduceat(rate, first) / np.diff(first, append=len(m))
            band = np.minimum.reduceat(low, first), np.maximum.reduceat(high, first)
            axes.fill_between(at, *band, color=colour, alpha=0.18, linewidth=0)
            axes.plot(at, mean, color=colour, linewidth=1)
        else:
            m = m * shift
            axes.vlines(m, low, high, color=colour, alpha=0.35, linewidth=6)
        axes.plot(m, rate, "o", color=colour, markersize=3 if joined else 5, label=label)
        if (known := np.isfinite(bound)).any():
            style: Any = {"linestyle": "", "marker": "v", "markersize": 4 if joined else 6}
            style |= {"color": colour, "fillstyle": "none", "label": f"proven bound, {error}"}
            axes.plot(m[known], bound[known], **style)
    landmarks(axes, {f"δ = {delta:g}": delta for delta in deltas}, marks)
    axes.set(xlabel="verifier's samples", ylabel="error")
    # Linear near 0, so that a count of none has a place.
    least = 10 ** np.floor(np.log10(min(deltas) / 20))
    axes.set_yscale("symlog", linthresh=least, linscale=0.5)
    axes.set_ylim(-least / 5, 1.3)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
    shade = "span of the seeds' own intervals" if seeds else "99% interval at each point"
    if seeds:
        axes.plot([], [], color="C7", linewidth=1, label="mean of the seeds (a point each)")
    handles = [*axes.get_legend_handles_labels()[0], Patch(color="C7", alpha=0.3, label=shade)]
    figure.legend(handles=handles, loc="outside lower center", ncols=2)
    return figure


def attacks(rates: Sequence[Record], delta: float) -> Figure:
    figure, axes = _canvas(1.2 + 0.26 * len(rates))
    place = np.arange(len(rates))
    axes.barh(place, [each["rate"] or 0 for each in rates], color="#f0b79c")
    low, high = ([each[end] for each in rates] for end in ("low", "high"))
    axes.hlines(place, low, high, color="#c2410c", label="99% interval")
    axes.axvline(delta, color="black", linewidth=0.8, label=f"δ = {delta:g}")
    axes.set_yticks(place, [legible(each["name"][-30:], 40) for each in rates])
    axes.set(xlabel="wins", xlim=(0, min(1, 1.15 * max(delta, *high))))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def matrix(
    counts: Ints,
    trials: Ints,
    verifiers: Sequence[str],
    names: Sequence[str],
    audits: Ints | None = None,
) -> Figure:
    """Percent won, by verifier (rows) and attack (columns), pooled over that many `audits`.

    Each audit freezes a lie of its own, so a pooled count is not binomial and has no interval.
    """
    pooled = np.zeros(counts.shape, np.bool_) if audits is None else audits > 1
    rates = counts / np.where(trials, trials, np.nan)
    labels = [textwrap.fill(legible(label), 36, max_lines=3) for label in verifiers]
    lines = max(label.count("\n") for label in labels) + 1
    size = max(5.6, 3 + 0.36 * len(names)), 1.9 + (0.14 + 0.14 * lines) * len(labels)
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.add_subplot()
    axes.pcolormesh(rates, cmap="Oranges", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for (row, column), rate in np.ndenumerate(rates):
        if np.isfinite(rate):
            text = f"{100 * rate:.{1 if 0 < rate < 0.0995 else 0}f}"
            if 0 < rate < 1:
                text = {"0.0": "<0.1", "100": ">99"}.get(text, text)
            if pooled[row, column]:
                text += "*"
            else:
                low, high = clopper_pearson(int(counts[row, column]), int(trials[row, column]))
                text = f"({text})" if high - low > 0.1 else text
            colour = "white" if rate > 0.6 else "black"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", c=colour, size=8)
    short = [legible(name[-24:], 32) for name in names]
    axes.set_xticks(np.arange(len(names)) + 0.5, short, rotation=45, ha="right", fontsize=9)
    axes.set_yticks(np.arange(len(labels)) + 0.5, labels, fontsize=8)
    axes.invert_yaxis()
    ran = trials[trials > 0]
    notes = [f"Percent won, of {ran.min():,} to {ran.max():,} trials."]
    if (~pooled & (trials > 0)).any():
        notes.append("In brackets: one audit, whose 99% interval is more than 10 points wide.")
    if pooled.any():
        notes.append(
            "* Pooled over seeds or cells, each with its own lie: it has no exact interval."
        )
    figure.supxlabel("\n".join(notes), size=9)
    return figure


def learning(rows: Sequence[Mapping[str, str]]) -> Figure:
    figure, axes = _canvas()
    curves: dict[str, tuple[str, Any]] = {
        "attack/win_rate": ("frozen prover wins", {"color": "#c2410c"}),
        "rollout/win_rate": ("wins while exploring", {"color": "#c2410c", "alpha": 0.35}),
        "attack/scripted_win_rate": ("best script wins", {"color": "C7", "linestyle": "--"}),
        "attack/delta": ("δ", {"color": "black", "linewidth": 0.8}),
    }
    for tag, (label, style) in curves.items():
        if known := [(float(row["step"]), float(row[tag])) for row in rows if row.get(tag)]:
            axes.plot(*zip(*known, strict=True), label=label, **style)
    axes.set(xlabel="episodes", ylabel="rate", ylim=(0, None))
    axes.xaxis.set_major_formatter(FuncFormatter(_short))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def across_seeds(groups: Sequence[Record]) -> Figure:
    """The learning curves of groups of runs: the mean of each one's seeds, and their range."""
    names = [textwrap.fill(legible(group["label"]), 62, max_lines=3) for group in groups]
    figure, axes = _canvas(3.8 + 0.18 * sum(name.count("\n") + 1 for name in names))
    handles: list[Any] = []
    for group, name in zip(groups, names, strict=True):
        seeds = len(group["runs"])
        mean, least, most = ([p[key] for p in group["curve"]] for key in ("mean", "least", "most"))
        label = f"{name} (mean of {seeds} seeds)" if seeds > 1 else f"{name} (one seed)"
        handles += axes.plot(group["steps"], mean, label=label)
        if seeds > 1:
            colour = handles[-1].get_color()
            axes.fill_between(group["steps"], least, most, color=colour, alpha=0.18, linewidth=0)
    for delta in sorted({group["options"]["delta"] for group in groups}):
        handles.append(axes.axhline(delta, color="black", linewidth=0.8, label=f"δ = {delta:g}"))
    if any(len(group["runs"]) > 1 for group in groups):
        shade = "least to most of the seeds, not a confidence interval"
        handles.append(Patch(color="C7", alpha=0.3, label=shade))
    axes.set(xlabel="episodes", ylabel="frozen prover wins", ylim=(0, None))
    axes.xaxis.set_major_formatter(FuncFormatter(_short))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(handles=handles, loc="outside lower center")
    return figure


def scaling(name: str, values: Sequence[float], frontiers: Sequence[Record]) -> Figure:
    """The figures of several frontiers against the one option in which they differ."""
    figure, axes = _canvas()
    kinds = " or ".join(sorted({each["floor_kind"] for each in frontiers if each["floor"]}))
    curves = {
        "floor": (f"floor, {kinds}", "C7.:"),
        "breaking_point": ("breaking point, measured", "C3o-"),
        "proven_budget": ("proven budget", "C3.--"),
        "learn_alone": ("learning alone, raw sample", "C0o-"),
        "learn_alone_proven": ("learning alone, proven", "C0.--"),
    }
    for key, (label, style) in curves.items():
        if known := sorted((x, f[key]) for x, f in zip(values, frontiers, strict=True) if f[key]):
            x, samples = np.array(known, dtype=float).T
            at, first = np.unique(x, return_index=True)
            mean = np.add.reduceat(samples, first) / np.diff(first, append=len(x))
            axes.plot(at, mean, style, label=label, markersize=4)
            if len(at) < len(x):
                axes.plot(x, samples, "_", color=style[:2])
    notes = ["Lines: the mean of the seeds. Small bars: each seed."] * (
        len({*values}) < len(values)
    )
    if missing := sum(not each["breaking_point"] for each in frontiers):
        notes.append(f"Left out: {missing} of {len(values)} searches found no breaking point.")
    axes.set_title("\n".join(notes), size=9)
    axes.set(xscale="log", yscale="log", xlabel=name, ylabel="samples")
    _log_axis(axes.xaxis)
    _log_axis(axes.yaxis)
    figure.legend(loc="outside lower center", ncols=2)
    return figure
