"""The page of a sweep."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from pacgym.arrays import Json
from pacgym.lab.records import grouped, without
from pacgym.lab.reports import blocks, comparison, figures, side_by_side
from pacgym.lab.reports.page import Details, Figure, Note, Page, Table, Title
from pacgym.lab.sweeps.job import place
from pacgym.lab.witnesses import witness

_LIES, _MATRIX_ROWS = 4, 48


def page(result: Json) -> Page:
    cells = result["cells"]
    # From here on, a cell that is done also has the keys of its result.
    done = [cell["result"] | cell for cell in cells if cell["result"]]
    failed = [f"({comparison.listed(c['options'])}): {c['error']}" for c in cells if c["error"]]
    yield Title(f"Sweep of {result['study']}")
    yield from blocks.alerts("Failed ", failed, unbroken=True)
    if any(cell.get("files_with_rows") for cell in done):
        yield "The witnesses in witnesses/ and runs/ hold rows of your table."
    for error, counts in result["verdicts"].items():
        if any(counts.values()):
            yield f"{error.title()}: {', '.join(f'{n:,} {v}' for v, n in counts.items())}."
    yield Note(
        f"{len(done):,} of {len(cells):,} cells are done, and {len(failed):,} failed to run. "
        f"{result['ran']:,} had to be run.",
        unbroken=True,
    )
    yield from blocks.hints(
        result, "The table is {folder}/results.csv. See more with: pacgym report {folder:quoted}"
    )
    yield Details(_details(Path(result["folder"]), done))


def _details(folder: Path, done: Sequence[Json]) -> Page:
    # The study's own options tell its cells apart, in fewer words than all their settings.
    found = [
        replace(
            comparison.of_cell(folder, cell),
            options=without(cell["options"], "seed") | {"delta": cell["settings"]["delta"]},
        )
        for cell in done
    ]
    compared = asdict(comparison.of(found, []))
    yield from side_by_side.compared(compared["shared"], compared["groups"])
    cells = [cell | {"shared": compared["shared"]} for cell in done]
    kinds = grouped(cells, lambda cell: cell["kind"])
    if audits := kinds.get("audit"):
        yield from _audits(audits)
    yield from _frontiers(kinds.get("frontier", []))
    winners = {
        _label(cell, "seed"): (f"A winning lie: {_label(cell)}", path)
        for cell in cells
        if (path := folder / place(cell["id"], witness.NAME)).exists()
    }
    for number, (title, path) in enumerate([*winners.values()][:_LIES], 1):
        yield from blocks.lie(title, f"lie-{number}", path)
    warned = [{"cell": _label(c), "warning": each} for c in cells for each in c["warnings"]]
    yield Table(warned, "Cells with warnings")


def _label(cell: Json, *ignored: str) -> str:
    """The options that tell this cell from others."""
    own = without(cell["options"], "command", *cell["shared"], *ignored)
    return comparison.listed(own) or cell["game"]


def _varying(cells: Sequence[Json], option: str) -> Iterator[tuple[str, list[Json]]]:
    """The groups of cells that differ in this setting, and otherwise only in their seeds."""
    for label, group in grouped(cells, lambda cell: _label(cell, option, "seed")).items():
        if len({cell["settings"].get(option) for cell in group}) > 1:
            yield label, group


def _audits(cells: Sequence[Json]) -> Page:
    yield from blocks.numbered(
        [blocks.errors(f"Both errors: {name}", own) for name, own in _varying(cells, "samples")]
        or [blocks.errors("Both errors of every cell", cells, joined=False)]
    )
    groups = grouped(cells, lambda cell: _label(cell, "prover", "seed"))
    rows = {
        label: [attack for cell in groups[label] for attack in cell["attacks"]]
        for label in itertools.islice(groups, _MATRIX_ROWS)
    }
    notes = [
        "These counts are for comparison. The verdicts rest on the table of audits. "
        "A blank attack did not run there."
    ]
    if len(groups) > _MATRIX_ROWS:
        notes.append(f"These are the first {_MATRIX_ROWS} of {len(groups):,} rows.")
    yield Figure("Attack against verifier", "attacks", partial(figures.matrix, rows), notes)


def _frontiers(cells: Sequence[Json]) -> Page:
    scalings = [
        Figure(f"Samples against {name}: {label}", "scaling", partial(figures.scaling, name, group))
        for name in ("n", "d", "epsilon", "delta")
        for label, group in _varying(cells, name)
    ]
    yield from blocks.numbered(scalings)
    yield from blocks.numbered(
        [blocks.errors(f"Both errors: {_label(cell)}", [cell], "frontier") for cell in cells]
    )
