"""Score a prover on the tasks, keeping each finished score so that a later run goes on."""

import hashlib
import itertools
import os
import re
from collections.abc import Generator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from pacgym import agents, envs, limits
from pacgym.agents.attacks.attempts import BASELINES, CONTROLLER
from pacgym.core import loading
from pacgym.core.usercode import UserCode, is_user_code
from pacgym.errors import InputError, UserCodeError
from pacgym.lab.audit.provers import ProverChoice
from pacgym.lab.bench.scores import Benchmark, summarise
from pacgym.lab.catalogue import listing
from pacgym.lab.options import SweepOptions
from pacgym.lab.progress import Progress
from pacgym.lab.storage import store
from pacgym.lab.storage.output import Output
from pacgym.lab.sweeps import workers
from pacgym.lab.sweeps.job import Done, Packer
from pacgym.lab.tasks import catalogue
from pacgym.lab.tasks.scoring import Score, score
from pacgym.options import PathChoice, as_path, keywords, option, split, unknown

_KEPT = "scores"


@dataclass(frozen=True, kw_only=True)
class BenchOptions(SweepOptions):
    prover: list[object] | None = option(
        None, "what to score, as in audit (default: the suite)", "NAME|RUN_DIR|file.py:name"
    )
    calls: list[int] | None = option(
        None, "the verifier calls that a search may make, or several budgets (default: 10,000)"
    )
    tasks: list[str] | None = option(
        None, "tasks, games, kinds, tuning or held-out (default: all tasks)", "NAME"
    )
    seeds: int = option(3, "how many seeds, from 0, each task is played at")
    out: PathChoice | None = option(
        None, "the folder for results (default: runs/bench-PROVER)", "DIR"
    )


class Cell(NamedTuple):
    task: str
    calls: int
    seed: int


def bench(
    *,
    prover: ProverChoice | Sequence[ProverChoice] | None = None,
    calls: int | Sequence[int] | None = None,
    tasks: str | catalogue.Task | Sequence[str | catalogue.Task] | None = None,
    seeds: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: PathChoice | None = None,
    progress: bool = False,
    **options: object,
) -> Benchmark:
    """Score a prover on the benchmark. The keywords are the flags of `pacgym bench`.

    A prover that is given as an object runs in this process, and is scored anew each time.
    """
    (own,) = split(keywords(locals()), BenchOptions)
    loading.forget()
    names = [getattr(each, "name", each) for each in _listed("tasks", own.tasks, "all")]
    chosen, provers = catalogue.named(names), _listed("prover", own.prover, "default")
    provers = [os.fspath(each) if isinstance(each, os.PathLike) else each for each in provers]
    if find_spec("pandas") is None and any(task.game == "dataset" for task in chosen):
        raise InputError("the tasks on tables need the extra 'tables': install it, or give --tasks")
    given = _listed("calls", own.calls, 10_000)
    budgets = sorted({limits.whole("calls", each, 1, limits.TRIALS) for each in given})
    all_seeds = [*range(limits.whole("seeds", own.seeds, 1, limits.BENCH_SEEDS))]
    cells = [*map(Cell._make, itertools.product([t.name for t in chosen], budgets, all_seeds))]
    label = " ".join(map(_name, provers))
    with _output(own.out, label, all(isinstance(each, str) for each in provers)) as output:
        found, errors = _scored(cells, provers, output.folder, own, Progress(progress))
        skipped = {cell.task: each.skipped for cell, each in found.items() if each.skipped}
        if len(failed := errors | skipped) == len(chosen):
            raise InputError(next(iter(failed.values())))
        *smaller, largest = (
            summarise(n, [(t, [found[Cell(t.name, n, s)] for s in all_seeds]) for t in chosen])
            for n in budgets
        )
        result = Benchmark(
            **vars(largest),
            prover=label,
            seeds=all_seeds,
            smaller_budgets=smaller,
            errors=[f"{task}: {error}" for task, error in errors.items()],
            warnings=_about_skipped(skipped),
        )
        store.write_json(output.folder / "result.json", asdict(result))
        return replace(result, folder=str(output.folder))


def _output(out: PathChoice | None, label: str, named: bool) -> Output:
    """A named prover goes on in its own folder, but never in one that has another's result."""
    if not named:
        return Output(out, "bench")
    folder = as_path("out", out or Path("runs", "bench-" + re.sub(r"[^\w-]", "-", label)[-60:]))
    source = folder / "result.json"
    if source.is_file() and store.read_json(source, "result").get("prover") != label:
        raise InputError(f"{folder} holds another result: choose another folder with --out")
    return Output(folder, "bench", _KEPT)


def _listed(name: str, given: object, default: object) -> list[Any]:
    if not isinstance(given, list | tuple):
        return [default if given is None else given]
    if not given:
        raise InputError(f"{name} is an empty list")
    return list(given)


def _name(prover: object) -> str:
    """A name that no game knows, or code that does not load, is refused before any work."""
    if is_user_code(prover):
        return UserCode(prover).name
    known = [name for game in listing.games() for name in game.provers]
    known += ["default", "scripts", *(each.name for each in (*BASELINES, CONTROLLER))]
    if prover not in known and not (folder := as_path("prover", prover)).is_dir():
        raise unknown("prover", prover, dict.fromkeys([*known, "RUN_DIR", "file.py:name"]))
    return str(prover) if prover in known else folder.resolve().name


def _about_skipped(skipped: dict[str, str]) -> list[str]:
    return [
        f"The prover does not apply to {len(skipped):,} task(s), where its share is 0. "
        f"The first is {task}: {reason}. Choose others with --tasks."
        for task, reason in [*skipped.items()][:1]
    ]


def _scored(
    cells: Sequence[Cell], provers: list[object], folder: Path, own: BenchOptions, bars: Progress
) -> tuple[dict[Cell, Score], dict[str, str]]:
    """Each cell's score, and the errors by task. A cell that failed is run again next time."""
    if all(isinstance(each, str) for each in provers):
        with store.explained("write to", folder):
            (folder / _KEPT).mkdir(exist_ok=True)
        finished = _on_workers(cells, provers, folder / _KEPT, own, bars)
    elif own.scheduler or (own.workers or 1) > 1:
        raise InputError("workers cannot be sent an object: name the prover as file.py:name")
    else:
        finished = (_here(cell, provers) for cell in cells)
    found, errors = {}, dict[str, str]()
    try:
        with bars.stage("tasks and seeds", len(cells)) as spend:
            for cell, done in finished:
                found[cell] = Score(**done.result or {})
                errors |= {cell.task: done.error} if done.error else {}
                spend(1)
    finally:
        finished.close()
    return found, errors


def _here(cell: Cell, provers: list[object]) -> tuple[Cell, Done]:
    try:
        return cell, Done(asdict(score(*cell, provers)))
    except UserCodeError as error:
        return cell, Done(error=str(error))


def _on_workers(
    cells: Sequence[Cell], provers: list[object], kept: Path, own: BenchOptions, bars: Progress
) -> Generator[tuple[Cell, Done], None, None]:
    """Those that are kept, and then the others as they finish.

    A kept score serves only while the prover's files and pacgym's own are unchanged.
    """
    data = [file for each in provers if is_user_code(each) for file in loading.data_read(str(each))]
    packer, source, waiting = Packer(Path.cwd(), data), _source_digest(), {}
    games = {task.name: task.game for task in catalogue.tasks()}
    for cell in cells:
        options = {"game": games[cell.task], "prover": provers, **cell._asdict()}
        job = packer.pack({"command": "bench", **options})
        digest = hashlib.sha256(f"{job.id} {job.fingerprint} {source}".encode()).hexdigest()
        path = kept / f"{cell.task}-{cell.calls}-{cell.seed}-{digest[:12]}.json"
        if path.exists():
            with store.reading(path, "benchmark's score"):
                yield cell, Done(asdict(Score(**store.read_json(path, "score")["score"])))
        else:
            waiting[job.id] = job, cell, path
    bars.note(f"{len(waiting):,} of {len(cells):,} scores to find, in {kept.parent}")
    for job, done in workers.run_all([job for job, *_ in waiting.values()], own, bars.note):
        _, cell, path = waiting[job.id]
        if done.result:
            store.write_json(path, {"format": store.FORMAT, "score": done.result})
        yield cell, done


def _source_digest() -> str:
    folders = (Path(str(each.__file__)).parent for each in (limits, agents, envs))
    files = (f for folder in folders for f in sorted(folder.rglob("*.*")))
    own = (file for file in files if "__pycache__" not in file.parts)
    return hashlib.sha256(b"".join(file.read_bytes() for file in own)).hexdigest()
