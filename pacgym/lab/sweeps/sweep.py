"""Run the cells of a study that its folder does not hold yet."""

import hashlib
from dataclasses import asdict, replace
from pathlib import Path

from pacgym.core import loading
from pacgym.core.usercode import is_user_code
from pacgym.errors import InputError, Interrupted
from pacgym.lab import interrupts
from pacgym.lab.options import SweepOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Cell, Sweep
from pacgym.lab.storage import store
from pacgym.lab.storage.output import Output, replacing
from pacgym.lab.storage.store import Record
from pacgym.lab.sweeps import export, workers
from pacgym.lab.sweeps.job import Done, Job, Packer, cell_id
from pacgym.lab.sweeps.study import Options, read_study
from pacgym.options import PathChoice, as_path, keywords, split
from pacgym.paths import relative

_STALE = "its stored result belongs to other options or files; run the sweep again"


def sweep(
    study: PathChoice,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    out: PathChoice | None = None,
    progress: bool = False,
    **options: object,
) -> Sweep:
    """Run a study file. The keywords are the flags of `pacgym sweep`."""
    given = keywords(locals())
    study = as_path("study", given.pop("study", None))
    (own,) = split(given, SweepOptions)
    loading.forget()
    planned, extra = read_study(study)
    with Output(own.out or Path("runs", f"sweep-{study.stem}"), "sweep", "result.json") as output:
        index = output.folder / "result.json"
        if index.exists() and store.read_json(index, "sweep").get("kind") != "sweep":
            raise InputError(
                f"{output.folder} holds something other than a sweep: choose another with --out"
            )
        return _run(study, planned, extra, output.folder, own, Progress(progress))


def _run(
    study: Path,
    planned: list[Options],
    extra: list[str],
    folder: Path,
    own: SweepOptions,
    bars: Progress,
) -> Sweep:
    packer, jobs, cells = Packer(study.parent, extra, folder), [], {}
    for given in planned:
        try:
            job = packer.pack(given)
        except InputError as error:
            cell = Cell(cell_id(given, []), given, error=str(error))
        else:
            cell = load_cell(folder, Cell(job.id, given), job)
            jobs += [job] if cell.result is None and cell.error in (None, _STALE) else []
        cells[cell.id] = cell

    def save_index() -> Sweep:
        result = Sweep(study=study.name, folder=str(folder), cells=[*cells.values()], ran=len(jobs))
        listed = [asdict(replace(cell, result=None)) for cell in result.cells]
        store.write_json(folder / "result.json", vars(result) | {"cells": listed})
        export.write_csv(folder / "results.csv", result.cells)
        return result

    save_index()
    bars.note(f"{len(jobs):,} of {len(cells):,} cells to run, in {folder}")
    finished = workers.run_all(jobs, own, bars.note)
    interrupted = False
    try:
        with bars.stage("cells", len(jobs)) as spend:
            for job, done in finished:
                cells[job.id] = _keep(folder, cells[job.id], job, done)
                spend(1)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        with interrupts.deferred():
            finished.close()
            result = save_index()
    if interrupted:
        raise Interrupted(result)
    return result


def load_cell(folder: Path, cell: Cell, job: Job | None = None) -> Cell:
    """The cell with its stored result, if it has one.

    One of other options or files is an error, and stays on disk until a new one replaces it. Only
    the `job` tells that a file was edited, so the error that a sweep has listed stands.
    """
    folder = Path(relative(folder))  # An error names its file, and is stored.
    path = folder / "cells" / f"{cell.id}.json"
    if cell.error or not path.exists():
        return cell
    try:
        with store.reading(path, "sweep's cell"):
            record = store.read_json(path, "sweep's cell")
            export.figures(record["result"])
            own = _is_own(record, cell, job) and _has_own_witness(record, folder, cell)
    except InputError as error:
        return replace(cell, error=f"{error}; remove it to run the cell again")
    return replace(cell, result=record["result"]) if own else replace(cell, error=_STALE)


def _is_own(record: Record, cell: Cell, job: Job | None) -> bool:
    """The first release stored neither `id` nor `fingerprint`."""
    result, given = record["result"], cell.options
    found = result["settings"] | {"seed": result["seed"]}
    if result["kind"] == "frontier":
        del found["samples"]  # It holds the most that the search could try.
    numbers = [name for name in found if isinstance(given.get(name), int | float)]
    return (
        (record["options"], export.COMMANDS.get(result["kind"])) == (given, given["command"])
        and (result["game"] == given["game"] or is_user_code(given["game"]))
        and all(found[name] == given[name] for name in numbers)
        and record.get("id", cell.id) == cell.id
        and (job is None or record.get("fingerprint", job.fingerprint) == job.fingerprint)
    )


def _has_own_witness(record: Record, folder: Path, cell: Cell) -> bool:
    """One that the user has deleted is no fault."""
    path, result = folder / "witnesses" / f"{cell.id}.npz", record["result"]
    if not path.exists():
        return True
    if "witness_sha256" in record:
        return record["witness_sha256"] == _digest(store.read_bytes(path))
    header = store.from_json(str(store.read_archive(path, "witness")["header"]), path, "witness")
    return (header["game"], header["seed"]) == (result["game"], result["seed"]) and any(
        point["soundness"]["witness"] == f"witnesses/{cell.id}.npz"
        and point.get("samples", result["settings"]["samples"]) == header["settings"]["samples"]
        and all(point["soundness"][name] == header[name] for name in ("count", "trials"))
        for point in result.get("points", [result])
    )


def _digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def _keep(folder: Path, cell: Cell, job: Job, done: Done) -> Cell:
    """The cell's own file comes last, since it is what marks the cell as done."""
    lie, crash = (folder / name / f"{job.id}.npz" for name in ("witnesses", "crashes"))
    run = folder / "runs" / job.id
    if done.result is None:
        _replace([crash], {crash: done.crash})
        return replace(cell, error=done.error)
    record = {
        "format": store.FORMAT,
        "id": job.id,
        "options": cell.options,
        "fingerprint": job.fingerprint,
        "witness_sha256": _digest(done.witness),
        "result": done.result,
    }
    files = {lie: done.witness} | {run / Path(name).name: each for name, each in done.run.items()}
    files[folder / "cells" / f"{job.id}.json"] = store.to_json(record).encode()
    export.write_hparams(folder / "tensorboard" / job.id, cell.options, done.result)
    _replace([lie, crash, *filter(Path.is_file, run.glob("[!.]*"))], files)
    return replace(cell, result=done.result, error=None)


def _replace(old: list[Path], new: dict[Path, bytes | None]) -> None:
    with replacing(old):
        for path, content in new.items():
            if content is not None:
                with store.explained("write to", path.parent):
                    path.parent.mkdir(parents=True, exist_ok=True)
                store.write(path, content)
