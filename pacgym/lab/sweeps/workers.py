"""Where jobs run: joblib's worker processes, or a Dask cluster."""

import contextlib
import multiprocessing
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass
from typing import TypeAlias

from pacgym.errors import InputError
from pacgym.lab import interrupts
from pacgym.lab.options import usual_workers
from pacgym.lab.sweeps.job import JobResult, run
from pacgym.lab.sweeps.packing import Job
from pacgym.options import Options, PathChoice, option, whole
from pacgym.processes import process_pool

Finished: TypeAlias = Generator[tuple[Job, JobResult], None, None]
"""Each job with its result, as they finish."""
Attempted: TypeAlias = Generator[tuple[Job, JobResult], None, list[Job]]
"""The same, and in the end the jobs that were lost with a worker."""


@dataclass(frozen=True, kw_only=True)
class SweepOptions(Options):
    workers: int | None = option(
        None, "processes that run cells (default: one a core, up to 8)", check=whole(1, 256)
    )
    scheduler: str | None = option(None, "run the cells on this Dask cluster instead", "ADDRESS")
    out: PathChoice | None = option(
        None, "the folder for results (default: runs/sweep-STUDY)", "DIR"
    )

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            raise InputError("give --workers or --scheduler, not both")
        super().__post_init__()

    def run(self, jobs: Sequence[Job], note: Callable[[str], None]) -> Finished:
        if self.scheduler is None:
            return on_processes(jobs, self.workers or usual_workers())
        return on_cluster(jobs, self.scheduler, note)


def on_processes(jobs: Sequence[Job], workers: int) -> Finished:
    """A worker that dies takes the pool with it, so each job that was running is tried alone."""
    # joblib replaces a worker that has grown, between jobs. Nothing is lost by that.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")

    def pool(waiting: deque[Job], size: int) -> Attempted:
        # A worker that is killed cannot remove its copies of the user's files.
        with (
            tempfile.TemporaryDirectory(prefix="pacgym-", ignore_cleanup_errors=True) as folder,
            process_pool(size, TMPDIR=folder) as executor,
        ):
            return (yield from _run_all(executor, run, waiting, lambda: size))

    waiting = deque(jobs)
    while waiting:
        for job in (yield from pool(waiting, min(workers, len(waiting)))):
            if (yield from pool(deque([job]), 1)):
                yield job, JobResult(error="its worker died twice, perhaps for lack of memory")


def on_cluster(jobs: Sequence[Job], address: str, note: Callable[[str], None]) -> Finished:
    """Dask itself runs a job again if its worker dies."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: install the extra "cluster"') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            note(f"The scheduler at {address} has no workers yet. Waiting for one.")
        executor = client.get_executor(pure=False)
        try:
            yield from _run_all(
                executor, _run_apart, deque(jobs), lambda: 2 + sum(client.nthreads().values())
            )
        except Exception as error:
            if client.status == "running" and not isinstance(error, OSError):
                raise
            raise InputError(f"lost the Dask scheduler at {address}; run this again") from None


def _run_apart(job: Job) -> JobResult:
    """In a process of its own: a Dask worker that died would fail every task that it had."""
    # A daemon may have no children, lest they outlive it. Ours end with their parent.
    multiprocessing.current_process().daemon = False
    ((_, done),) = on_processes([job], 1)
    return done


def _run_all(
    executor: Executor,
    task: Callable[[Job], JobResult],
    waiting: deque[Job],
    room: Callable[[], int],
) -> Attempted:
    """Run the jobs, a few at a time. If the executor breaks, return those that it had not ended.

    Ctrl-C waits until the caller has stored every job that has finished.
    """
    running: dict[Future[JobResult], Job] = {}
    lost: list[Job] = []
    with interrupts.deferred() as pressed:
        while True:
            stopping = pressed.is_set()
            for future in [*filter(Future.done, running)]:
                job = running.pop(future)
                error = future.exception()
                if isinstance(error, BrokenExecutor):
                    lost.append(job)
                    continue
                done = JobResult.failed(error) if error else future.result()
                # A signal may reach users' own processes too. Their cells are still to run.
                if done.result or not pressed.is_set():
                    yield job, done
            with contextlib.suppress(BrokenExecutor):
                while waiting and len(running) < room() and not (lost or pressed.is_set()):
                    running[executor.submit(task, waiting[0])] = waiting[0]
                    waiting.popleft()
            if stopping or not running:
                return lost
            while not (pressed.is_set() or wait(running, 0.1, FIRST_COMPLETED).done):
                pass
