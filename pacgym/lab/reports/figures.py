"""The figures, but for that of both errors. They hold users' names, so they need `STYLE`."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pacgym.arrays import Ints
from pacgym.envs.render import PLAIN_TEXT, legible
from pacgym.lab.bench.scores import MEANS
from pacgym.lab.reports import plotting
from pacgym.lab.reports.plotting import ORANGE, canvas, with_legend
from pacgym.lab.storage.store import Record
from pacgym.theory.confidence import clopper_pearson

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

STYLE = PLAIN_TEXT | {
    "pdf.fonttype": 42,
    "svg.hashsalt": "pacgym",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
}


def attacks(rates: Sequence[Record], delta: float) -> "Figure":
    figure, (axes,) = canvas(1.2 + 0.26 * len(rates))
    place = range(len(rates))
    axes.barh(place, [each["rate"] or 0 for each in rates], color="#f0b79c")
    low, high = ([each[end] for each in rates] for end in ("low", "high"))
    axes.hlines(place, low, high, color=ORANGE, label="99% interval")
    axes.axvline(delta, color="black", linewidth=0.8, label=f"δ = {delta:g}")
    axes.set_yticks(place, [legible(each["name"][-30:], 40) for each in rates])
    axes.set(xlabel="wins", xlim=(0, min(1, 1.15 * max(delta, *high))))
    axes.xaxis.set_major_formatter(plotting.percent)
    axes.invert_yaxis()
    return with_legend(figure)


def matrix(
    counts: Ints,
    trials: Ints,
    verifiers: Sequence[str],
    names: Sequence[str],
    audits: Ints | int = 1,
) -> "Figure":
    """Percent won, by verifier (rows) and attack (columns), pooled over that many `audits`.

    Each audit freezes a lie of its own, so a pooled count is not binomial and has no interval.
    """
    pooled = (trials > 0) & (audits > 1)
    rates = counts / np.where(trials, trials, np.nan)
    labels = [textwrap.fill(legible(label), 36, max_lines=3) for label in verifiers]
    lines = max(label.count("\n") for label in labels) + 1
    figure, (axes,) = canvas(
        1.9 + (0.14 + 0.14 * lines) * len(labels), max(5.6, 3 + 0.36 * len(names))
    )
    axes.pcolormesh(rates, cmap="Oranges", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for row, column in np.argwhere(trials):
        rate = rates[row, column]
        text = f"{100 * rate:.{1 if 0 < rate < 0.0995 else 0}f}"
        if 0 < rate < 1:
            text = {"0.0": "<0.1", "100": ">99"}.get(text, text)
        low, high = clopper_pearson(counts[row, column], trials[row, column])
        if pooled[row, column]:
            text += "*"
        elif high - low > 0.1:
            text = f"({text})"
        colour = "white" if rate > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", c=colour, size=8)
    short = [legible(name[-24:], 32) for name in names]
    axes.set_xticks(np.arange(len(names)) + 0.5, short, rotation=45, ha="right", fontsize=9)
    axes.set_yticks(np.arange(len(labels)) + 0.5, labels, fontsize=8)
    axes.invert_yaxis()
    ran = trials[trials > 0]
    notes = [f"Percent won, of {ran.min():,} to {ran.max():,} trials."]
    if pooled.sum() < len(ran):
        notes.append("In brackets: one audit, whose 99% interval is more than 10 points wide.")
    if pooled.any():
        notes.append(
            "* Pooled over seeds or cells, each with its own lie: it has no exact interval."
        )
    figure.supxlabel("\n".join(notes), size=9)
    return figure


def _over_episodes(axes: "Axes", label: str) -> None:
    axes.set(xlabel="episodes", ylabel=label, ylim=(0, None))
    axes.xaxis.set_major_formatter(plotting.short)
    axes.yaxis.set_major_formatter(plotting.percent)


def learning(rows: Sequence[Mapping[str, str]]) -> "Figure":
    figure, (axes,) = canvas()
    for tag, label, colour, line in (
        ("attack/win_rate", "frozen prover wins", ORANGE, "-"),
        ("rollout/win_rate", "wins while exploring", (ORANGE, 0.35), "-"),
        ("attack/scripted_win_rate", "best script wins", "C7", "--"),
        ("attack/delta", "δ", "black", "-"),
    ):
        if known := [(float(row["step"]), float(row[tag])) for row in rows if row.get(tag)]:
            axes.plot(*zip(*known, strict=True), line, color=colour, label=label)
    _over_episodes(axes, "rate")
    return with_legend(figure)


def across_seeds(groups: Sequence[Record]) -> "Figure":
    """The learning curves of groups of runs: the mean of each one's seeds, and their range."""
    names = [textwrap.fill(legible(group["label"]), 62, max_lines=3) for group in groups]
    figure, (axes,) = canvas(3.8 + 0.18 * sum(name.count("\n") + 1 for name in names))
    for group, name in zip(groups, names, strict=True):
        seeds, steps = len(group["runs"]), group["steps"]
        mean, least, most = ([p[key] for p in group["curve"]] for key in ("mean", "least", "most"))
        label = f"{name} (mean of {seeds} seeds)" if seeds > 1 else f"{name} (one seed)"
        (line,) = axes.plot(steps, mean, label=plotting.entry(label))
        axes.fill_between(steps, least, most, color=line.get_color(), alpha=0.18, linewidth=0)
    plotting.delta_lines(axes, [group["options"]["delta"] for group in groups])
    if any(len(group["runs"]) > 1 for group in groups):
        plotting.band(axes, "least to most of the seeds, not a confidence interval")
    _over_episodes(axes, "frozen prover wins")
    return with_legend(figure, 1)


def scaling(option: str, frontiers: Sequence[Record]) -> "Figure":
    """The figures of several frontiers against the one option in which they differ."""
    figure, (axes,) = canvas()
    values = [each["settings"][option] for each in frontiers]
    kinds = " or ".join(sorted({each["floor_kind"] for each in frontiers if each["floor"]}))
    for key, label, style in (
        ("floor", f"floor, {kinds}", "C7.:"),
        ("breaking_point", "breaking point, measured", "C3o-"),
        ("proven_budget", "proven budget", "C3.--"),
        ("learn_alone", "learning alone, raw sample", "C0o-"),
        ("learn_alone_proven", "learning alone, proven", "C0.--"),
    ):
        if known := [(x, f[key]) for x, f in zip(values, frontiers, strict=True) if f[key]]:
            x, samples = np.array(known, dtype=float).T
            at = np.unique(x)
            axes.plot(at, plotting.across(x, samples, np.mean), style, label=label, markersize=4)
            if len(at) < len(x):
                axes.plot(x, samples, "_", color=style[:2])
    notes = []
    if len(set(values)) < len(values):
        notes.append("Lines: the mean of the seeds. Small bars: each seed.")
    if missing := sum(not each["breaking_point"] for each in frontiers):
        notes.append(f"Left out: {missing} of {len(values)} searches found no breaking point.")
    axes.set_title("\n".join(notes), size=9)
    axes.set(xscale="log", yscale="log", xlabel=option, ylabel="samples")
    plotting.log_ticks(axes.xaxis)
    plotting.log_ticks(axes.yaxis)
    return with_legend(figure)


def scores(labelled: Sequence[Record]) -> "Figure":
    """A benchmark's scores against the calls, with a panel for each part of the tasks."""
    curves = defaultdict(list)
    for each in sorted(labelled, key=lambda each: each["calls"]):
        curves[each["label"]].append(each)
    # Benchmarks are compared only on the same tasks, so all have the same parts.
    parts = [name for name in ("tuning_score", "held_out_score") if labelled[0][name] is not None]
    budgets = sorted({each["calls"] for each in labelled})
    figure, panels = canvas(4.2, 1.2 + 3.6 * len(parts), columns=len(parts))
    for axes, part in zip(panels, parts, strict=True):
        for label, curve in curves.items():
            calls, ends = [p["calls"] for p in curve], [p["intervals"].get(part) for p in curve]
            means, name = [p[part] for p in curve], plotting.entry(label)
            (line,) = axes.plot(calls, means, marker="o", clip_on=False, label=name)
            if all(ends):
                axes.vlines(calls, *zip(*ends, strict=True), color=line.get_color())
        axes.set(title=MEANS[part], xscale="log", ylim=(0, 1), xlabel="verifier calls")
        axes.set_xticks(budgets, [f"{each:,}" for each in budgets])
        axes.minorticks_off()
    panels[0].set_ylabel("mean share of the best win rate")
    return with_legend(figure, len(parts) + 1)
