"""The page of a sweep."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from pacgym.arrays import Ints
from pacgym.lab import formatting
from pacgym.lab.reports import blocks, comparison, figures, side_by_side
from pacgym.lab.reports.page import Details, Figure, Hint, Note, Page, Table, Title
from pacgym.lab.storage.store import Record

_LIES, _MATRIX_ROWS = 4, 48


def page(result: Record) -> Page:
    cells = result["cells"]
    done = [cell["result"] for cell in cells if cell["result"]]
    failed = [cell for cell in cells if cell["error"]]
    yield Title(f"Sweep of {result['study']}")
    for cell in failed:
        options = comparison.listed(cell["options"])
        yield Note(f"Failed ({options}): {cell['error']}", alert=True, unbroken=True)
    if any(each.get("files_with_rows") for each in done):
        yield "The witnesses in witnesses/ and runs/ hold rows of your table."
    for error, counts in result["verdicts"].items():
        if any(counts.values()):
            yield f"{error.title()}: {', '.join(f'{n:,} {v}' for v, n in counts.items())}."
    yield Note(
        f"{len(done):,} of {len(cells):,} cells are done, and {len(failed):,} failed to run. "
        f"{result['ran']:,} had to be run.",
        unbroken=True,
    )
    yield Hint(
        f"The table is {result['folder']}/results.csv. "
        f"See more with: pacgym report {formatting.folder(result)}"
    )
    yield Details(_details(Path(result["folder"]), cells))


def _details(folder: Path, cells: Sequence[Record]) -> Page:
    """From here on, a cell also has the keys of its result, and the options that are `shared`."""
    shared = comparison.shared_options([cell["options"] for cell in cells])
    yield from side_by_side.in_common(shared)
    done = [cell["result"] | cell | {"shared": shared} for cell in cells if cell["result"]]
    if audits := [cell for cell in done if cell["kind"] == "audit"]:
        yield from _audits(audits)
    yield from _frontiers([cell for cell in done if cell["kind"] == "frontier"])
    trained = [comparison.of_cell(folder, cell) for cell in done if cell["kind"] == "training"]
    yield from side_by_side.across_seeds(asdict(comparison.grouped(trained, []))["groups"])
    winners = {
        _label(cell, "seed"): (f"A winning lie: {_label(cell)}", path)
        for cell in done
        if (path := folder / "witnesses" / f"{cell['id']}.npz").exists()
    }
    for number, (title, path) in enumerate([*winners.values()][:_LIES], 1):
        yield from blocks.lie(title, f"lie-{number}", path)
    warned = [{"cell": _label(cell), "warnings": " ".join(cell["warnings"])} for cell in done]
    yield Table([row for row in warned if row["warnings"]], "Cells with warnings")


def _label(cell: Record, *ignored: str) -> str:
    """The options that tell this cell from others."""
    return comparison.listed(cell["options"], "command", *cell["shared"], *ignored) or cell["game"]


def _grouped(cells: Sequence[Record], *ignored: str) -> dict[str, list[Record]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[_label(cell, *ignored)].append(cell)
    return groups


def _varying(cells: Sequence[Record], option: str) -> Iterator[tuple[str, list[Record]]]:
    """The groups of cells that differ in this setting, and otherwise only in their seeds."""
    for label, group in _grouped(cells, option, "seed").items():
        if len({cell["settings"].get(option) for cell in group}) > 1:
            yield label, group


def _audits(cells: Sequence[Record]) -> Page:
    yield from side_by_side.tables(
        ({"cell": _label(cell, "samples"), "samples": f"{cell['settings']['samples']:,}"}, cell)
        for cell in cells
    )
    curves = [
        blocks.errors(f"Both errors: {label}", "errors", group, joined=True)
        for label, group in _varying(cells, "samples")
    ]
    yield from blocks.numbered(curves)
    if not curves:
        yield blocks.errors("Both errors of every cell", "errors", cells, joined=False)
    yield _matrix(cells)


def _matrix(cells: Sequence[Record]) -> Figure:
    groups = _grouped(cells, "prover", "seed")
    shown = list(groups)[:_MATRIX_ROWS]
    seen: dict[str, Ints] = defaultdict(lambda: np.zeros((3, len(shown)), dtype=np.int64))
    for row, label in enumerate(shown):
        for attack in (each for cell in groups[label] for each in cell["attacks"]):
            seen[attack["name"]][:, row] += attack["count"], attack["trials"], 1
    counts, trials, audits = np.stack([*seen.values()], axis=-1)
    notes = [
        "These counts are for comparison. The verdicts rest on the table of audits. "
        "A blank attack did not run there."
    ]
    if len(groups) > _MATRIX_ROWS:
        notes.append(f"These are the first {_MATRIX_ROWS} of {len(groups):,} rows.")
    draw = partial(figures.matrix, counts, trials, shown, list(seen), audits)
    return Figure("Attack against verifier", "attacks", draw, notes)


def _frontiers(cells: Sequence[Record]) -> Page:
    yield from side_by_side.tables(({"cell": _label(cell)}, cell) for cell in cells)
    scalings = [
        Figure(f"Samples against {name}: {label}", "scaling", partial(figures.scaling, name, group))
        for name in ("n", "d", "epsilon", "delta")
        for label, group in _varying(cells, name)
    ]
    yield from blocks.numbered(scalings)
    yield from blocks.numbered(
        [blocks.errors(f"Both errors: {_label(c)}", "frontier", [c], joined=True) for c in cells]
    )
