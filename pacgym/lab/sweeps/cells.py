"""The cells of a sweep or a benchmark, in a folder that keeps each one that has finished."""

import contextlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pacgym.arrays import Json
from pacgym.errors import InputError, reading
from pacgym.lab.progress import Progress
from pacgym.lab.results import Cell, points
from pacgym.lab.storage import store
from pacgym.lab.storage.output import CRASH, replacing
from pacgym.lab.sweeps import export
from pacgym.lab.sweeps.job import JobResult, place
from pacgym.lab.sweeps.packing import Job, Packer, cell_id, digest
from pacgym.lab.sweeps.workers import SweepOptions
from pacgym.lab.witnesses import witness
from pacgym.paths import relative

_CELL = "cells/{}.json"
_STALE = "its stored result belongs to other options or files; run the sweep again"


class Cells:
    """Each planned cell as the folder has it, and a job for each that is still to run."""

    def __init__(self, planned: Iterable[Json], packer: Packer, folder: Path) -> None:
        self._folder = folder
        self.by_id: dict[str, Cell] = {}
        self.jobs: dict[str, Job] = {}
        for options in planned:
            try:
                job = packer.pack(options)
            except InputError as error:
                cell = Cell(cell_id(options), options, error=str(error))
            else:
                cell = load_cell(folder, Cell(job.id, options), job.fingerprint)
                if cell.result is None and cell.error in (None, _STALE):
                    self.jobs[job.id] = job
            self.by_id[cell.id] = cell

    def run(self, options: SweepOptions, bars: Progress) -> None:
        """A cell that fails is not kept, so it is run again next time."""
        bars.note(f"{len(self.jobs):,} of {len(self.by_id):,} cells to run, in {self._folder}")
        finished = options.run([*self.jobs.values()], bars.note)
        with contextlib.closing(finished), bars.stage("cells", len(self.jobs)) as spend:
            for job, done in finished:
                cell = replace(self.by_id[job.id], result=done.result, error=done.error)
                self._keep(cell, job, done)
                self.by_id[job.id] = cell
                spend(1)

    def _keep(self, cell: Cell, job: Job, done: JobResult) -> None:
        folder = self._folder
        files = {place(cell.id, Path(name).name): done.files[name] for name in done.files}
        old = [folder / place(cell.id, CRASH)]
        if done.result:
            old += folder / place(cell.id, witness.NAME), *(folder / place(cell.id)).glob("[!.]*.*")
            if (lie := done.files.get(witness.NAME)) and cell.options["command"] == "train":
                files[place(cell.id) / witness.NAME] = lie  # A run's folder is whole.
            record = {
                "format": store.FORMAT,
                "id": cell.id,
                "options": cell.options,
                "fingerprint": job.fingerprint,
                "witness_sha256": lie and digest(lie),
                "result": done.result,
            }
            # The cell's own file comes last, since it is what marks the cell as done.
            files[Path(_CELL.format(cell.id))] = store.to_json(record).encode()
            if cell.options["command"] != "bench":
                export.write_hparams(folder / "tensorboard" / cell.id, cell.options, done.result)
        with replacing(old):
            for path, content in files.items():
                store.write(folder / path, content)


def load_cell(folder: Path, cell: Cell, fingerprint: str | None = None) -> Cell:
    """The cell with its stored result, if it has one.

    One of other options or files is an error, and stays on disk until a new one replaces it. Only
    a job's `fingerprint` tells that a file was edited, so the error that a sweep has listed stands.
    """
    folder = Path(relative(folder))  # An error names its file, and is stored.
    path = folder / _CELL.format(cell.id)
    if cell.error or not path.exists():
        return cell
    lie = folder / place(cell.id, witness.NAME)
    try:
        with reading(path, "sweep's cell"):
            record = store.read_json(path, "sweep's cell")
            if cell.options["command"] != "bench":
                export.figures(record["result"])  # It raises if a part is missing.
            expected = {
                "id": cell.id,
                "options": cell.options,
                "fingerprint": fingerprint,
                # One that the user has deleted is no fault.
                "witness_sha256": lie.exists() and digest(store.read_bytes(lie)),
            }
            own = all(record.get(key, each) == each for key, each in expected.items() if each)
            if own and ("id" in record or _agrees(record["result"], cell.options, lie)):
                return replace(cell, result=record["result"])
    except InputError as error:
        return replace(cell, error=f"{error}; remove it to run the cell again")
    return replace(cell, error=_STALE)


def _agrees(result: Json, options: Json, lie: Path) -> bool:
    """The oldest cells hold no digests, so their figures must show that the parts are one run's."""
    found = result["settings"] | {"seed": result["seed"]}
    if "points" in result:
        del found["samples"]  # It holds the most that the frontier could try.
    numbers = [name for name in found if isinstance(options.get(name), int | float)]
    if any(found[name] != options[name] for name in numbers):
        return False
    if not lie.exists():
        return True
    header, _ = store.read_with_header(lie, "witness")
    return header["seed"] == result["seed"] and any(
        point["samples"] == header["settings"]["samples"]
        and point["soundness"]["count"] == header["count"]
        for point in points(result)
    )
