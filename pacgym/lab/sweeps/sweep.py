"""Run the cells of a study that its folder does not hold yet."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from pacgym.errors import Interrupted
from pacgym.lab import interrupts
from pacgym.lab.keywords import Keywords, takes
from pacgym.lab.progress import Progress
from pacgym.lab.results import Sweep
from pacgym.lab.storage import store
from pacgym.lab.storage.output import Output
from pacgym.lab.sweeps import export
from pacgym.lab.sweeps.cells import Cells
from pacgym.lab.sweeps.packing import Packer
from pacgym.lab.sweeps.study import read_study
from pacgym.lab.sweeps.workers import SweepOptions
from pacgym.options import PathChoice, as_path, from_keywords


@dataclass(frozen=True, kw_only=True)
class _Keywords(SweepOptions, Keywords):
    pass


@takes(_Keywords)
def sweep(study: PathChoice, *, progress: bool = False, **keywords: object) -> Sweep:
    """Run a study file. The keywords are the flags of `pacgym sweep`."""
    study = as_path("study", study)
    options = from_keywords(SweepOptions, keywords)
    planned, extra = read_study(study)
    with Output(options.out or f"runs/sweep-{study.stem}", "sweep", "result.json") as output:
        folder = output.folder
        output.require(kind="sweep")
        cells = Cells(planned, Packer(study.parent, extra, folder), folder)
        _listed(study, folder, cells)
        interrupted = False
        try:
            cells.run(options, Progress(progress))
        except KeyboardInterrupt:
            interrupted = True
        finally:
            result = _listed(study, folder, cells)
    if interrupted:
        raise Interrupted(result)
    return result


def _listed(study: Path, folder: Path, cells: Cells) -> Sweep:
    """Write the list of the cells and their table. Each result has a file of its own."""
    found = [*cells.by_id.values()]
    result = Sweep(study=study.name, folder=str(folder), cells=found, ran=len(cells.jobs))
    listed = [asdict(replace(cell, result=None)) for cell in found]
    with interrupts.deferred():
        store.write_json(folder / "result.json", vars(result) | {"cells": listed})
        export.write_csv(folder / "results.csv", found)
    return result
