"""The page of a benchmark, and its sections in a comparison."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from pacgym.lab.bench import scores
from pacgym.lab.reports.page import Page, Section
from pacgym.lab.storage.store import Record


def page(folder: Path, result: Record) -> Page:
    labelled = [(result["prover"], each) for each in scores.budgets(result)]
    sections = [Section(title, table=rows) for title, rows in scores.tables(labelled).items()]
    sections.insert(1, against_calls(labelled))
    if len(rows := scores.task_table(result)) > 1:
        sections.append(Section(f"The tuning tasks, at {result['calls']:,} calls", table=rows))
    warnings = [*result["errors"], *result["warnings"]]
    return Page(f"Benchmark of {result['prover']}", scores.about(result), warnings, sections)


def against_calls(labelled: Sequence[tuple[str, Record]]) -> Section:
    """A curve for each prover, in a panel for each part of the tasks."""
    curves = defaultdict(list)
    for label, each in sorted(labelled, key=lambda pair: pair[1]["calls"]):
        curves[label].append(each)
    names = ("tuning_score", "held_out_score")
    parts = [name for name in names if any(each[name] is not None for _, each in labelled)]
    budgets = sorted({each["calls"] for _, each in labelled})
    figure = Figure(figsize=(1.2 + 3.6 * len(parts), 4.2), layout="constrained")
    panels = figure.subplots(1, len(parts), sharey=True, squeeze=False)[0]
    for axes, part in zip(panels, parts, strict=True):
        lines = []
        for curve in curves.values():
            points = [each for each in curve if each[part] is not None]
            calls, ends = [p["calls"] for p in points], [p["intervals"].get(part) for p in points]
            lines += axes.plot(calls, [p[part] for p in points], marker="o", clip_on=False)
            if points and all(ends):
                axes.vlines(calls, *zip(*ends, strict=True), color=lines[-1].get_color())
        axes.set(title=scores.MEANS[part], xscale="log", ylim=(0, 1), xlabel="verifier calls")
        axes.set_xticks(budgets, [f"{each:,}" for each in budgets])
        axes.minorticks_off()
    panels[0].set_ylabel("mean share of the best win rate")
    figure.legend(lines, [*curves], loc="outside lower center", ncols=min(len(parts) + 1, 3))
    return Section("Score against calls", (), figure, "score")
