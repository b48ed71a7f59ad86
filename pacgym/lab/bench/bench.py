"""Score a prover on the tasks, keeping each finished score so that a later run goes on."""

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path

from pacgym import agents, envs, limits
from pacgym.arrays import Json
from pacgym.core import loading
from pacgym.core.registry import find, names
from pacgym.core.usercode import UserCode, is_user_code
from pacgym.errors import InputError, UserCodeError
from pacgym.lab.audit import provers
from pacgym.lab.bench.scores import Benchmark, benchmark
from pacgym.lab.keywords import Keywords, takes
from pacgym.lab.progress import Progress
from pacgym.lab.results import Cell
from pacgym.lab.storage import store
from pacgym.lab.storage.output import Output
from pacgym.lab.sweeps.cells import Cells
from pacgym.lab.sweeps.job import scored
from pacgym.lab.sweeps.packing import Packer, digest
from pacgym.lab.sweeps.workers import SweepOptions
from pacgym.lab.tasks import catalogue
from pacgym.options import (
    Checker,
    PathChoice,
    as_list,
    as_path,
    from_keywords,
    option,
    unknown,
    whole,
)

_KEPT = "scores"


def _several(check: Checker) -> Checker:
    """For an option that takes a list, or one value in place of a list."""

    def each(name: str, given: object) -> list[object]:
        if not (values := as_list(given)):
            raise InputError(f"{name} is an empty list")
        return [check(name, value) for value in values]

    return each


@dataclass(frozen=True, kw_only=True)
class BenchOptions(SweepOptions):
    prover: Sequence[object] | object = option(
        ("default",),
        "what to score, as in audit",
        "NAME|RUN_DIR|file.py:name",
        check=_several(lambda _, each: os.fspath(each) if isinstance(each, Path) else each),
    )
    calls: Sequence[int] | int = option(
        (10_000,),
        "the verifier calls that a search may make, or several budgets",
        check=_several(whole(1)),
    )
    tasks: Sequence[object] | object = option(
        ("all",),
        "tasks, games, kinds, tuning or held-out",
        "NAME",
        check=_several(lambda _, task: getattr(task, "name", task)),
    )
    seeds: int = option(
        3, "how many seeds, from 0, each task is played at", check=whole(1, limits.BENCH_SEEDS)
    )
    out: PathChoice | None = option(
        None, "the folder for results (default: runs/bench-PROVER)", "DIR"
    )


@dataclass(frozen=True, kw_only=True)
class _Keywords(BenchOptions, Keywords):
    pass


@takes(_Keywords)
def bench(*, progress: bool = False, **keywords: object) -> Benchmark:
    """Score a prover on the benchmark. The keywords are the flags of `pacgym bench`.

    A prover that is given as an object runs in this process, and is scored anew each time.
    """
    options = from_keywords(BenchOptions, keywords)
    chosen = catalogue.named(as_list(options.tasks))
    if find_spec("pandas") is None and any(task.game == "dataset" for task in chosen):
        raise InputError("the tasks on tables need the extra 'tables': install it, or give --tasks")
    budgets = sorted(set(as_list(options.calls)))
    label = " ".join(map(_name, as_list(options.prover)))
    planned = [
        {
            "game": task.game,
            "task": task.name,
            "calls": calls,
            "seed": seed,
            "prover": options.prover,
        }
        for calls, task, seed in itertools.product(budgets, chosen, range(options.seeds))
    ]
    # A prover with a name goes on in its own folder.
    kept = all(isinstance(each, str) for each in as_list(options.prover))
    usual = "runs/bench-" + re.sub(r"[^\w-]", "-", label)[-60:]
    output = Output(options.out or usual, "bench", _KEPT) if kept else Output(options.out, "bench")
    with output:
        output.require(prover=label)
        bars = Progress(progress)
        if kept:
            cells = _on_workers(planned, output, options, bars)
        else:
            cells = _here(planned, options, bars)
        result = benchmark(label, chosen, cells, output.folder)
        store.write_result(output.folder, result)
        return result


def _name(prover: object) -> str:
    """A name that no game knows, or code that does not load, is refused before any work."""
    if is_user_code(prover):
        return UserCode(prover).name
    known = dict.fromkeys(name for game in names() for name in provers.names(find(game)))
    if prover in known:
        return str(prover)
    if not (folder := as_path("prover", prover)).is_dir():
        raise unknown("prover", prover, [*known, "RUN_DIR", "file.py:name"])
    return folder.resolve().name


def _here(planned: list[Json], options: BenchOptions, bars: Progress) -> list[Cell]:
    if options.scheduler or (options.workers or 1) > 1:
        raise InputError("workers cannot be sent an object: name the prover as file.py:name")
    cells = []
    with bars.stage("cells", len(planned)) as spend:
        for keywords in planned:
            try:
                cells.append(Cell(keywords["task"], keywords, asdict(scored(**keywords))))
            except UserCodeError as error:
                cells.append(Cell(keywords["task"], keywords, error=str(error)))
            spend(1)
    return cells


def _on_workers(
    planned: list[Json], output: Output, options: BenchOptions, bars: Progress
) -> list[Cell]:
    """A kept score serves only while the prover's files and pacgym's own are unchanged."""
    data = [
        file
        for each in as_list(options.prover)
        if is_user_code(each)
        for file in loading.data_read(str(each))
    ]
    homes = (Path(str(each.__file__)).parent for each in (limits, agents, envs))
    files = (f for home in homes for f in sorted(home.rglob("*.*")) if "__pycache__" not in f.parts)
    shared = {"command": "bench", "source": digest(b"".join(map(Path.read_bytes, files)))}
    packer = Packer(Path(), data, Path())
    cells = Cells([shared | each for each in planned], packer, output.folder / _KEPT)
    for cell in cells.by_id.values():
        if cell.error and cell.id not in cells.jobs:
            raise InputError(cell.error)
    cells.run(options, bars)
    return [*cells.by_id.values()]
