"""Run the cells of a study that its folder does not hold yet."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pacgym.errors import InputError
from pacgym.lab.options import SweepOptions, usual_workers
from pacgym.lab.progress import Progress
from pacgym.lab.results import Cell, Sweep
from pacgym.lab.storage import store
from pacgym.lab.sweeps import export, workers
from pacgym.lab.sweeps.job import Done, Job, Packer, cell_id
from pacgym.lab.sweeps.study import read_study
from pacgym.options import as_path, split


def sweep(study: str | os.PathLike[str], *, progress: bool = False, **options: Any) -> Sweep:
    """Run a study file. The keywords are the flags of `pacgym sweep`."""
    (own,) = split(options, SweepOptions)
    study, bars = as_path("study", study), Progress(progress)
    planned, extra = read_study(study)
    folder = Path(own.out or Path("runs", f"sweep-{study.stem}"))
    if not (folder / "result.json").exists():
        store.check_free(folder)
    elif store.read_json(folder / "result.json", "sweep").get("kind") != "sweep":
        raise InputError(f"{folder} holds something other than a sweep: choose another with --out")

    packer, jobs, cells = Packer(study.parent, extra), [], {}
    for given in planned:
        try:
            job = packer.pack(given)
        except InputError as error:
            cell = Cell(cell_id(given, []), given, error=str(error))
        else:
            cell = load_cell(folder, Cell(job.id, given))
            jobs += [] if cell.result or cell.error else [job]
        cells[cell.id] = cell

    def save_index() -> Sweep:
        result = Sweep(study=study.name, folder=str(folder), cells=[*cells.values()], ran=len(jobs))
        bare = replace(result, cells=[replace(cell, result=None) for cell in result.cells])
        store.write_json(folder / "result.json", asdict(bare))
        export.write_csv(folder / "results.csv", result.cells)
        return result

    save_index()
    bars.note(f"{len(jobs):,} of {len(cells):,} cells to run, in {folder}")
    if own.scheduler is None:
        finished = workers.on_processes(jobs, own.workers or usual_workers())
    else:
        finished = workers.on_cluster(jobs, own.scheduler, bars.note)
    try:
        with bars.stage("cells", len(jobs)) as spend:
            for job, done in finished:
                cells[job.id] = _keep(folder, cells[job.id], job, done)
                spend(1)
    finally:
        finished.close()
        result = save_index()
    return result


def load_cell(folder: Path, cell: Cell) -> Cell:
    """The cell with its stored result, if it has one."""
    path = folder / "cells" / f"{cell.id}.json"
    if not path.exists():
        return cell
    try:
        with store.reading(path, "sweep's cell"):
            result = store.read_json(path, "sweep's cell")["result"]
            export.figures(result)
    except InputError as error:
        return replace(cell, error=f"{error}; remove it to run the cell again")
    return replace(cell, result=result, error=None)


def _keep(folder: Path, cell: Cell, job: Job, done: Done) -> Cell:
    """The cell's own file comes last, since it is what marks the cell as done."""
    if done.result is None:
        return replace(cell, error=done.error)
    with store.explained("write to", folder):
        for name in ("cells", "witnesses"):
            (folder / name).mkdir(exist_ok=True)
    if done.witness:
        store.write_archive(folder / "witnesses" / f"{job.id}.npz", done.witness)
    export.write_hparams(folder / "tensorboard" / job.id, cell.options, done.result)
    record = {"format": store.FORMAT, "options": cell.options, "result": done.result}
    store.write_json(folder / "cells" / f"{job.id}.json", record)
    return replace(cell, result=done.result)
