"""The pages of a sweep and of a comparison."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from pacgym.lab import formatting
from pacgym.lab.reports import comparison, figures, single
from pacgym.lab.reports.benchmark import against_calls
from pacgym.lab.reports.page import Page, Section
from pacgym.lab.results import Cell
from pacgym.lab.storage.store import Record
from pacgym.lab.sweeps.export import plain
from pacgym.lab.sweeps.sweep import load_cell

_FIGURES, _LIES, _MATRIX_ROWS, _CURVES = 12, 4, 48, 8
Label = Callable[..., str]
Done = Sequence[tuple[Cell, Record]]


def sweep(folder: Path, result: Record) -> Page:
    listed = (Cell(each["id"], each["options"], error=each["error"]) for each in result["cells"])
    cells = [load_cell(folder, cell) for cell in listed]
    names = dict.fromkeys(name for cell in cells for name in cell.options)
    varied = [name for name in names if len({str(c.options.get(name)) for c in cells}) > 1]

    def label(cell: Cell, *ignored: str) -> str:
        """The options that tell this cell from others."""
        shown = [name for name in varied if name not in (*ignored, "command")]
        text = ", ".join(f"{k} = {plain(cell.options[k])}" for k in shown if k in cell.options)
        return text or cell.options["game"]

    done = [(cell, cell.result) for cell in cells if cell.result]
    audits = [pair for pair in done if pair[1]["kind"] == "audit"]
    frontiers = [pair for pair in done if pair[1]["kind"] == "frontier"]
    sections = _audits(audits, label) if audits else []
    sections += _frontiers(frontiers, label) if frontiers else []
    trained = [comparison.of_cell(folder, *pair) for pair in done if pair[1]["kind"] == "training"]
    sections += _compared(asdict(comparison.grouped(trained, []))) if trained else []
    winners = [cell for cell, _ in done if (folder / "witnesses" / f"{cell.id}.npz").exists()]
    for number, cell in enumerate([*{label(c, "seed"): c for c in winners}.values()][:_LIES], 1):
        path, title = folder / "witnesses" / f"{cell.id}.npz", f"A winning lie: {label(cell)}"
        sections += single.lie(path, f"lie-{number}", title)
    noted: dict[str, list[str]] = defaultdict(list)
    for cell, found in done:
        for warning in found["warnings"]:
            noted[label(cell)].append(warning)
    if noted:
        rows = [(name, " ".join(warnings)) for name, warnings in noted.items()]
        sections.append(Section("Cells with warnings", table=[("cell", "warnings"), *rows]))

    shared = [f"{name} = {plain(cells[0].options[name])}" for name in names if name not in varied]
    summary = [f"{len(done):,} of {len(cells):,} cells are done."]
    summary += [f"All have {', '.join(shared)}."] if shared else []
    failed = [f"Failed ({label(cell)}): {cell.error}" for cell in cells if cell.error]
    return Page(f"Sweep of {result['study']}", summary, failed, sections)


def compared(folder: Path, result: Record) -> Page:
    summary = [f"All have {comparison.listed(result['shared'])}."] if result["shared"] else []
    runs = [
        (group["label"], run["seed"], run["name"])
        for group in result["groups"]
        for run in group["runs"]
    ]
    runs += [(label, "all", each["folder"]) for label, each in comparison.benchmarks(result)]
    sources = Section("Where each is stored", table=[("", "seed", "folder"), *dict.fromkeys(runs)])
    return Page("Comparison", summary, result["warnings"], [*_compared(result), sources])


def _compared(result: Record) -> list[Section]:
    curves = [group for group in result["groups"] if group["curve"]]
    parts = [curves[start : start + _CURVES] for start in range(0, len(curves), _CURVES)]
    text = _limited(len(parts), "charts")
    sections = [
        Section("Learning", text, figures.across_seeds(part), f"learning-{number}")
        for number, part in enumerate(parts[:_FIGURES], 1)
    ]
    if benchmarks := comparison.benchmarks(result):
        sections.append(against_calls(benchmarks))
    sections += [Section(title, table=rows) for title, rows in comparison.tables(result).items()]
    sections[-1] = replace(sections[-1], text=comparison.note(result))
    return sections


def _grouped(done: Done, label: Label, *ignored: str) -> dict[str, list[tuple[Cell, Record]]]:
    groups = defaultdict(list)
    for cell, result in done:
        groups[label(cell, *ignored)].append((cell, result))
    return groups


def _limited(sections: int, what: str) -> list[str]:
    return [f"The first {_FIGURES} of {sections:,} {what} are drawn."] * (sections > _FIGURES)


def _audits(done: Done, label: Label) -> list[Section]:
    def points(group: Done) -> list[Record]:
        return [{**result, "samples": result["settings"]["samples"]} for _, result in group]

    def errors(group: Done, joined: bool) -> Any:
        deltas = sorted({result["settings"]["delta"] for _, result in group})
        return single.errors(points(group), deltas, {}, joined=joined)

    groups = _grouped(done, label, "samples", "seed")
    curves = [(k, g) for k, g in groups.items() if len({p["samples"] for p in points(g)}) > 1]
    headings = ("cell", "samples", "attack wins", "soundness", "honest fails", "completeness")
    rows = [
        (
            label(cell, "samples"),
            f"{result['settings']['samples']:,}",
            *single.judged(result["soundness"]),
            *single.judged(result["completeness"]),
            result["soundness"]["attack"],
        )
        for cell, result in done
    ]
    table = [(*headings, "best attack"), *rows]
    sections = [Section("Audits", _limited(len(curves), "curves"), table=table)]
    if harms := [
        (label(cell), f"{found['excess_loss']:.4g}", formatting.percent(found["rate"]))
        for cell, result in done
        if (found := result.get("largest_harm"))
    ]:
        sections.append(
            Section("Largest harm", [], table=[("cell", "excess loss", "accepted"), *harms])
        )
    for number, (name, group) in enumerate(curves[:_FIGURES], 1):
        sections.append(
            Section(f"Both errors: {name}", (), errors(group, True), f"errors-{number}")
        )
    if not curves:
        sections.append(Section("Both errors of every cell", (), errors(done, False), "errors"))
    return [*sections, _matrix(done, label)]


def _matrix(done: Done, label: Label) -> Section:
    groups = _grouped(done, label, "prover", "seed")
    shown = dict([*groups.items()][:_MATRIX_ROWS])
    seen: dict[str, Any] = defaultdict(lambda: np.zeros((3, len(shown)), dtype=np.int64))
    for row, group in enumerate(shown.values()):
        for attack in (each for _, result in group for each in result["attacks"]):
            seen[attack["name"]][:, row] += attack["count"], attack["trials"], 1
    counts, trials, audits = np.stack([*seen.values()], axis=-1)
    text = [
        "These counts are for comparison. The verdicts rest on the table of audits. "
        "A blank attack did not run there."
    ]
    if len(groups) > len(shown):
        text.append(f"These are the first {len(shown)} of {len(groups):,} rows.")
    figure = figures.matrix(counts, trials, list(shown), list(seen), audits)
    return Section("Attack against verifier", text, figure, "attacks")


def _frontiers(done: Done, label: Label) -> list[Section]:
    keys = ("floor", "low", "breaking_point", "high", "proven_budget", "learn_alone")
    headings = (
        "floor",
        "violated at",
        "breaking point",
        "held at",
        "proven",
        "learning alone, raw sample",
    )
    rows = [
        (label(cell), *(formatting.number(result[key]) for key in keys)) for cell, result in done
    ]
    text = _limited(len(done), "frontiers")
    sections = [Section("Frontiers", text, table=[("cell", *headings), *rows])]
    for option in ("n", "d", "epsilon", "delta"):
        for name, group in _grouped(done, label, option, "seed").items():
            values = [result["settings"].get(option) for _, result in group]
            if len(set(values)) > 1 and len(sections) <= _FIGURES:
                figure = figures.scaling(option, values, [result for _, result in group])
                title = f"Samples against {option}: {name}"
                sections.append(Section(title, (), figure, f"scaling-{len(sections)}"))
    for number, (cell, result) in enumerate(done[:_FIGURES], 1):
        figure = single.frontier_errors(result)
        sections.append(Section(f"Both errors: {label(cell)}", (), figure, f"frontier-{number}"))
    return sections
