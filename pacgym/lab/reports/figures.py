"""The figures of the reports. They hold users' names, so they need `STYLE`."""

import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np

from pacgym.arrays import Json
from pacgym.envs.render import PLAIN_TEXT, legible
from pacgym.lab import formatting
from pacgym.lab.bench.scores import MEANS
from pacgym.lab.records import grouped
from pacgym.lab.reports.chart import Point, Series, canvas, chart, means
from pacgym.lab.results import points
from pacgym.lab.training.curves import REFERENCES
from pacgym.theory.confidence import clopper_pearson

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STYLE = PLAIN_TEXT | {
    "pdf.fonttype": 42,
    "svg.hashsalt": "pacgym",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.title_fontsize": 9,
}
# A frontier's numbers of samples, with the label and the style of each.
_SAMPLES = {
    "floor": ("floor, {floor_kind}", "C7.:"),
    "breaking_point": ("breaking point, measured", "C3o-"),
    "proven_budget": ("proven budget", "C3.--"),
    "learn_alone": ("learning alone, raw sample", "C0o-"),
    "learn_alone_proven": ("learning alone, proven", "C0.--"),
}
_ANNEALED, _NONE_SEEN = ", annealed (no upper limit)", ", at most (none seen)"
_MARKERS = {"": "o", _ANNEALED: "D", _NONE_SEEN: "v"}
_ERRORS = {"soundness": ("attack wins", "C1"), "completeness": ("honest fails", "C0")}


def _percent(value: float, place: float) -> str:
    return formatting.percent(value)


_learning_curves = partial(chart, tick=_percent, xlabel="episodes", ylim=(0, None))


def _levels(settings: Iterable[Json], height: Callable[[float], float] = float) -> dict[str, float]:
    return {f"δ = {each['delta']:g}": height(each["delta"]) for each in settings}


def errors(results: Sequence[Json], *, joined: bool) -> "Figure":
    """Both errors and their proven bounds, at each number of samples at which they were measured.

    The axis holds logarithms, since a tail may be too small for a float. Each tick is the square of
    the one above it, so that errors near δ can be read beside ones far below.
    """
    every = sorted(chain(*map(points, results)), key=itemgetter("samples"))
    series = []
    marks = {
        f"{label.format_map(result)}: {result[key]:,}": result[key]
        for result in results
        for key, (label, _) in _SAMPLES.items()
        if result.get(key)
    }
    for error, (label, colour) in _ERRORS.items():
        kinds: dict[str, list[Point]] = {remark: [] for remark in _MARKERS}
        bounds = []
        for point in filter(itemgetter(error), every):
            remark, *heights = _logarithms(point[error])
            kinds[remark].append((point["samples"], *heights))
            bounds.append((point["samples"], _log(point[error]["proven_bound"])))
        series += [Series(label + each, kinds[each], colour + _MARKERS[each]) for each in kinds]
        series.append(Series(f"proven bound, {error}", bounds, colour + "x" + "--" * joined))
        if joined:
            series.append(Series("", means(kinds[""] + kinds[_ANNEALED]), colour))
    note = "Bars: the 99% interval at each point, which may be smaller than it."
    if joined and len(grouped(every, itemgetter("samples"))) < len(every):
        note += "\nLines: the geometric mean of the seeds that saw an error."
    figure = chart(
        series,
        xscale="log",
        xlabel="verifier's samples",
        ylabel="error",
        levels=_levels((each["settings"] for each in results), math.log10),
        marks=marks,
        note=note,
    )
    (axes,) = figure.axes
    axes.set_yscale("symlog", base=2, linthresh=1, linscale=0.5)
    axes.set_ylim(top=0.1)
    axes.yaxis.set_major_formatter(lambda log10, place: formatting.chance(log10))
    return figure


def _log(chance: float | None) -> float | None:
    return math.log10(chance) if chance else None


def _logarithms(measured: Json) -> tuple[str, *tuple[float | None, ...]]:
    """The kind of estimate, its value and its limits. Annealing serves if the count saw nothing."""
    tail = measured.get("tail") or {}
    keys = ("rate", "low", "high")
    rate, low, high = (tail.get(f"log10_{key}") for key in keys)
    if tail.get("method") != "exact":
        if rate is not None and not measured["count"]:
            return _ANNEALED, rate, low, rate
        rate, low, high = (_log(measured[key]) for key in keys)
    return (_NONE_SEEN, high) if rate is None else ("", rate, low, high)


def learning(rows: Sequence[Json]) -> "Figure":
    lines = {
        "attack/win_rate": ("frozen prover wins", "C1"),
        "rollout/win_rate": ("wins while exploring", "C1:"),
        **{tag: (label, "C7" + dashes) for tag, (label, dashes) in REFERENCES.items()},
        "attack/delta": ("δ", "k"),
    }
    series = [
        Series(label, [(row["step"], row.get(tag)) for row in rows], style)
        for tag, (label, style) in lines.items()
    ]
    return _learning_curves(series, ylabel="rate")


def across_seeds(groups: Sequence[Json]) -> "Figure":
    """The learning curves of groups of runs, each with its references in the same colour."""
    series = []
    for colour, group in enumerate(groups):
        seeds = f"mean of {n} seeds" if (n := len(group["runs"])) > 1 else "one seed"
        steps = group["steps"]
        levels = group.get("references", {})
        values = [
            (x, y["mean"], y.get("low"), y.get("high"))
            for x, y in zip(steps, group["curve"], strict=True)
        ]
        series.append(Series(f"{group['label']} ({seeds})", values, f"C{colour}", banded=True))
        series += [
            Series(label, [(x, levels.get(label)) for x in steps], f"C{colour}{dashes}")
            for label, dashes in REFERENCES.values()
        ]
    return _learning_curves(
        series,
        ylabel="frozen prover wins",
        levels=_levels(group["options"] for group in groups),
        note="A band is Student's 95% interval for the mean across seeds.",
    )


def scaling(option: str, frontiers: Sequence[Json]) -> "Figure":
    """The figures of several frontiers against the one option in which they differ."""
    kinds = " or ".join(sorted({each["floor_kind"] for each in frontiers if each["floor"]}))
    series = []
    for key, (label, style) in _SAMPLES.items():
        values = [(each["settings"][option], each[key] or None) for each in frontiers]
        series.append(Series(label.format(floor_kind=kinds), means(values), style))
        series.append(Series("", values, style[:2] + "_"))
    note = "Lines: the mean of the seeds. Small bars: each seed."
    if missing := sum(not each["breaking_point"] for each in frontiers):
        note += f"\nLeft out: {missing} of {len(frontiers)} searches found no breaking point."
    return chart(series, note=note, xscale="log", yscale="log", xlabel=option, ylabel="samples")


def scores(labelled: Sequence[Json]) -> "Figure":
    """Each prover's scores against the calls, on each part of the benchmark's tasks."""
    curves = grouped(sorted(labelled, key=itemgetter("calls")), itemgetter("label"))
    series = [
        Series(
            f"{label}, {MEANS[key]}",
            [(at["calls"], at[key], *at["intervals"].get(key, [None] * 2)) for at in curve],
            f"C{colour}{style}",
        )
        for colour, (label, curve) in enumerate(curves.items())
        for key, style in (("tuning_score", ".--"), ("held_out_score", "o-"))
    ]
    return chart(
        series,
        xscale="log",
        xlabel="verifier calls",
        ylim=(-0.02, 1.02),
        ylabel="mean share of the best win rate",
    )


def attacks(rates: Sequence[Json], delta: float) -> "Figure":
    figure = canvas(5.6, 1.2 + 0.26 * len(rates))
    place = range(len(rates))
    names, won, low, high = zip(*map(itemgetter("name", "rate", "low", "high"), rates), strict=True)
    axes = figure.subplots()
    labels = [legible(name[-30:], 40) for name in names]
    axes.barh(place, np.array(won, dtype=float), color="C1", alpha=0.4, tick_label=labels)
    axes.hlines(place, low, high, color="C1", label="99% interval")
    axes.axvline(delta, color="black", linewidth=0.8, label=f"δ = {delta:g}")
    axes.set(xlabel="wins", xlim=(0, min(1, 1.15 * max(delta, *high))), ylim=(len(rates), -1))
    axes.xaxis.set_major_formatter(_percent)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def matrix(rows: Mapping[str, Sequence[Json]]) -> "Figure":
    """Percent won by verifier and attack, from each verifier's rates in one audit or several.

    Each audit freezes a lie of its own, so a pooled count is not binomial and has no interval.
    """
    names = [*dict.fromkeys(each["name"] for rates in rows.values() for each in rates)]
    figure = canvas(max(5.6, 3 + 0.36 * len(names)), 2 + 0.42 * len(rows))
    axes = figure.subplots()
    shades = np.full((len(rows), len(names)), np.nan)
    sizes = []
    notes = {}
    for row, rates in enumerate(rows.values()):
        for name, same in grouped(rates, itemgetter("name")).items():
            count, trials = (sum(map(itemgetter(key), same)) for key in ("count", "trials"))
            if not trials:
                continue
            column = names.index(name)
            shades[row, column] = rate = count / trials
            text = f"{100 * rate:.{1 if 0 < rate < 0.0995 else 0}f}"
            if 0 < rate < 1:
                text = {"0.0": "<0.1", "100": ">99"}.get(text, text)
            if len(same) > 1:
                text += "*"
                notes["*"] = (
                    "* Pooled over seeds or cells, each with its own lie: it has no exact interval."
                )
            elif np.ptp(clopper_pearson(count, trials)) > 0.1:
                text = f"({text})"
                notes["("] = (
                    "In brackets: one audit, whose 99% interval is more than 10 points wide."
                )
            axes.text(column, row, text, ha="center", va="center", size=8)
            sizes.append(trials)
    # The scale ends beyond 1, so that black figures stay legible on the darkest cell.
    axes.imshow(shades, cmap="Oranges", vmin=0, vmax=1.5, aspect="auto", interpolation="none")
    short = [legible(name[-24:], 32) for name in names]
    axes.set_xticks(range(len(names)), short, rotation=45, ha="right", size=9)
    axes.set_yticks(
        range(len(rows)), [textwrap.fill(legible(r), 36, max_lines=3) for r in rows], size=8
    )
    ran = f"Percent won, of {min(sizes):,} to {max(sizes):,} trials."
    figure.supxlabel("\n".join([ran, *notes.values()]), size=9)
    return figure
